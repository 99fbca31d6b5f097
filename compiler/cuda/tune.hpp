// Changes that suit a body to a GPU. Each needs something of the launch, so each launch picks those that it allows.
#pragma once
#include "compiler/cuda/emit.hpp"
#include "compiler/passes/pipeline.hpp"

namespace kc::cuda {

/// Proves a whole launch at once. First inlines the calls, if that stays small, so that their checks are proved too.
passes::Proved prove(const ir::Module& checked);

struct Tunings {
  bool narrow = false;  ///< 32-bit indices and offsets. Needs every extent and every array's bytes below narrow_limit.
  bool packs = false;   ///< Accesses of up to 128 bits.
  bool warps = false;   ///< A warp for each index shares out its inner loop.
  bool bins = false;    ///< Atomic additions go to shared memory first.

  bool operator==(const Tunings&) const = default;
};

/// Leaves room for a grid's overhang, and for the constant part of an offset.
inline constexpr std::int64_t narrow_limit = (std::int64_t{1} << 31) - (1 << 25);

/// What a launch must be like for each tuning.
struct Conditions {
  ir::Module guard;  ///< A pure function of the arguments, addresses included, that gives `packs` and `warps`.

  /// For `bins`, there are some, and each runs forwards from its first element for no more than Tuned::bin_bytes().
  std::vector<std::size_t> bins;
};

Conditions tuning_conditions(const ir::Module& proved, const Options& options);

/// Applies those of `wanted` that suit the body, and says in `options.tuned` what it did.
ir::Module tune(const ir::Module& proved, Tunings wanted, Options& options);

}  // namespace kc::cuda
