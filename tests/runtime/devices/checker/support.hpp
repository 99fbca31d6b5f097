#pragma once
#include "tests/dsl/kernels/support.hpp"

namespace kc::test {

/// The message of the CheckError that `work` throws, or nothing.
template <class Work>
std::string finding_of(Work work) {
  try {
    work();
    kc::sync();
  } catch (const CheckError& error) {
    return error.what();
  }
  return "";
}

/// The same for a launch over 16 indices.
template <class F>
std::string finding_in(F f, const Options& options = {}) {
  return finding_of([&] { parallel_for(16, f, options); });
}

/// The same for groups of 8 threads.
template <class F>
std::string finding_in_groups(int groups, F f) {
  return finding_of([&] { parallel_groups(groups, 8, f); });
}

inline auto has(const std::string& text) { return Catch::Contains(text); }
inline auto has_line(int line) { return has("_test.cpp:" + std::to_string(line)); }

}  // namespace kc::test
