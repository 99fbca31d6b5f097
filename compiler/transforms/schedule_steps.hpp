// The transforms that a schedule may choose. Each says what is possible; compiler/schedule decides what pays.
#pragma once
#include "compiler/analysis/uniformity.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {

/// Inlines every call, in a module with no recursion left. Gives up, returning false, past `budget` operations.
bool flatten(ir::Module&, std::size_t budget);

/// Drops repeated loads from arrays that the kernel only reads. Requires that no array which it writes overlaps those.
void reuse_loads(ir::Module&);

/// Replaces a load with the value that was last loaded or stored there, and drops a store that another overwrites. A
/// short branch that only stores where the index has already stored becomes selects.
void forward_memory(ir::Module&, bool disjoint);

/// Moves loads and checks out of loops that do not change them. An element that a loop updates on each trip is carried
/// in a parameter, and stored afterwards.
void hoist_accesses(ir::Module&, bool disjoint);

/// Undoes unrolling by hand: a loop that does the same to each of several neighbouring elements then takes one at a
/// time, so that its lanes are contiguous. No array that the kernel writes may overlap another.
void reroll_loops(ir::Module&);

/// Gives each of the entry's loops that has checks a guard of its own, if that can prove some of them from the values
/// at the loop's start. With `lanes`, only guards on which the lanes agree. Needs ids in program order.
void guard_loops(ir::Module&, bool fast_math, const analysis::Uniformity* lanes);

/// For unroll_partly: the short loops that check indices which they load, as a sparse row does. Needs ids in program
/// order.
std::map<const ir::Node*, int> find_checked_gathers(const ir::Function&, std::size_t longest, int factor);

/// Gives each of these counted loops a copy before it that does so many trips at a time. If it can, the copy makes one
/// test for all the checks of those trips.
void unroll_partly(ir::Function&, const std::map<const ir::Node*, int>& factors);

/// Computes in 16 bits what follows from bytes and small constants, as far as it fits.
void narrow_arithmetic(ir::Function&);

/// Whether neighbouring indices on `axis` take the same path, and no check is left.
bool can_jam(const ir::Module&, int axis);

/// Unroll and jam: the entry does the work of several indices side by side, with one copy of each loop and of each
/// load that they share. It is right only for whole blocks of indices. Requires can_jam.
void jam(ir::Module&, ir::Coarsening);

/// The same within a group: one thread does the work of `count` neighbours on the second last axis, and the group
/// shrinks. Changes nothing unless they take the same path, and more than a quarter of their loads are the same.
void jam_threads(ir::Module&, int count);

/// Whether some branch follows from the last launch index and constants alone, so that unrolling would remove it.
bool last_index_steers(const ir::Module&);

/// Makes the entry do the work of each index on the last axis in turn, with that index a constant.
void unroll_last_axis(ir::Module&, std::int64_t extent);

/// Copies a function, with another value for the launch index on one axis.
class IndexBinder : public ir::Rewriter {
 public:
  IndexBinder(const ir::Function& source, ir::Builder& builder, int axis, ir::Node* index)
      : Rewriter(source, builder), axis_(axis), index_(index) {}

  /// If the source can fault, makes its faults name the new index.
  void announce_index();

 private:
  ir::Node* rewrite_leaf(const ir::Node& leaf) override;

  int axis_;
  ir::Node* index_;
};

/// Writes the work of a whole block of indices. It takes and gives a reduction's accumulator.
using BlockWriter = std::function<ir::Values(ir::Builder&, ir::Values accumulator)>;

/// Thread coarsening for any extent: a whole block goes to `write_block`, and the indices of any other block go to the
/// old entry, one by one. With no `write_block`, all do. Requires that the entry calls nothing.
void coarsen(ir::Module&, ir::Coarsening, const BlockWriter& write_block);

/// The name of the function that holds that old entry.
inline constexpr std::string_view remainder_name = "remainder";

