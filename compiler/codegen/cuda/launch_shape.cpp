#include "compiler/codegen/cuda/launch_shape.hpp"

#include <kernelc/detail/config.hpp>

#include <algorithm>

#include "compiler/schedule/cuda/thresholds.hpp"

namespace kc::cuda {
namespace {

using detail::divide_up;
using Scheme = Mapping::Scheme;
using Triple = std::array<std::int64_t, 3>;

constexpr Triple max_blocks{INT32_MAX, 65535, 65535};
constexpr Triple max_threads{1024, 1024, 64};

/// Where there are several rows, a block takes a piece of each: they often read the same data.
constexpr std::int64_t tile_width = 64;

/// How many places a block takes. A small launch gets small blocks, so that each processor has some.
std::int64_t room_for(const Mapping& mapping, const Triple& extent) {
  if (mapping.has_block_for_each()) return 1;
  const std::int64_t lanes = mapping.lanes(), places = extent[0] * extent[1] * extent[2];
  std::int64_t threads = mapping.threads;
  while (threads % (4 * std::int64_t{ir::warp_size}) == 0 &&
         places / (threads / lanes) < 2 * std::int64_t{mapping.processors})
    threads /= 2;
  return threads / lanes;
}

/// Those places on x, y and z. A short axis leaves the rest of the block to the others.
Triple block_for(const Mapping& mapping, const Triple& extent) {
  std::int64_t room = room_for(mapping, extent);
  Triple block{1, 1, 1};
  const auto grow = [&](std::size_t d, std::int64_t limit) {
    const std::int64_t most = std::min(room * block[d], limit);
    room *= block[d];
    block[d] = std::min<std::int64_t>(most, std::bit_ceil(static_cast<unsigned>(std::min(extent[d], most))));
    room /= block[d];
  };
  // A narrower piece is better than a warp with nothing to do in each row.
  const bool leaves_warp_idle = extent[1] > 1 && (extent[0] - 1) % tile_width < ir::warp_size;
  const std::int64_t piece = leaves_warp_idle ? ir::warp_size : tile_width;
  grow(0, mapping.width == 1 || mapping.kind == Scheme::Columns ? piece : max_threads[0]);
  for (const std::size_t d : {1, 0, 2}) grow(d, max_threads[d]);
  return block;
}

Grid grid_stride(const Mapping& mapping, std::span<const std::int64_t> shape, const Triple& extent,
                 LaunchParameter& parameter) {
  // A thread with several indices at a time has little to do for each, and so is given more of them.
  const std::int64_t wanted =
      divide_up(extent[0] * extent[1] * extent[2], std::int64_t{mapping.threads} * std::min(mapping.width, 4U));
  const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(wanted, mapping.max_blocks));
  std::uint64_t rest = std::uint64_t{blocks} * mapping.threads * mapping.width;
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    const std::uint64_t radix =
        axis + 1 == shape.size() ? static_cast<std::uint64_t>(extent[0]) * mapping.width : shape[axis];
    parameter.reciprocal[axis] = UINT64_MAX / radix;
    parameter.stride[axis] = static_cast<std::int64_t>(rest % radix);
    rest /= radix;
  }
  parameter.stride[0] = static_cast<std::int64_t>(rest);
  return {{blocks, 1, 1}, {mapping.threads, 1, 1}};
}

/// With a larger accumulator, a block is a single warp, which needs no shared memory.
constexpr std::size_t largest_shared_accumulator = 512;

/// At least the size of the struct that holds the parts.
std::size_t bytes_of(const ir::Types& parts) {
  std::size_t bytes = 0;
  for (const ir::Type part : parts) bytes = ((bytes + size_of(part) - 1) / size_of(part) + 1) * size_of(part);
  return (bytes + 7) / 8 * 8;
}

}  // namespace

std::vector<std::size_t> privatised_arguments(const ir::Module& body) {
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; slot < body.arguments.size(); ++slot)
    if (body.arguments[slot].is_privatised) slots.push_back(slot);
  return slots;
}

std::vector<std::size_t> tables_by_value(const ir::Module& body) {
  using Limits = schedule::CudaThresholds;
  std::vector<std::size_t> slots;
  std::int64_t bytes = 0;
  for (std::size_t slot = 0; slot < body.arguments.size(); ++slot) {
    const ir::Argument& table = body.arguments[slot];
    if (table.role != ir::Role::Table || table.size > Limits::largest_table) continue;
    bytes += divide_up(table.size, ir::max_alignment) * ir::max_alignment;
    if (bytes <= Limits::bytes_of_tables) slots.push_back(slot);
  }
  return slots;
}

