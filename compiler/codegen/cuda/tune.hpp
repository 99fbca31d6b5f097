// Changes that suit a body to a GPU. Each needs something of the launch, so each launch picks those that it allows.
#pragma once
#include "compiler/codegen/cuda/emit.hpp"
#include "compiler/schedule/pipeline.hpp"

namespace kc::cuda {

/// Proves a whole launch at once. First inlines the calls, if that stays small, so that their checks are proved too.
schedule::Proved prove(const ir::Module& checked, bool fast_math);

struct Tunings {
  bool narrow = false;   ///< 32-bit indices and offsets. Needs every extent and every array's bytes below narrow_limit.
  bool packs = false;    ///< Accesses of up to 128 bits.
  bool warps = false;    ///< A warp for each index shares out its inner loop.
  bool bins = false;     ///< Atomic additions go to shared memory first.
  bool columns = false;  ///< A thread takes an index in each of several rows.
  int whole_row = 0;     ///< Unless 0, the extent of the last axis, all of which a thread takes.

  bool operator==(const Tunings&) const = default;
};

/// Leaves room for a grid's overhang, and for the constant part of an offset.
inline constexpr std::int64_t narrow_limit = (std::int64_t{1} << 31) - (1 << 25);

/// What a launch must be like for each tuning.
struct Conditions {
  /// A pure function of the shape and the arguments, addresses included. It gives `packs`, `warps`, `columns`, and
  /// whether to ask again with the last extent as `whole_row`.
  ir::Module guard;

  /// For `bins`, there are some, and each runs forwards from its first element for no more than Tuned::bin_bytes().
  std::vector<std::size_t> bins;
};

Conditions tuning_conditions(const ir::Module& proved, const Options& options, int whole_row = 0);

/// Applies those of `wanted` that suit the body, and says in `options.tuned` what it did.
ir::Module tune(const ir::Module& proved, Tunings wanted, Options& options);

}  // namespace kc::cuda
