#pragma once

// g++ and Clang lay this closure out differently. Both compile it, and a linker keeps one copy of what is inline.
inline auto make(int a, int b) {
  return [=](auto i) { return [&] { return i + b; }() * 100 + a; };
}

int from_kernel(bool overflow);
int from_host();
const char* host_compiler();
