#include "compiler/codegen/cuda/tuned.hpp"

#include <algorithm>

namespace kc::cuda {
namespace {

using namespace ir;

/// About what an H100 holds at once. A constant, so that the order of a reduction is the same on every GPU.
constexpr unsigned max_reducing_blocks = 1024;

/// With a larger one, a block is a single warp, which needs no shared memory.
constexpr std::size_t largest_shared_total = 512;

/// Each of these adds all its bins to the array.
constexpr unsigned max_binning_blocks = 1024;

/// At least the size of the struct that holds the parts.
std::size_t bytes_of(const Types& parts) {
  std::size_t bytes = 0;
  for (const Type part : parts) bytes = ((bytes + size_of(part) - 1) / size_of(part) + 1) * size_of(part);
  return (bytes + 7) / 8 * 8;
}

}  // namespace

unsigned reduction_width(const Module& body) {
  const auto may_be_long = [](const Node& node) { return node.op == Op::Loop || node.op == Op::Call; };
  return body.accumulator.size() > 32 || contains(body.entry().region(), may_be_long) ? 1 : 4;
}

Mapping mapping_of(const Module& body, const Tuned& tuned) {
  using enum Mapping::Kind;
  if (!body.group.empty()) return {Groups, 1, static_cast<unsigned>(body.group_size())};
  if (body.is_reduction()) {
    const auto blocks = std::clamp<std::size_t>(scratch_bytes / bytes_of(body.accumulator), 1, max_reducing_blocks);
    const unsigned threads = bytes_of(body.accumulator) > largest_shared_total ? warp_size : threads_per_block;
    return {GridStride, reduction_width(body), threads, static_cast<unsigned>(blocks)};
  }
  if (!tuned.bins.empty()) return {GridStride, tuned.pack_width, threads_per_block, max_binning_blocks};
  if (tuned.rows > 1) return {Columns, tuned.rows};
  if (tuned.whole_row) return {Threads, tuned.whole_row};
  return {tuned.warps ? Warps : Threads, tuned.pack_width};
}

}  // namespace kc::cuda
