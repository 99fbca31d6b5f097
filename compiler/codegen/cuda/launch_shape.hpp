// How launch indices lie on a grid.
#pragma once
#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "compiler/ir/bytes.hpp"
#include "compiler/ir/fault_record.hpp"

namespace kc::cuda {

/// The greatest size of a block that is not a group.
inline constexpr unsigned threads_per_block = 256;

/// `kc_fault` in the source. While it holds a fault, the kernels that are given it do nothing. Kernels that share one
/// must run in turn. It starts as zeros, and is made so again after a fault.
struct FaultSlot {
  ir::FaultRecord record;
  std::uint64_t launch = 0;    ///< The LaunchParameter::number of the launch that met the fault.
  std::uint64_t finished = 0;  ///< The blocks of a reduction that have left an accumulator. The last sets it to 0.
};

/// On the GPU, room for those accumulators follows each FaultSlot. What it holds between launches does not matter.
inline constexpr std::size_t scratch_bytes = 128 << 10;
inline constexpr std::size_t slot_and_scratch_bytes = sizeof(FaultSlot) + scratch_bytes;

/// `kc_launch` in the source: the last parameter of every kernel.
struct LaunchParameter {
  std::uint64_t fault = 0;  ///< The device address of a FaultSlot.
  std::uint64_t number = 0;
  std::array<std::int64_t, ir::max_launch_rank> extent{};
  std::array<std::int64_t, 3> origin{};                         ///< What the grid adds to its x, y and z.
  std::array<std::uint64_t, ir::max_launch_rank> reciprocal{};  ///< (2^64 - 1) / extent, which saves dividing.
  std::array<std::int64_t, ir::max_launch_rank> stride{};       ///< Of a grid-stride loop.
  std::array<std::int64_t, 4> privatised{};                     ///< How many elements each privatised array has.
  std::uint64_t alarm = 0;  ///< Unless 0, the address of 32 bits that a fault sets to 1. The host can watch them.
};

struct Mapping {
  enum class Scheme : std::uint8_t {
    Threads,     ///< A thread for each index: x is the last axis, y the one before, and z the rest.
    Warps,       ///< The same, with a warp for each.
    Groups,      ///< The same, with a block for each.
    GridStride,  ///< One grid of bounded size, whose threads take the indices in turn, in row-major order.
    Columns,     ///< Like Threads, but `width` is on the axis before the last.
    Rows,        ///< A block of one warp takes `width` indices on the last axis,
    Tiles,       ///< or so many on each of the last two.
    Quarters,    ///< Like Warps, with a quarter of a warp for each index.
  };
  Scheme kind = Scheme::Threads;
  unsigned width = 1;  ///< A thread takes so many neighbours on the last axis at a time.
  unsigned threads = threads_per_block;
  unsigned max_blocks = 0;  ///< Of a grid-stride loop.
  unsigned processors = 0;  ///< Of the GPU, where that is known.

  /// Whether each place on the grid is a whole block of `threads`.
  bool has_block_for_each() const { return kind == Scheme::Groups || kind == Scheme::Rows || kind == Scheme::Tiles; }

  /// Otherwise, how many threads along x each place has.
  int lanes() const { return kind == Scheme::Warps ? ir::warp_size : kind == Scheme::Quarters ? ir::quarter_warp : 1; }
};

Mapping mapping_of(const ir::Module& body);

std::vector<std::size_t> privatised_arguments(const ir::Module& body);

/// The small tables, which the kernel takes as parameters.
std::vector<std::size_t> tables_by_value(const ir::Module& body);

/// All that the runtime must know of a compiled kernel to launch it.
struct LaunchRecord {
  struct PrivatisedArray {
    std::size_t slot;
    std::int64_t element_bytes;
  };

  Mapping mapping;
  std::vector<std::size_t> slots;  ///< The module's arguments that the kernel takes. A LaunchParameter follows them.
  std::vector<PrivatisedArray> privatised = {};
  std::vector<std::size_t> tables_by_value = {};  ///< Of the slots. The kernel takes the address of any other table.

  /// If it cannot fault, and keeps nothing in the FaultSlot, it takes a null slot to mean that there is no fault.
  bool can_fault = true;

  void write(ir::ByteWriter& out) const;

  /// For a module with so many arguments.
  static LaunchRecord read(ir::ByteReader& in, std::size_t arguments);
};

struct Grid {
  std::array<unsigned, 3> blocks, threads;
};

/// Visits grids within CUDA's limits that together cover a shape, which is not empty. Most shapes need one. Fills in
/// what `parameter` says of the shape and of each grid.
void for_each_grid(const Mapping& mapping, std::span<const std::int64_t> shape, LaunchParameter& parameter,
                   const std::function<void(const Grid&)>& visit);

}  // namespace kc::cuda
