// The numbers behind the choice of a schedule on the cpu device. Sizes of kernels count operations of the IR.
#pragma once
#include <cstddef>
#include <cstdint>

#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {

struct CpuThresholds {
  // Launches.
  static constexpr std::int64_t large_launch = 1 << 15;  ///< Fewer indices are not worth a variant for their shape.
  static constexpr double long_nanoseconds = 200'000;    ///< Nor is less work than this.
  static constexpr double task_nanoseconds = 2000;       ///< Less work is not worth handing to another thread.
  static constexpr double tiny_nanoseconds = 500;        ///< Less work runs with all its checks, if the guard fails.
  static constexpr std::int64_t tasks_per_thread = 32;   ///< So many even out the threads' loads.
  static constexpr std::int64_t thin_edge = 32;  ///< Under one in so many indices, compiling costs more than running.

  static constexpr double least_interior = 0.75;  ///< With less, a variant that assumes less runs the whole launch.

  /// LLVM's time grows faster than a function's length, and fastest with its loops, so a long one is split.
  static constexpr transforms::FunctionLimits functions{
      [](const ir::Node& node) -> std::size_t { return node.op == ir::Op::Loop ? 64 : 1; }, 10000, 1500};

  // Small arguments that become constants.
  static constexpr std::int64_t largest_bound = 16;    ///< Of a loop, or a divisor. Longer loops gain little.
  static constexpr std::int64_t largest_stride = 64;   ///< That of a batch of 8 by 8 matrices.
  static constexpr std::size_t most_bound_values = 3;  ///< An argument that takes more is a counter, not a setting.

  // The vector axis.
  static constexpr std::int64_t fewest_lanes = 8;  ///< A shorter axis fills no AVX2 vector.
  static constexpr std::int64_t short_axis = 32;   ///< A shorter one would leave several vectors in flight half empty.

  static constexpr std::uint64_t shortest_run = 17;  ///< Of indices with one quotient. Shorter runs leave lanes idle.

  /// Lanes that each store to a place of their own crowd the cache and delay later loads, which is not counted.
  static constexpr double gain_with_scatters = 0.5;

  // Lanes along inner loops.
  static constexpr double gain_along_loops = 0.75;  ///< Near a tie, a loop's ends cost more than is counted.
  static constexpr std::size_t tallest_lane_loop =
      2;  ///< Levels of loops inside it. Each takes an analysis of the body.

  static constexpr int vectors_in_long_loop = 4;  ///< With fewer, its ends may decide where the lanes lie.

  // The width, and the copies of the body in the loop over the vector axis.
  static constexpr std::size_t operations_to_copy = 1200;    ///< Past this, a copy costs more to compile than it saves.
  static constexpr std::size_t operations_to_repeat = 24;    ///< Up to this, the loop itself is much of the time.
  static constexpr std::size_t operations_with_maths = 200;  ///< Up to this, several vectors' maths calls overlap.
  static constexpr std::size_t operations_to_walk_rows = 400;  ///< In the trips that fill a tile. Bounds LLVM's time.
  static constexpr std::size_t divergent_constructs = 200;     ///< With more, masked code takes LLVM many seconds.
  static constexpr std::size_t scattered_accesses = 400;       ///< The same: each is a load or a branch for each lane.
  static constexpr std::size_t searches_to_widen = 32;         ///< Each becomes up to four loops.
  static constexpr double instructions_per_nanosecond = 4;     ///< Turns the cost model's unit into time.

  // Coarsen.
  static constexpr double loads_left = 0.75;  ///< It pays if sharing leaves less than this part of the loads.

  // Unroll.
  static constexpr std::int64_t longest_unrolled = 16;      ///< If the index steers. Otherwise, below `fewest_lanes`.
  static constexpr std::int64_t fewest_unrolled_rows = 64;  ///< The indices past the last whole vector run checked.
  static constexpr std::size_t operations_unrolled_with_checks = 20000;  ///< Bounds the time spent on a failed try.
  static constexpr std::size_t operations_unrolled = 2500;               ///< Bounds LLVM's time.

  // Privatise. The times are in nanoseconds.
  static constexpr double atomic_time = 7;                   ///< What a locked addition takes beyond a plain one.
  static constexpr double copy_time_per_byte = 0.25;         ///< For a thread to clear its copy and merge its share.
  static constexpr std::int64_t most_copied = 256 << 20;     ///< The bytes of all threads' copies of one array.
  static constexpr std::int64_t fewest_to_privatise = 4096;  ///< On the interpreter. Fewer are not worth a variant.

  // Stream: for arrays that the launch fills row by row, and that would not stay in the cache anyway.
  /// Bound what the system reports. A larger cache is that of a server, where dozens of cores share it.
  static constexpr std::int64_t least_cache = 8 << 20, most_cache = 32 << 20;
  static constexpr std::int64_t long_row = 256;              ///< Shorter rows leave lines half filled.
  static constexpr std::int64_t most_bytes_per_index = 128;  ///< With more, the launch does not fill the array.

  // Reductions.
  static constexpr std::int64_t longest_run = 256;  ///< Values that a lane adds in a row. Bounds a float sum's error.
  static constexpr std::int64_t fewest_heavy_tiles = 64;  ///< If each index may take long, threads share so many.

  // Groups.
  static constexpr int threads_at_once = 4;  ///< Rows of a group that share loads. Their sums still fit in registers.
};

}  // namespace kc::schedule
