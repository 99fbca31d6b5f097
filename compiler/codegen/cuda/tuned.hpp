// What tuning has done to a body, beyond what its IR says. The emitter writes the kernel around the body to match.
#pragma once
#include "compiler/codegen/cuda/launch_shape.hpp"

namespace kc::cuda {

/// Neighbouring elements of an array that a thread loads, or stores, at once.
struct Pack {
  std::size_t argument;
  ir::Type type;
  int fields;  ///< How many values of the type belong to one index.
  bool is_stored;

  std::int64_t bytes() const { return std::int64_t{fields} * ir::size_of(type); }
  bool operator==(const Pack&) const = default;
};

struct Tuned {
  bool narrow = false;  ///< Every launch index fits in 31 bits.
  bool warps = false;   ///< A warp runs each index. ThreadIndex is the lane, and a Shuffle stays within the warp.

  /// The fields of the loaded packs are the entry's last parameters, and those of the stored ones its last results.
  std::vector<Pack> packs = {};
  unsigned pack_width = 1;  ///< In indices.
  std::size_t places = 0;   ///< The function that gives the byte offset of each pack.

  unsigned rows = 1;           ///< The entry runs so many neighbours on the axis before the last.
  std::size_t single_row = 0;  ///< The function that runs one, for those that are left over.
  unsigned whole_row = 0;      ///< Unless 0, the extent of the last axis, all of which the entry runs.

  std::vector<std::size_t> bins =
      {};  ///< Arrays that are only added to, of which each block has a copy in shared memory.

  /// The room for each of those copies.
  std::int64_t bin_bytes() const { return (16 << 10) / static_cast<std::int64_t>(std::bit_ceil(bins.size())); }
};

/// How many neighbours a thread of a reduction takes at a time. It decides the order in which they are combined, so
/// it follows from the kernel alone and not from its tuning.
unsigned reduction_width(const ir::Module& body);

Mapping mapping_of(const ir::Module& body, const Tuned& tuned);

}  // namespace kc::cuda
