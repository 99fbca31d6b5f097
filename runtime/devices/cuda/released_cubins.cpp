// Reads the two texts that modules with cubins of ABI 3 hold.
#include <algorithm>
#include <sstream>

#include "compiler/ir/text.hpp"
#include "runtime/devices/cuda/prebuilt.hpp"

namespace kc::runtime::cuda {
namespace {

/// The decimal numbers of a line, as a record's bytes.
std::string numbers_of(std::string_view line) {
  std::istringstream in{std::string(line)};
  in.imbue(std::locale::classic());  // Another may take spaces for thousands separators.
  ir::ByteWriter out;
  for (std::uint64_t number = 0; in >> number;) out.number(number);
  return out.bytes;
}

}  // namespace

// The mapping's four numbers, a list of privatised arrays, and then the slots.
kc::cuda::LaunchRecord read_launch_line(std::string_view line, std::size_t arguments) {
  const std::string numbers = numbers_of(line);
  ir::ByteReader in{numbers};
  ir::ByteWriter record{std::string(in.take(4 * sizeof(std::uint64_t)))};
  const std::uint64_t arrays = in.below(arguments + 1);
  const std::string_view privatised = in.take(2 * arrays * sizeof(std::uint64_t));
  record.number(in.rest.size() / sizeof(std::uint64_t));
  record.bytes += in.rest;
  record.number(arrays);
  record.bytes += privatised;
  record.number(0);  // No table travels by value.
  record.number(1);  // The kernel needs its fault slot.
  ir::ByteReader reordered{record.bytes};
  return kc::cuda::LaunchRecord::read(reordered, arguments);
}

// A line with the privatised arrays, the proof, a 0, and whether each tested step pays. Empty for a checked variant.
// A variant's number has the bits of its steps, and the greater is the better.
schedule::Candidates read_released_guards(std::string_view text, std::span<const PrebuiltVariant> variants,
                                          std::size_t arguments) {
  schedule::Candidates read;
  for (const PrebuiltVariant& variant : variants) read.ranked.push_back({.steps = variant.steps});
  std::ranges::sort(read.ranked, std::greater(), &schedule::Candidate::steps);
  if (text.empty()) return read;
  const std::size_t line_end = text.find('\n'), between = text.find('\0');
  if (between == text.npos || line_end > between) throw ir::BadBytes("a guard is incomplete");
  const std::string slots = numbers_of(text.substr(0, line_end));
  read.conditions.privatisable.resize(arguments, ir::Type::Void);
  // A GPU's conditions ask only whether there is a type.
  for (ir::ByteReader in{slots}; !in.rest.empty();) read.conditions.privatisable[in.below(arguments)] = ir::Type::I32;
  read.conditions.proof = ir::parse(text.substr(line_end + 1, between - line_end - 1));
  read.conditions.tests = ir::parse(text.substr(between + 1));
  return read;
}

}  // namespace kc::runtime::cuda
