// The passes, one to a file. schedule/lower.cpp gives their order and the reasons for it.
#pragma once
#include <functional>
#include <stdexcept>

#include "compiler/ir/module.hpp"

namespace kc::transforms {

/// The user's kernel cannot be compiled for these values of its `Const`s, or cannot be differentiated.
struct Refusal : std::runtime_error {
  enum class Cause : std::uint8_t { Limit, Recursion, Derivative };
  Refusal(Cause why, const ir::Location& at, const std::string& message)
      : std::runtime_error(at ? at->file + ":" + std::to_string(at->line) + ": " + message : message),
        cause(why),
        where(at),
        reason(message) {}
  Cause cause;
  ir::Location where;
  std::string reason;  ///< The message, without its place.
};

/// Removes operations, results and loop parameters that nothing with an effect depends on. Keeps loops and checks.
void remove_dead_code(ir::Function&);

/// Removes the functions that the entry cannot reach, and numbers the rest again.
void remove_dead_functions(ir::Module&);

/// Turns the parts of private objects that are only used at constant offsets into values. Returns whether it did any.
/// Leaves copies and dead code behind.
bool promote_memory(ir::Function&);

/// Turns an access through `c ? p : q` into a branch with an access in each arm, where that can free p or q of memory.
void split_accesses(ir::Function&);

/// Replaces loads of pointers with the values that were stored, if some private object holds a pointer into itself.
void forward_pointers(ir::Function&);

/// Frees of memory a number whose bytes are also accessed, as by a memcpy from a buffer: shifts then assemble it.
void assemble_words(ir::Function&);

/// Folds, splits, promotes and removes dead code until nothing changes.
void simplify(ir::Function&);

/// The same, but shows the function to `inspect` whenever memory has turned into values, before those are folded.
void simplify_watched(ir::Function&, const std::function<void()>& inspect);

/// Replaces the calls in `caller` that `chosen` accepts with their callees' bodies. Returns whether there were any.
bool inline_calls(ir::Function& caller, const ir::Module&, const std::function<bool(const ir::Node& call)>& chosen);

enum class Unrolling : std::uint8_t {
  Full,
  SpareSearches,   ///< Leaves the searches of which a CPU could test a vector of trips at a time.
  SpareLaneLoops,  ///< Also leaves the loops whose trips could fill a CPU's lanes, until those are chosen.
};

/// Unrolls short loops whose trip counts are constant, and simplifies the result.
void unroll_loops(ir::Function&, Unrolling = Unrolling::Full);
bool has_loops_to_unroll(const ir::Function&);

/// Lets recursive functions take the values that they only read through an object, rather than the object. A view or
/// a closure that is passed down then shows its constants, and stays out of memory. Returns whether it did any.
bool promote_arguments(ir::Module&);

/// What a launch fixes when it picks a specialisation.
struct Bindings {
  std::vector<std::optional<ir::Bits>> arguments;  ///< The value of each that is baked in.
  bool unchecked = false;
  bool disjoint = false;  ///< No array that the kernel writes overlaps another of its arrays.
  int warp_size = 0;      ///< How many threads can shuffle without memory. 0 where none can.
};

void bind_arguments(ir::Module&, const Bindings&);

/// Copies each function once for each set of constants that steers it, which ends all recursion. Inlines small copies,
/// those that use their group, and all but large ones that may wait.
/// Throws a Refusal if the recursion runs away.
void specialise_calls(ir::Module&, Unrolling = Unrolling::Full);

/// Moves shared objects of constant size to the start, so that a loop's trips share one even after unrolling.
void hoist_shared(ir::Function&);

/// Fills Module::group, if the kernel has groups. Throws a Refusal if the group is past its limit, or if its shape
/// parts a warp.
void settle_group(ir::Module&);

/// Makes the entry of a reduction into one function for each ir::Phase. Nothing calls those, so from here on no pass
/// may remove functions.
void split_reduction(ir::Module&);

/// Makes the whole group reach each operation of a warp, by letting the warps that would not come go along idle.
void converge_warps(ir::Module&);

/// Passes the values of shuffles and ballots through shared memory, so that barriers are the only collective operations
/// left. Requires that the whole group reaches each.
void exchange_through_memory(ir::Module&);

/// Makes a kernel with groups into one that runs once for each group and has no barriers: what lay between two of them
/// is an `each_thread`. A private object is then one for each thread, and lasts from one `each_thread` to the next.
/// It follows exchange_through_memory.
void split_at_barriers(ir::Module&);

/// Lets a lane that spins on an atomic step aside, so that the lanes beside it go on. With this, a device that runs
/// lanes in lockstep finishes any wait for an index that has started. It may follow split_at_barriers.
void suspend_waiting_loops(ir::Module&);

/// Gives the pointer parts of pointers that stayed in private memory bytes of their own. Afterwards every access is in
/// pointer part 0 and every object has a constant size. Throws a Refusal if a size is negative or past its limit.
void lay_out_memory(ir::Module&);

/// Gives a counter that the analyses know to a loop whose two ends run until they meet, as in std::reverse, and to one
/// that counts in 8 or 16 bits.
void count_trips(ir::Function&);

/// Makes each pointer that a loop advances the sum of its start and a distance from 0, and tests the distance in its
/// place. `for (p = row; p != row + n; ++p)` then visibly has the same trips and the same bounds for every row.
void rebase_pointers(ir::Function&);

/// Where a loop remembers a place and loads from it on each trip, as in `if (x[k] > x[best]) best = k`, makes it carry
/// the value too. A load from that place just after the loop then takes the value.
void carry_loads(ir::Function&);

/// Moves pure operations out of loops and into the branch that needs them, in an order that follows from their uses.
/// Leaves loads in place: the loop may never run.
void move_code(ir::Function&);

enum class Proof : std::uint8_t {
  Launch,    ///< Asks only what a correct launch satisfies as a whole.
  Interior,  ///< Also asks that clamps and tests for an edge do nothing, for a device that can split the launch.
};

/// The assumptions of a proof are numbered, modulo 64. This has a bit for each.
using Doubts = std::uint64_t;

/// Removes from the entry the checks that pass whenever the returned guard does. The guard is a pure function of the
/// arguments and a box of launch indices, and is safe against overflow. For the interior it has a second result: the
/// Doubts about the assumptions that fail. A proof that is given those does without them.
ir::Function prove_bounds(ir::Module&, Proof, bool fast_math, Doubts doubts = 0);

/// The same for a function that stands for one loop. The guard takes the function's parameters.
ir::Function prove_loop(const ir::Module&, ir::Function& loop, bool fast_math);

}  // namespace kc::transforms