Mapping mapping_of(const ir::Module& body) {
  using Limits = schedule::CudaThresholds;
  const auto width = static_cast<unsigned>(body.threads.coarsening.count);
  if (!body.group.empty()) return {.kind = Scheme::Groups, .threads = static_cast<unsigned>(body.group_size())};
  if (body.is_reduction()) {
    const std::size_t bytes = bytes_of(body.accumulator);
    const std::size_t blocks = std::clamp<std::size_t>(scratch_bytes / bytes, 1, Limits::grid_stride_blocks);
    return {.kind = Scheme::GridStride,
            .width = width,
            .threads = bytes > largest_shared_accumulator ? ir::warp_size : threads_per_block,
            .max_blocks = static_cast<unsigned>(blocks)};
  }
  if (!privatised_arguments(body).empty())
    return {.kind = Scheme::GridStride, .width = width, .max_blocks = Limits::grid_stride_blocks};
  if (width > 1 && body.threads.threads_per_index > 1)
    return {.kind = body.threads.is_square ? Scheme::Tiles : Scheme::Rows, .width = width, .threads = ir::warp_size};
  if (width > 1 && body.threads.coarsening.axis != body.rank() - 1) return {.kind = Scheme::Columns, .width = width};
  if (body.threads.threads_per_index == ir::quarter_warp) return {.kind = Scheme::Quarters};
  return {.kind = body.threads.threads_per_index > 1 ? Scheme::Warps : Scheme::Threads, .width = width};
}

void LaunchRecord::write(ir::ByteWriter& out) const {
  for (const unsigned number :
       {static_cast<unsigned>(mapping.kind), mapping.width, mapping.threads, mapping.max_blocks})
    out.number(number);
  out.list(slots, [&](std::size_t slot) { out.number(slot); });
  out.list(privatised, [&](const PrivatisedArray& array) {
    out.number(array.slot);
    out.number(array.element_bytes);
  });
  out.list(tables_by_value, [&](std::size_t slot) { out.number(slot); });
  out.number(can_fault);
}

LaunchRecord LaunchRecord::read(ir::ByteReader& in, std::size_t arguments) {
  constexpr std::uint64_t limit = 1 << 16;
  LaunchRecord record{.mapping = {.kind = in.below<Scheme>(static_cast<unsigned>(Scheme::Quarters) + 1),
                                  .width = in.below<unsigned>(limit),
                                  .threads = in.below<unsigned>(limit),
                                  .max_blocks = in.below<unsigned>(limit)},
                      .slots = {}};
  in.list(record.slots, [&] { return in.below(arguments); });
  in.list(record.privatised, [&] { return PrivatisedArray{in.below(arguments), in.below<std::int64_t>(limit)}; });
  in.list(record.tables_by_value, [&] { return in.below(arguments); });
  record.can_fault = in.below(2) != 0;
  return record;
}

void for_each_grid(const Mapping& mapping, std::span<const std::int64_t> shape, LaunchParameter& parameter,
                   const std::function<void(const Grid&)>& visit) {
  std::ranges::copy(shape, parameter.extent.begin());
  Triple extent{1, 1, 1};
  for (std::size_t i = 0; i < shape.size(); ++i) extent[std::min<std::size_t>(i, 2)] *= shape[shape.size() - 1 - i];
  if (mapping.kind != Scheme::Columns) extent[0] = divide_up(extent[0], mapping.width);
  if (mapping.kind == Scheme::Columns || mapping.kind == Scheme::Tiles) extent[1] = divide_up(extent[1], mapping.width);
  if (mapping.kind == Scheme::GridStride) return visit(grid_stride(mapping, shape, extent, parameter));
  if (shape.size() == 4) parameter.reciprocal[1] = UINT64_MAX / shape[1];

  const Triple block = block_for(mapping, extent);
  Grid grid{};
  std::ranges::copy(block, grid.threads.begin());
  grid.threads[0] *= mapping.has_block_for_each() ? mapping.threads : mapping.lanes();
  const auto split = [&](std::size_t d, const auto& inner) {
    for (std::int64_t left = extent[d]; left > 0; left -= grid.blocks[d] * block[d]) {
      parameter.origin[d] = extent[d] - left;
      grid.blocks[d] = static_cast<unsigned>(std::min(divide_up(left, block[d]), max_blocks[d]));
      inner();
    }
  };
  split(2, [&] { split(1, [&] { split(0, [&] { visit(grid); }); }); });
}

}  // namespace kc::cuda
