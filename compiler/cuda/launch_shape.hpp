// How launch indices lie on a grid. There is one thread for each: x is the last axis, y the one before, z the rest.
#pragma once
#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "compiler/ir/fault_record.hpp"

namespace kc::cuda {

inline constexpr unsigned threads_per_block = 256;

/// `kc_fault` in the source. While it holds a fault, the kernels that are given it do nothing.
struct FaultSlot {
  ir::FaultRecord record;
  std::uint64_t launch = 0;  ///< The LaunchParameter::number of the launch that met the fault.
};

/// `kc_launch` in the source: the last parameter of every kernel.
struct LaunchParameter {
  std::uint64_t fault = 0;  ///< The device address of a FaultSlot.
  std::uint64_t number = 0;
  std::array<std::int64_t, ir::max_launch_rank> extent{};
  std::array<std::int64_t, 3> origin{};  ///< What the grid's first thread adds to its x, y and z.
};

struct Grid {
  std::array<unsigned, 3> blocks, threads;
  std::array<std::int64_t, 3> origin;
};

/// Visits grids within CUDA's limits that together cover a shape, which is not empty. Most shapes need one.
void for_each_grid(std::span<const std::int64_t> shape, const std::function<void(const Grid&)>& visit);

}  // namespace kc::cuda
