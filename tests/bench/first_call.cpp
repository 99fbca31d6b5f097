// first-call N: times this process's first launch, a saxpy of N elements, and gives its peak of memory.
#include <sys/resource.h>
#include <kernelc/kernelc.hpp>

#include <chrono>
#include <cstdlib>

int main(int argc, char** argv) {
  const kc::Index n = argc > 1 ? std::atol(argv[1]) : 64;
  const kc::Array<float> x(n), y(n);
  x.fill(2);
  const auto start = std::chrono::steady_clock::now();
  kc::parallel_for(n, [=, a = float(argc)](int i) { y[i] = a * x[i] + y[i]; }, {.fast_math = true});
  kc::sync();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  kc::print("{} {}\n", time.count(), usage.ru_maxrss);
  return y[n - 1] != float(2 * argc);
}
