// Tells Linux's perf about generated code.
#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace kc::runtime {

/// The instructions from `offset` up to the next entry's come from this line.
struct CodeLine {
  std::uint64_t offset, line;
  std::string file;
};

/// Adds the code to /tmp/perf-PID.map, which `perf report` reads, and to /tmp/jit-PID.dump, which `perf inject` reads.
void announce_to_perf(std::string name, std::string_view code, std::span<const CodeLine> lines);

}  // namespace kc::runtime
