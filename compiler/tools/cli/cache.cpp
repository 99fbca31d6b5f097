#include <fmt/core.h>

#include "compiler/tools/cli/commands.hpp"
#include "runtime/cache/disk_cache.hpp"

namespace kc::cli {
namespace {

std::string size_text(std::uintmax_t bytes) {
  const auto amount = static_cast<double>(bytes);
  return bytes < 1 << 20 ? fmt::format("{:.1f} KiB", amount / (1 << 10))
                         : fmt::format("{:.1f} MiB", amount / (1 << 20));
}

}  // namespace

int cache(const Arguments& arguments) {
  using runtime::DiskCache;
  const DiskCache cache = DiskCache::from_environment();
  const DiskCache::Usage usage = cache.usage();
  if (arguments == Arguments{"info"}) {
    fmt::print("folder   {}\nentries  {}\nsize     {} of {}\n", cache.folder().string(), usage.entries,
               size_text(usage.bytes), size_text(DiskCache::default_capacity));
    if (const auto problem = cache.problem()) fmt::print("problem  {}\n", *problem);
    return 0;
  }
  if (arguments != Arguments{"clear"}) throw Misuse("cache takes 'info' or 'clear'");
  if (const std::error_code error = cache.clear())
    throw Failure(fmt::format("cannot clear {}: {}", cache.folder().string(), error.message()));
  fmt::print("removed {} {}, {}\n", usage.entries, usage.entries == 1 ? "entry" : "entries", size_text(usage.bytes));
  return 0;
}

}  // namespace kc::cli
