#include "runtime/system/machine.hpp"

#include <cpuid.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <fstream>

namespace kc::runtime {
namespace {

std::array<unsigned, 4> cpuid(unsigned leaf, unsigned subleaf = 0) {
  std::array<unsigned, 4> r{};
  __get_cpuid_count(leaf, subleaf, &r[0], &r[1], &r[2], &r[3]);  // NOLINT(readability-container-data-pointer)
  return r;
}

std::string_view chosen_level() {
  const char* level = std::getenv("KERNELC_CPU");
  return level ? level : "";
}

}  // namespace

std::string cpu_name() {
  const std::array parts{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), std::array<unsigned, 4>{}};
  std::string name = reinterpret_cast<const char*>(parts.data());
  return name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
}

std::string cpu_identity() {
  const auto basic = cpuid(1), extended = cpuid(7), vendor = cpuid(0x80000001);
  const std::array words{basic[0],    basic[2],       basic[3],  extended[1], extended[2],
                         extended[3], cpuid(7, 1)[0], vendor[2], vendor[3],   cpuid(0xD)[1]};
  return fmt::format("{:x} {}", fmt::join(words, " "), chosen_level());
}

int vector_bytes() {
  if (const std::string_view level = chosen_level(); !level.empty())
    return level.ends_with("v4") ? 64 : level.ends_with("v3") ? 32 : 16;
  __builtin_cpu_init();  // Kernels may run before main.
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
    return 64;
  return __builtin_cpu_supports("avx2") ? 32 : 16;
}

bool has_wide_vectors() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

// On a CPU made of several dies, sysconf gives the sum of their caches.
std::int64_t last_cache_bytes() {
  std::int64_t kibibytes = 0;
  std::ifstream file("/sys/devices/system/cpu/cpu0/cache/index3/size");
  file.imbue(std::locale::classic());
  file >> kibibytes;
  return kibibytes > 0 ? kibibytes << 10 : sysconf(_SC_LEVEL3_CACHE_SIZE);
}

std::size_t physical_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace kc::runtime
