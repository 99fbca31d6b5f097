#include <cstdio>

#include "shared.hpp"

int main(int argc, char**) { std::printf("%d %d by %s\n", from_kernel(argc > 1), from_host(), host_compiler()); }
