// How launch indices lie on a grid.
#pragma once
#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "compiler/ir/fault_record.hpp"

namespace kc::cuda {

inline constexpr unsigned warp_size = 32;

/// The greatest size of a block that is not a group.
inline constexpr unsigned threads_per_block = 256;

/// `kc_fault` in the source. While it holds a fault, the kernels that are given it do nothing. Kernels that share one
/// must run in turn. It starts as zeros, and is made so again after a fault.
struct FaultSlot {
  ir::FaultRecord record;
  std::uint64_t launch = 0;    ///< The LaunchParameter::number of the launch that met the fault.
  std::uint64_t finished = 0;  ///< How many blocks of a reduction have left their totals. The last sets it back to 0.
};

/// On the GPU, room for those totals follows each FaultSlot. What it holds between launches does not matter.
inline constexpr std::size_t scratch_bytes = 128 << 10;
inline constexpr std::size_t slot_and_scratch_bytes = sizeof(FaultSlot) + scratch_bytes;

/// `kc_launch` in the source: the last parameter of every kernel.
struct LaunchParameter {
  std::uint64_t fault = 0;  ///< The device address of a FaultSlot.
  std::uint64_t number = 0;
  std::array<std::int64_t, ir::max_launch_rank> extent{};
  std::array<std::int64_t, 3> origin{};                         ///< What the grid adds to its x, y and z.
  std::array<std::uint64_t, ir::max_launch_rank> reciprocal{};  ///< (2^64 - 1) / extent, which saves dividing.
  std::array<std::int64_t, ir::max_launch_rank> stride{};       ///< From a sweeping thread's index to its next.
  std::array<std::int64_t, 4> bins{};                           ///< How many each of Tuned::bins has.
  std::uint64_t alarm = 0;  ///< Unless 0, the address of 32 bits that a fault sets to 1. The host can watch them.
};

struct Mapping {
  enum class Kind : std::uint8_t {
    Threads,     ///< A thread for each index: x is the last axis, y the one before, and z the rest.
    Warps,       ///< The same, with a warp for each.
    Groups,      ///< The same, with a block for each.
    GridStride,  ///< One grid of bounded size, whose threads take the indices in turn, in row-major order.
    Columns,     ///< Like Threads, but `width` is on the axis before the last.
  };
  Kind kind = Kind::Threads;
  unsigned width = 1;  ///< A thread takes so many neighbours on the last axis at a time.
  unsigned threads = threads_per_block;
  unsigned max_blocks = 0;  ///< Of a sweep.
  unsigned processors = 0;  ///< Of the GPU, where that is known.
};

struct Grid {
  std::array<unsigned, 3> blocks, threads;
};

/// Visits grids within CUDA's limits that together cover a shape, which is not empty. Most shapes need one. Fills in
/// what `parameter` says of the shape and of each grid.
void for_each_grid(const Mapping& mapping, std::span<const std::int64_t> shape, LaunchParameter& parameter,
                   const std::function<void(const Grid&)>& visit);

}  // namespace kc::cuda
