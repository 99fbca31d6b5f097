// The schedules that a kernel may have on a target, and the choice among them for one launch.
#pragma once
#include "compiler/analysis/provenance.hpp"
#include "compiler/schedule/lower.hpp"

namespace kc::schedule {

/// A candidate applies to a launch if the condition of each of its steps holds.
struct Candidate {
  StepSet steps;
  bool keeps_bits = true;  ///< It reorders no additions of floats, and calls the same maths functions as "plain".
};

/// What the steps' conditions need to know of the kernel. A step has two: whether it is legal, and whether it pays.
struct Conditions {
  StepSet never_pays = {};                  ///< These are taken only when they are forced.
  std::vector<ir::Type> privatisable = {};  ///< For each argument, the type that is added to it, or else Void.

  // For the cpu device, whose proof is compiled into each variant.
  ir::Coarsening coarsening = {};
  double nanoseconds_per_index = 0, nanoseconds_along_loops = 0;
  int lanes = 1;  ///< Launch indices at a time.
  double atomics_per_index = 0;
  ArgumentSet atomic_arrays = 0;
  bool last_index_steers = false;
  ArgumentSet loop_bounds = 0;     ///< The integers that the ends of loops follow from.
  bool has_loaded_bound = false;   ///< A loop ends at a value from memory.
  bool has_unknown_bound = false;  ///< A loop may have more trips than the greatest of `loop_bounds`.

  // Pure functions of the shape and the arguments, addresses included.
  std::optional<ir::Module> proof = {};  ///< For a GPU.

  /// For a GPU, whether each of `tested_steps` pays, and then whether each is legal. For the cpu device, see
  /// launch_tests.
  std::optional<ir::Module> tests = {};
};

inline constexpr std::array tested_steps{Step::VectorAccesses, Step::WarpPerIndex, Step::Coarsen,    Step::Unroll,
                                         Step::Stage,          Step::QuarterWarp,  Step::VectorLoads};

/// Plain data, which the disk cache and module files keep.
struct Candidates {
  std::vector<Candidate> ranked;  ///< The cost model's order, with the best first. The last applies to any launch.
  Conditions conditions = {};

  std::string bytes() const;

  /// For a kernel with so many arguments. Throws ir::BadBytes or ir::ParseError.
  static Candidates from_bytes(std::string_view bytes, std::size_t arguments);
};

/// On a GPU, what can follow Step::Unroll depends on the extent. Given one, this lists only the candidates that unroll
/// it, and there may be none.
Candidates candidates(const SpecialisedKernel& kernel, const Target& target, int unrolled_extent = 0);

/// An array that a launch uses.
struct ArrayExtent {
  std::size_t slot;
  std::int64_t offset;      ///< Of the view's first element in its buffer, in bytes.
  std::int64_t begin, end;  ///< The bytes of the buffer that the view spans.
  analysis::Use use;

  std::int64_t bytes() const { return end - begin; }
};

/// What a launch shows the conditions.
class LaunchFacts {
 public:
  /// `Array` derives from ArrayExtent.
  template <class Array>
  LaunchFacts(std::span<const std::int64_t> extents, std::int64_t indices, std::span<const ir::Bits> values,
              std::span<const Array> arrays)
      : shape(extents),
        count(indices),
        slots(values),
        array_count(arrays.size()),
        arrays_(arrays.data()),
        array_at_(
            [](const void* all, std::size_t i) -> const ArrayExtent& { return static_cast<const Array*>(all)[i]; }) {}

  const ArrayExtent& array(std::size_t i) const { return array_at_(arrays_, i); }

  /// Whether an offset into one of the arrays may not fit in 32 bits.
  bool has_huge_array() const {
    for (std::size_t i = 0; i < array_count; ++i)
      if (array(i).bytes() > INT32_MAX / 2) return true;
    return false;
  }

  std::span<const std::int64_t> shape;
  std::int64_t count;
  std::span<const ir::Bits> slots;
  std::size_t array_count;

 private:
  const void* arrays_;
  const ArrayExtent& (*array_at_)(const void*, std::size_t);
};

/// On the cpu device, what to multiply the estimated time by, for the lengths that its loops have in this launch.
double loop_stretch(const ir::Module& source, const Conditions& conditions, const LaunchFacts& launch);

/// Which steps a choice may take.
struct Policy {
  StepSet allowed = StepSet::all();
  bool is_forced = false;  ///< It takes those that are legal, whether or not they pay.
};

/// The first candidate that applies. Nothing if a list has been cut down to ones that do not.
std::optional<Schedule> choose(const ir::Module& source, const Candidates& candidates, const Target& target,
                               const LaunchFacts& launch, Policy policy);

/// The results of a guard for a whole launch, with the first in the lowest bit.
unsigned evaluate_guard(const ir::Module& guard, const LaunchFacts& launch);

/// On the cpu device: the schedule for the `outside` indices of a launch for which the guard of `main` does not hold.
Schedule checked_schedule(const Schedule& main, const LaunchFacts& launch, std::int64_t outside);

}  // namespace kc::schedule
