// The numbers behind the choice of a schedule on a GPU. Sizes of kernels count operations of the IR. None depends on
// the card, so that the order of a sum is the same on every GPU.
#pragma once
#include <bit>

#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {

struct CudaThresholds {
  static constexpr std::size_t operations_to_flatten = 4000;  ///< Bounds NVRTC's time once all calls are inlined.
  static constexpr std::size_t operations_with_checks = 4 * operations_to_flatten;  ///< Before the proof removes most.
  static constexpr unsigned grid_stride_blocks = 1024;  ///< About what an H100 holds at once.

  /// About how long NVRTC takes over an operation, where an addition takes 1.
  static std::size_t compile_cost(const ir::Node& node) {
    using enum ir::Op;
    if (can_fault(node.op)) return 20;  // With the call that reports the fault.
    if (node.accesses_memory() || is_vector_access(node.op)) return 8;
    switch (node.op) {
      case Math: return 100;
      case SDiv:
      case UDiv:
      case SRem:
      case URem: return node.operand(1)->is_constant() ? 4 : 40;
      case Div:
      case Sqrt: return 20;
      case Call: return 1 + node.operands.size() + node.results.size();
      case If: return 10;
      case Loop: return 80;  // It is unrolled, and gains a loop for the remaining trips.
      default: return 1;
    }
  }

  /// NVRTC's time grows faster than a function's length, so one that is too long is split into pieces.
  static constexpr transforms::FunctionLimits functions{compile_cost, 8000, 1500, true};

  // Captured tables that travel as parameters. Lanes that read different places in one take turns.
  static constexpr std::int64_t largest_table = 256, bytes_of_tables = 1024;

  // A loop that checks the indices which it loads.
  static constexpr int gathers_at_once = 4;          ///< As many trips as NVRTC would unroll without the checks.
  static constexpr std::size_t longest_gather = 64;  ///< A longer trip has enough to do while it waits for a load.

  // Narrow.
  /// Of extents and of arrays' bytes. It leaves room for a grid's overhang, and for the constant part of an offset.
  static constexpr std::int64_t narrow_limit = (std::int64_t{1} << 31) - (1 << 25);

  // Vector accesses.
  static constexpr std::int64_t access_bytes = 16;      ///< The widest that the hardware has.
  static constexpr std::int64_t element_bytes = 64;     ///< An element is loaded whole, whichever fields are used.
  static constexpr std::int64_t bytes_per_index = 256;  ///< All the vectors are in registers at once.
  static constexpr std::size_t operations_with_vectors = 1024;  ///< A longer kernel does not wait for memory anyway.

  // A warp for each index.
  static constexpr std::int64_t fewest_trips_per_lane = 2;       ///< With fewer, shuffles cost more than lanes save.
  static constexpr std::int64_t few_indices = 1 << 14;           ///< So many leave most of a GPU idle,
  static constexpr std::int64_t many_trips = 8 * ir::warp_size;  ///< and then so many trips pay, coalesced or not.

  // Stage.
  static constexpr std::int64_t staged_bytes = 18 << 10;  ///< Twelve blocks then fit on a multiprocessor.
  static constexpr std::int64_t fewest_staged =
      16;  ///< Trips, and indices on an axis. With fewer, half a tile is idle.

  // Privatise.
  static constexpr std::size_t most_privatised = 4;  ///< LaunchParameter has room for so many arrays.

  /// The copies share 16 KiB, which leaves room for several blocks on a multiprocessor.
  static constexpr std::int64_t bytes_of_each_copy(std::size_t arrays) {
    return (16 << 10) / static_cast<std::int64_t>(std::bit_ceil(arrays));
  }

  // Coarsen.
  static constexpr int rows_at_once = 4;                      ///< More would take too many registers.
  static constexpr std::size_t operations_to_coarsen = 600;   ///< So would a longer kernel.
  static constexpr std::int64_t fewest_to_coarsen = 1 << 18;  ///< With fewer indices, the threads would not fill a GPU.
  static constexpr std::int64_t loads_saved_per_row = 3;      ///< A kernel that saves fewer does better with vectors,
  static constexpr std::int64_t loads_per_saved_load = 4;     ///< and so does one that saves a smaller part.

  // Unroll.
  static constexpr std::int64_t longest_unrolled = 16;      ///< Each extent needs a variant of its own.
  static constexpr std::size_t operations_unrolled = 4000;  ///< Bounds NVRTC's time.
  static constexpr std::int64_t fewest_rows = 1 << 14;      ///< With fewer, the threads would not fill a GPU.

  // Reductions.
  static constexpr int reduction_width = 4;  ///< Neighbours that a thread takes at a time: 128 bits of floats.
  static constexpr std::size_t accumulator_parts = 32;       ///< With more, a thread has enough to do with one index.
  static constexpr std::int64_t local_bytes_to_copy = 1024;  ///< Each copy of a body has local arrays of its own.
};

}  // namespace kc::schedule
