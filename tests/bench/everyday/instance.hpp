// How the benchmark calls an everyday kernel, whichever compiler built it.
#pragma once
#include <functional>
#include <string_view>

namespace kc::bench {

/// A kernel with its arrays.
struct Instance {
  std::function<void()> run;
  std::function<double()> checksum;
};

struct Mode {
  bool fast_math = true, unchecked = false;  ///< Only kernelc's build reads these.
};

}  // namespace kc::bench

/// Fills in the instance, with the same inputs each time.
extern "C" [[gnu::visibility("default")]] void make_everyday(std::string_view name, kc::bench::Mode mode,
                                                             kc::bench::Instance& instance);
