#include "runtime/autodiff/float_copy.hpp"

#include "compiler/autodiff/adjoint.hpp"
#include "compiler/ir/text.hpp"
#include "runtime/core/launch.hpp"

namespace kc::runtime {
namespace {

using ir::Node;

/// Its arguments are the target, the source, and for each axis the stride of each. A size of 0 means that there is no
/// source.
ir::Module write_kernel(const FloatCopy& copy, int rank, std::array<Index, 2> element_sizes) {
  ir::Module module;
  module.name = "copy";
  module.index_limits.assign(rank, INT64_MAX);
  ir::Builder b(module.functions.emplace_back(module.name, ir::Types{}, ir::Types{}));
  std::array<Node*, 2> arrays{}, offsets{b.i64(0), b.i64(0)};
  for (int side = 0; side < 2; ++side)
    arrays[side] = b.function().leaf(ir::Op::Argument, ir::Type::Ptr,
                                     autodiff::add_argument(module, side ? "source" : "target", ir::Role::Buffer,
                                                            std::max<Index>(element_sizes[side], 1)));
  for (int axis = 0; axis < rank; ++axis) {
    for (int side = 0; side < 2; ++side) {
      Node* stride = b.on_axis(ir::Op::Argument, autodiff::add_argument(module, "stride", ir::Role::Stride));
      offsets[side] =
          b.add(offsets[side], b.mul(b.mul(b.on_axis(ir::Op::LaunchIndex, axis), stride), b.i64(element_sizes[side])));
    }
  }
  for (const auto& [to, from] : copy.moves) {
    Node* value = element_sizes[1] ? b.load(ir::type_of(from.format), arrays[1], b.add(offsets[1], b.i64(from.offset)))
                                   : b.constant(ir::type_of(from.format), 0);
    if (to.format != from.format) value = narrowed(b, widened(b, value, from.format), to.format);
    b.store(arrays[0], b.add(offsets[0], b.i64(to.offset)), value);
  }
  b.exit(&b.function().body());
  return module;
}

}  // namespace

void FloatCopy::for_each_launch(const detail::Elements& target, const detail::Elements* source,
                                const std::function<void(Kernel&, const Launch&)>& launch) const {
  if (target.rank > ir::max_launch_rank) {
    const auto row = [](const detail::Elements& view, Index i) {
      return detail::Elements{view.storage,      view.offset + i * view.strides[0] * view.element_size,
                              view.element_size, view.rank - 1,
                              view.extents + 1,  view.strides + 1};
    };
    for (Index i = 0; i < target.extents[0]; ++i) {
      const detail::Elements from = row(source ? *source : target, i);
      for_each_launch(row(target, i), source ? &from : nullptr, launch);
    }
    return;
  }
  const std::array<Index, 2> sizes{target.element_size, source ? source->element_size : 0};
  Kernel& kernel =
      own_kernel(std::tuple(moves, target.rank, sizes), [&] { return print(write_kernel(*this, target.rank, sizes)); });
  std::vector<ir::Bits> slots(2);
  Index count = 1;
  for (int axis = 0; axis < target.rank; count *= target.extents[axis++])
    slots.insert(slots.end(), {ir::Bits(target.strides[axis]), ir::Bits(source ? source->strides[axis] : 0)});
  std::array<ArrayArgument, 2> arrays{};
  arrays[1].slot = 1;
  set_argument(arrays[0], 0, kernel.uses()[0], target);
  if (source) set_argument(arrays[1], 1, kernel.uses()[1], *source);
  if (count > 0) launch(kernel, {std::span(target.extents, target.rank), count, slots, arrays, "copy"});
}

}  // namespace kc::runtime