/// For `coarsen`: a copy of the entry for each index, in turn.
BlockWriter copies_in_turn(const ir::Module&, ir::Coarsening);

struct VectorLimits {
  std::int64_t access_bytes;     ///< Of the widest access.
  std::int64_t element_bytes;    ///< Of the largest element that neighbouring indices move together.
  std::int64_t bytes_per_index;  ///< That one index moves in vectors of its own.
  std::size_t operations;        ///< In the copies of the entry for all of a thread's indices.
  int reduction_width;           ///< How many indices a thread of a reduction must take.
};

/// Moves neighbouring elements with vector accesses. Either a thread takes neighbouring indices, if every access that
/// moves with the last index allows that, or the elements are those of one index. Returns the alignment that a launch
/// must have, as an i1 of `guard`. Returns null, and changes nothing, if there are no such accesses.
ir::Node* vectorise_accesses(ir::Module&, const VectorLimits&, bool disjoint, bool fast_math, ir::Builder& guard);

struct WarpLoops {
  ir::Node* is_legal;  ///< An i1 of the guard.
  ir::Node* trips;     ///< Of the longest loop, as an i64 of the guard.

  /// Whether the loops' accesses are more coalesced across the lanes of a warp than they were across launch indices.
  enum class Accesses : std::uint8_t { Worse, Same, Better } accesses;
  bool reorders_floats;
  ir::Node* is_aligned;  ///< An i1 of the guard: that there are loads to make as vectors, and that they are aligned.
};

struct WarpShare {
  int lanes;
  std::int64_t vector_bytes =
      0;  ///< If not 0, a lane takes neighbouring trips, and loads up to so much for them at once.
  bool disjoint = false, fast_math = false;
};

/// Gives each index so many lanes of a warp, which take the trips of its outer loops in turn. Those trips must be
/// independent, apart from reductions, and reductions of floats need fast_math. Otherwise changes nothing.
std::optional<WarpLoops> spread_over_warp(ir::Module&, const WarpShare&, ir::Builder& guard);

/// Gives a warp 32 neighbouring indices. Where each walks along a row of its own in a loop, the warp moves 32 by 32
/// elements at a time between the array and shared memory, row by row. If instead the rows run along the axis before,
/// as in a transpose, the warp also takes 32 indices on that. Each index keeps the order of its operations. Returns the
/// length of the rows as an i64 of `guard`, or null and changes nothing. Requires that the arrays are disjoint.
ir::Node* stage_rows(ir::Module&, std::int64_t shared_bytes, bool fast_math, ir::Builder& guard);

/// If more values of this type live long than there are registers, keeps those in a local array. The pieces of the
/// function then need not pass them to each other. Needs ids in program order, and keeps them so.
void spill_values(ir::Function&, ir::Type);

/// The functions that a back end compiles in about linear time.
struct FunctionLimits {
  std::size_t (*length_of)(const ir::Node&);  ///< Without what its regions hold.
  std::size_t longest, piece;
  bool inlines_sole_calls = false;  ///< Whether the back end inlines a function with one caller, unless a routine.
};

/// Moves the code of each function that is past `longest` into routines of about `piece`, as far as it can.
void split_long_functions(ir::Module&, const FunctionLimits& limits);

/// The name of those routines.
inline constexpr std::string_view piece_name = "piece of a long function";

inline auto count_pieces(const ir::Module& module) {
  return std::ranges::count(module.functions, piece_name, &ir::Function::name);
}

/// Gives a loop a 64-bit copy of its counter to compute offsets from. NVRTC then advances addresses by addition.
void widen_counters(ir::Function&);

/// Computes the offsets into arrays in 32 bits. What wraps on the way does no harm, since the result fits. Leaves
/// those in loops, where NVRTC can advance an address only if it knows that nothing wraps.
void narrow_offsets(ir::Module&);

}  // namespace kc::transforms
