// checker-cost [MEBIBYTES]: the time and the peak memory of KERNELC_CHECK=1 over the interpreter's, on kernels that are
// hard on the checker. They do little but touch one array, which is nearly all that their process holds.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <kernelc/kernelc.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

namespace {

using kc::Index;
using Thread = kc::Thread<1>;

constexpr int rounds = 3, row = 4096;

template <class T>
using Patterns = std::vector<std::pair<const char*, std::function<void(kc::Array<T>)>>>;

template <class T>
Patterns<T> plain_patterns() {
  return {
      {"update", [](kc::Array<T> a) { kc::parallel_for(a.size(), [=](Index i) { a[i] += T(i); }); }},
      {"four each",
       [](kc::Array<T> a) {
         kc::parallel_for(a.size() / 4, [=](Index i) {
           for (int k = 0; k < 4; ++k) a[4 * i + k] = T(k);
         });
       }},
      {"a row each",
       [](kc::Array<T> a) {
         kc::parallel_for(a.size() / row, [=](Index i) {
           for (int j = 0; j < row; ++j) a[i * row + j] = T(j);
         });
       }},
      {"a column each",
       [](kc::Array<T> a) {
         kc::parallel_for(row, [=](int j) {
           for (Index at = row + j; at < a.size(); at += row) a[at] += a[at - row];
         });
       }},
      {"transposed",
       [](kc::Array<T> a) { kc::parallel_for({row, a.size() / row}, [=](int j, Index i) { a[i * row + j] = T(i); }); }},
      {"red-black stencil",
       [](kc::Array<T> a) {
         kc::parallel_for({a.size() / row - 2, row / 2 - 2}, [=](Index i, int j) {
           const Index at = (i + 1) * row + 2 * j + 1 + i % 2;
           a[at] = a[at - row] + a[at + row] + a[at - 1] + a[at + 1];
         });
       }},
      {"scattered atomics",
       [](kc::Array<T> a) {
         kc::parallel_for(2 * a.size(), [=](Index i) { kc::atomic_add(a[i * 4099 % a.size()], T(1)); });
       }},
  };
}

template <class T>
Patterns<T> group_patterns() {
  return {
      {"groups",
       [](kc::Array<T> a) { kc::parallel_groups(a.size() / 256, 256, [=](Thread t) { a[t.global(0)] = T(1); }); }},
      {"groups, exchange",
       [](kc::Array<T> a) {
         kc::parallel_groups(a.size() / 256, 256, [=](Thread t) {
           a[t.global(0)] = T(t.local(0));
           t.sync();
           a[t.global(0) ^ 1] += 1;
         });
       }},
      {"groups, 32 each",
       [](kc::Array<T> a) {
         kc::parallel_groups(a.size() / 256 / 32, 256, [=](Thread t) {
           for (int k = 0; k < 32; ++k) a[t.global(0) * 32 + k] = T(k);
           t.sync();
           a[(t.global(0) ^ 1) * 32] += 1;
         });
       }},
      {"groups, read and atomic",
       [](kc::Array<T> a) {
         kc::parallel_groups(a.size() / 1024, 1024, [=](Thread t) {
           const T value = a[t.global(0)];
           t.sync();
           kc::atomic_add(a[t.global(0)], value);
         });
       }},
      {"groups, unrolled",
       [](kc::Array<T> a) {
         kc::parallel_groups(a.size() / 1024, 1024, [=](Thread t) {
           a[t.global(0)] = 1;
           t.sync();
           if (t.local(0) != 0) return;
           [&]<int... k>(std::integer_sequence<int, k...>) {
             ((a[t.global(0) + k + 1] += a[t.global(0) + k]), ...);
           }(std::make_integer_sequence<int, 200>());
         });
       }},
  };
}

struct Cost {
  double seconds, kibibytes;
};

/// In a child, since KERNELC_CHECK is read once. Only the pattern is timed.
template <class T>
Cost cost_of(const std::function<void(kc::Array<T>)>& pattern, Index bytes, const char* check) {
  static void* const page = mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw kc::Error("there is no memory");
  double& seconds = *static_cast<double*>(page);
  const pid_t child = fork();
  if (child == 0) {
    setenv("KERNELC_CHECK", check, 1);
    const auto a = kc::empty<T>(bytes / Index{sizeof(T)});
    kc::parallel_for(a.size(), [=](Index i) { a[i] = 1; });
    const auto start = std::chrono::steady_clock::now();
    pattern(a);
    kc::sync();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    _exit(0);
  }
  int status = 0;
  rusage used{};
  if (child < 0 || wait4(child, &status, 0, &used) != child || status != 0) throw kc::Error("a pattern failed");
  return {seconds, static_cast<double>(used.ru_maxrss)};
}

template <class T>
void report(const char* type, Index bytes) {
  for (const Patterns<T>& patterns : {plain_patterns<T>(), group_patterns<T>()}) {
    for (const auto& [name, pattern] : patterns) {
      std::array<double, rounds> times{};
      double memory = 0;
      for (double& time : times) {
        const Cost plain = cost_of(pattern, bytes, "0"), checked = cost_of(pattern, bytes, "1");
        time = checked.seconds / plain.seconds;
        memory = std::max(memory, checked.kibibytes / plain.kibibytes);
      }
      std::ranges::sort(times);
      fmt::print("{:<7}{:<26}{:>6.1f}{:>8.1f}\n", type, name, times[rounds / 2], memory);
      std::fflush(stdout);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  char* rest = nullptr;
  const long mebibytes = argc == 2 ? std::strtol(argv[1], &rest, 10) : 32;
  if (argc > 2 || (rest && *rest) || mebibytes < 1 || mebibytes > 1 << 20)
    throw kc::Error("it takes one size, from 1 to 1048576 MiB");
  setenv("KERNELC_DEVICE", "interpreter", 1);
  fmt::print(
      "The checker over the interpreter on {} MiB: of {} pairs, the median time and the most memory\n{:>39}{:>8}\n",
      mebibytes, rounds, "time", "memory");
  std::fflush(stdout);
  report<float>("floats", mebibytes << 20);
  report<std::uint8_t>("bytes", mebibytes << 20);
} catch (const std::exception& error) {
  std::fprintf(stderr, "checker-cost: %s\n", error.what());
  return 1;
}
