// How a kernel is run. docs/schedules.md describes each step.
#pragma once
#include <kernelc/device.hpp>

#include "compiler/ir/module.hpp"

namespace kc::schedule {

/// One optimisation that a schedule may have. Module files store these numbers.
enum class Step : std::uint8_t {
  Prove,           ///< Drops the checks that a guard proves.
  Narrow,          ///< 32-bit indices and offsets.
  VectorAccesses,  ///< Loads and stores of up to 128 bits.
  WarpPerIndex,    ///< A warp shares out the inner loops of each index.
  Privatise,       ///< Atomic additions go to a private copy first.
  Coarsen,         ///< A thread takes an index in each of several rows, which share loads.
  Unroll,          ///< A thread takes the whole last axis.
  Stream,          ///< Stores bypass the cache.
  Scalar,          ///< One index at a time, whatever the cost model says.
  Vector,          ///< A lane for each index, whatever the cost model says.
  Edge,            ///< Quick to compile rather than quick to run, for a small part of a launch.
  InnerLoops,      ///< The lanes lie along inner loops or nowhere, since the launch has too few indices for them.
  Stage,           ///< Rows that threads walk along pass through shared memory, so that their accesses are coalesced.
  QuarterWarp,     ///< As WarpPerIndex, with four indices in each warp.
  VectorLoads,     ///< With either of those, each lane loads up to 128 bits for neighbouring trips.
  WholeLines,      ///< Lanes whose rows would evict each other from a CPU's cache move a whole line at a time.
};

inline constexpr auto step_names = std::to_array<std::string_view>(
    {"plain", "narrow", "vector-accesses", "warp-per-index", "privatise", "coarsen", "unroll", "stream", "scalar",
     "vector", "edge", "inner-loops", "stage", "quarter-warp", "vector-loads", "whole-lines"});

struct StepSet {
  std::uint32_t bits = 0;

  static constexpr StepSet of(std::initializer_list<Step> steps) {
    StepSet set;
    for (const Step step : steps) set.add(step);
    return set;
  }
  static constexpr StepSet all() { return {(1U << step_names.size()) - 1}; }

  constexpr void add(Step step, bool holds = true) { bits |= static_cast<unsigned>(holds) << static_cast<int>(step); }
  constexpr bool has(Step step) const { return bits >> static_cast<int>(step) & 1; }
  constexpr bool includes(StepSet other) const { return (other.bits & ~bits) == 0; }
  constexpr StepSet without(Step step) const { return {bits & ~of({step}).bits}; }
  constexpr StepSet operator|(StepSet other) const { return {bits | other.bits}; }
  constexpr StepSet operator&(StepSet other) const { return {bits & other.bits}; }
  auto operator<=>(const StepSet&) const = default;
};

/// As KERNELC_SCHEDULE takes it: "plain", "narrow+coarsen" or "checked+edge". Only "checked" leaves out Step::Prove.
std::string name_of(StepSet steps);
std::optional<StepSet> parse_steps(std::string_view name);

/// A bit for each of a kernel's first 64 arguments.
using ArgumentSet = std::uint64_t;
constexpr ArgumentSet set_of(std::size_t argument) { return argument < 64 ? ArgumentSet{1} << argument : 0; }

/// The launch axis along which a CPU's lanes lie.
struct VectorAxis {
  int axis = 0;
  bool is_short = false;  ///< It fills few vectors.

  /// The last axis that can fill a vector.
  static VectorAxis of(std::span<const std::int64_t> shape);

  /// As the cpu device's shape class.
  int number() const { return 2 * axis + is_short; }
  static VectorAxis from(int number) { return {number / 2, number % 2 == 1}; }

  auto operator<=>(const VectorAxis&) const = default;
};

/// The steps, and what a launch decides about them. The default has every check and no optimisation.
struct Schedule {
  StepSet steps = {};
  int unrolled_extent = 0;  ///< With Unroll.

  // Only on the host's devices.
  VectorAxis vector_axis = {};
  ir::Coarsening coarsening = {};
  ArgumentSet privatised = 0, streamed = 0;
  bool has_one_thread = false;  ///< With Privatise: one thread runs the launch, and needs no copies.
  bool has_huge_array = false;  ///< An offset into it may not fit in 32 bits.
  std::uint64_t doubts = 0;     ///< With Prove: the assumptions that the launch does not meet. See prove_bounds.

  bool has(Step step) const { return steps.has(step); }

  /// All of it as text, for the disk cache.
  std::string key() const;

  bool operator==(const Schedule&) const = default;
};

/// What a schedule is for.
struct Target {
  DeviceKind kind = DeviceKind::Interpreter;

  // Only on the host's devices.
  int threads = 1;
  int vector_bytes = 16;
  std::int64_t cache_bytes = 0;  ///< Of the last level.

  bool operator==(const Target&) const = default;
};

}  // namespace kc::schedule
