// The numbers behind the choice of a schedule on the cpu device. Sizes of kernels count operations of the IR.
#pragma once
#include <cstddef>
#include <cstdint>

namespace kc::schedule {

struct CpuThresholds {
  // Launches.
  static constexpr std::int64_t large_launch = 1 << 15;  ///< Fewer indices are not worth a variant for their shape.
  static constexpr double long_nanoseconds = 200'000;    ///< Nor is less work than this.
  static constexpr double task_nanoseconds = 4000;       ///< Less work is not worth handing to another thread.
  static constexpr std::int64_t tasks_per_thread = 32;   ///< So many even out the threads' loads.
  static constexpr std::int64_t thin_edge = 32;  ///< Under one in so many indices, compiling costs more than running.

  // The vector axis.
  static constexpr std::int64_t fewest_lanes = 8;  ///< A shorter axis fills no AVX2 vector.
  static constexpr std::int64_t short_axis = 32;   ///< A shorter one would leave several vectors in flight half empty.

  // The width, and the copies of the body in the loop over the vector axis.
  static constexpr std::size_t operations_to_copy = 1200;    ///< Past this, a copy costs more to compile than it saves.
  static constexpr std::size_t operations_to_repeat = 24;    ///< Up to this, the loop itself is much of the time.
  static constexpr std::size_t operations_with_maths = 200;  ///< Up to this, several vectors' maths calls overlap.
  static constexpr std::size_t divergent_constructs = 200;   ///< With more, masked code takes LLVM many seconds.
  static constexpr double instructions_per_nanosecond = 4;   ///< Turns the cost model's unit into time.

  // Coarsen.
  static constexpr double loads_left = 0.75;  ///< It pays if sharing leaves less than this part of the loads.

  // Unroll.
  static constexpr std::int64_t longest_unrolled = 16;      ///< If the index steers. Otherwise, below `fewest_lanes`.
  static constexpr std::int64_t fewest_unrolled_rows = 64;  ///< The indices past the last whole vector run checked.
  static constexpr std::size_t operations_unrolled_with_checks = 20000;  ///< Bounds the time spent on a failed try.
  static constexpr std::size_t operations_unrolled = 2500;               ///< Bounds LLVM's time.

  // Privatise. The interpreter uses these too.
  static constexpr std::int64_t largest_copy = 512 << 10;    ///< In bytes. It should stay in its core's cache.
  static constexpr std::int64_t indices_per_element = 8;     ///< With fewer, merging the copies is much of the work.
  static constexpr std::int64_t fewest_to_privatise = 4096;  ///< Fewer indices are not worth a second variant.

  // Stream: for arrays that the launch fills row by row, and that would not stay in the cache anyway.
  static constexpr std::int64_t least_cache = 8 << 20, most_cache = 64 << 20;  ///< Bound what the system reports.
  static constexpr std::int64_t long_row = 256;              ///< Shorter rows leave lines half filled.
  static constexpr std::int64_t most_bytes_per_index = 128;  ///< With more, the launch does not fill the array.

  // Reductions.
  static constexpr std::int64_t longest_run = 256;  ///< Values that a lane adds in a row. Bounds a float sum's error.
  static constexpr std::int64_t fewest_heavy_tiles = 64;  ///< If each index may take long, threads share so many.
};

}  // namespace kc::schedule
