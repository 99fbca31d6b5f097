// Launches IR text on the stand-in GPU, through the whole runtime.
#pragma once
#include <kernelc/kernelc.hpp>

#include <numeric>

#include "runtime/core/kernel.hpp"
#include "tests/catch.hpp"
#include "tests/runtime/devices/cuda/kernels.hpp"
#include "tests/runtime/devices/cuda/standin/control.hpp"

namespace kc::test {

/// The closure that module_text() describes.
template <class T = int>
struct Captures {
  Array<T> a = {}, b = {}, c = {};
  Index n = 0;
  std::array<int, 4> table = {};
};

class TextKernel {
 public:
  /// Like the kernels of a program, it lives as long as the process.
  explicit TextKernel(const std::string& functions, int rank = 1, int element_size = 4) {
    static auto& kept = *new std::vector<runtime::Kernel*>;
    site_.kernel = kept.emplace_back(new runtime::Kernel(module_text(functions, rank, element_size)));
  }

  template <class T = int>
  void operator()(const std::vector<Index>& shape, const Captures<T>& captures, const char* device = "cuda") {
    launch(shape, captures, {.device = device});
  }

  template <class T = int>
  void launch(const std::vector<Index>& shape, const Captures<T>& captures, const Options& options) {
    detail::launch(site_, &captures, shape.data(), nullptr, options);
  }

 private:
  detail::Site site_{nullptr};
};

/// a[i] = b[i] + n, over all of b unless `count` says otherwise.
inline void add(const Array<int>& a, const Array<int>& b, Index n, const Options& options, Index count = -1) {
  static TextKernel kernel(add_text);
  kernel.launch({count < 0 ? b.size() : count}, {.a = a, .b = b, .n = n}, options);
}

inline void add(const Array<int>& a, const Array<int>& b, Index n, const char* device = "cuda", Index count = -1) {
  add(a, b, n, {.device = device}, count);
}

inline std::vector<int> counting(int size, int first = 0) {
  std::vector<int> values(size);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline standin::Control& control() {
  static standin::Control* const found = standin::find_control();
  if (!found) FAIL("this test needs the stand-in driver: run it through ctest");
  return *found;
}

/// How much a counter has grown since this was made.
class Growth {
 public:
  explicit Growth(const std::atomic<long>& counter) : counter_(counter), start_(counter) {}
  long operator()() const { return counter_ - start_; }

 private:
  const std::atomic<long>& counter_;
  long start_;
};

}  // namespace kc::test
