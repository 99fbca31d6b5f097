// The formats are those of jit-interface.txt and jitdump-specification.txt, in Linux's tools/perf/Documentation.
#include "runtime/system/perf.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <mutex>
#include <utility>

#include "runtime/system/log.hpp"

namespace kc::runtime {
namespace {

using U32 = std::uint32_t;
using U64 = std::uint64_t;

std::string packed(auto... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

/// On the clock of `perf record -k 1`.
U64 now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

std::string record(U32 kind, const std::string& body) {
  constexpr std::size_t header_size = 16;
  return packed(kind, U32(header_size + body.size()), now()) + body;
}

/// perf finds the dump by the executable mapping that `maps` makes of it.
void append(const std::string& path, bool starts, std::string_view bytes, bool maps = false) {
  if (starts) unlink(path.c_str());
  const int file =
      open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW | (starts ? O_CREAT | O_EXCL : 0), 0600);
  if (file < 0 || write(file, bytes.data(), bytes.size()) != std::ssize(bytes) ||
      (maps && mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED))
    say(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  if (file >= 0) close(file);
}

}  // namespace

void announce_to_perf(std::string name, std::string_view code, std::span<const CodeLine> lines) {
  constexpr U32 magic = 0x4A695444, version = 1, header_size = 40, code_load = 0, debug_info = 2;
  static std::mutex mutex;
  static U32 started_by = 0;  // A forked child starts files of its own.
  static U64 count = 0;
  const std::lock_guard lock(mutex);
  const U32 process = getpid();
  const bool starts = std::exchange(started_by, process) != process;
  const auto address = reinterpret_cast<U64>(code.data());
  std::ranges::replace(name, '\n', ' ');
  append(fmt::format("/tmp/perf-{}.map", process), starts, fmt::format("{:x} {:x} {}\n", address, code.size(), name));

  std::string dump = starts ? packed(magic, version, header_size, U32{EM_X86_64}, U32{0}, process, now(), U64{0}) : "";
  std::string table = packed(address, U64{lines.size()});
  for (const CodeLine& each : lines) table += packed(address + each.offset, U32(each.line), U32{0}) + each.file + '\0';
  if (!lines.empty()) dump += record(debug_info, table);
  dump += record(code_load, packed(process, U32(gettid()), address, address, U64{code.size()}, count++) + name + '\0' +
                                std::string(code));
  append(fmt::format("/tmp/jit-{}.dump", process), starts, dump, starts);
}

}  // namespace kc::runtime
