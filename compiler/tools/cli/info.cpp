// The commands that need no source file: explain, devices and cache.
#include <fmt/core.h>
#include <kernelc/device.hpp>
#include <kernelc/errors.hpp>

#include "compiler/frontend/diagnose/diagnostic_table.hpp"
#include "compiler/tools/cli/commands.hpp"
#include "runtime/cache/disk_cache.hpp"

namespace kc::cli {
namespace {

void print_entry(const frontend::DiagnosticInfo& entry) {
  fmt::print("## {}\n\n{}\n\nWrong:\n\n```cpp\n{}\n```\n\nRight:\n\n```cpp\n{}\n```\n", entry.id, entry.explanation,
             entry.wrong, entry.right);
}

std::string size_text(std::uintmax_t bytes) {
  const auto amount = static_cast<double>(bytes);
  return bytes < 1 << 20 ? fmt::format("{:.1f} KiB", amount / (1 << 10))
                         : fmt::format("{:.1f} MiB", amount / (1 << 20));
}

}  // namespace

int explain(const Arguments& arguments) {
  if (arguments.size() > 1) throw Misuse("explain takes one id");
  if (arguments.empty()) {
    fmt::print(
        "# Errors\n\nThis page is what `kernelc explain` prints; `kernelc explain ID` prints one entry. Each example "
        "is the body of\n\n```cpp\n{}\n```\n",
        frontend::example_frame);
    for (const frontend::DiagnosticInfo& entry : frontend::diagnostic_table) {
      fmt::print("\n");
      print_entry(entry);
    }
    return 0;
  }
  std::string ids;
  for (const frontend::DiagnosticInfo& entry : frontend::diagnostic_table) {
    if (entry.id == arguments[0] || entry.id == "kc-" + arguments[0]) {
      print_entry(entry);
      return 0;
    }
    ids += fmt::format("\n  {}", entry.id);
  }
  throw Failure(fmt::format("there is no error '{}'. The ids are:{}", arguments[0], ids));
}

int devices(const Arguments& arguments) {
  if (!arguments.empty()) throw Misuse("devices takes no arguments");
  std::optional<std::string> chosen, failure;
  try {
    chosen = Device().name();
  } catch (const DeviceError& error) {
    failure = error.what();
  }
  for (const Device& device : kc::devices())
    fmt::print("{:12} {}{}\n", device.name(), device.description(), device.name() == chosen ? " (default)" : "");
  for (const auto& [name, reason] : unusable_devices()) fmt::print("{:12} unusable: {}\n", name, reason);
  std::fflush(stdout);
  if (failure) throw Failure("programs have no default device: " + *failure);
  return 0;
}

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
