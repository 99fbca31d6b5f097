#include <algorithm>

#include "compiler/analysis/access_groups.hpp"
#include "compiler/analysis/uniformity.hpp"
#include "compiler/codegen/cuda/packing.hpp"
#include "compiler/codegen/cuda/tunings.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

constexpr std::int64_t largest_element = 64;

/// The entry is unrolled, and one that is long does not wait for memory anyway.
constexpr std::size_t max_unrolled_nodes = 1024;

/// Fails unless neighbouring indices make the access to neighbouring elements.
bool add(Packing& packing, const Module& module, const Node& access, std::int64_t step) {
  if (!packing.can_move(access)) return false;
  const std::size_t array = access.operand(0)->immediate;
  const Type type = access.accessed_type();
  const auto [moving, constant] = analysis::split_offset(access);
  const std::int64_t within = constant & (step - 1);
  if (step != module.arguments[array].size || step > largest_element || !std::has_single_bit(static_cast<Bits>(step)) ||
      step < size_of(type) || within % size_of(type) != 0)
    return false;
  const Pack pack{array, type, static_cast<int>(step / size_of(type)), access.op == Op::Store};
  // A whole element is loaded, so a pack that began within one would reach past the last.
  return packing.add(access, {pack, moving, constant - within, step}, within / size_of(type));
}

}  // namespace

Node* pack_neighbours(Module& module, Options& options, Builder& guard) {
  const Region& region = module.entry().region();
  const std::size_t size = count_nodes(region);
  if (size > max_unrolled_nodes || contains(region, [](const Node& node) { return node.op == Op::Loop; }))
    return nullptr;
  const analysis::Uniformity lanes(module, analysis::Uniformity::along_axis(module.rank() - 1));
  Packing packing(module, options, guard);
  for (const Node* access : packing.accesses()) {
    const analysis::Variation offset = lanes.of(access->operand(1));
    if (offset.form == analysis::Variation::Form::Linear && !add(packing, module, *access, offset.step)) return nullptr;
  }
  std::int64_t width = widest_access;
  for (const Place& place : packing.places())
    width = std::clamp<std::int64_t>(widest_access / place.pack.bytes(), 1, width);
  if (module.is_reduction()) width = reduction_width(module);
  return size * width > max_unrolled_nodes ? nullptr : packing.take_out(width);
}

}  // namespace kc::cuda
