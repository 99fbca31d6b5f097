// A reduction as ordinary kernels, which can be differentiated. It comes from make_primal.
#pragma once
#include "compiler/ir/module.hpp"

namespace kc::autodiff {

/// If the reduction only adds: a kernel in which each index stores its own value as the total. That is never run, but
/// its adjoint is the reduction's, provided that it leaves the total's shadow as it is.
std::optional<ir::Module> as_terms(const ir::Module& reduction);

/// The argument to which the total goes.
std::size_t total_argument(const ir::Module& reduction);

/// Any reduction, through arrays of accumulators. Each kernel takes the reduction's arguments, and then the array that
/// it reads, the one that it writes, the sizes of those two, and the reduction's extents.
struct ReductionTree {
  static constexpr std::int64_t fan_in = 8;

  explicit ReductionTree(const ir::Module& reduction);

  ir::Module leaves;  ///< Has the reduction's shape, and writes an accumulator for each index.
  ir::Module merge;   ///< Each index combines up to `fan_in`.
  ir::Module finish;  ///< Stores the one that is left as the total.
  std::int64_t accumulator_size = 0;
};

}  // namespace kc::autodiff
