// Takes accesses out of a body as Tuned::packs. packs.cpp and runs.cpp choose which.
#pragma once
#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/ranges.hpp"
#include "compiler/codegen/cuda/emit.hpp"

namespace kc::cuda {

inline constexpr std::int64_t widest_access = 16;

/// A pack, and where its first element is: `moving + displacement` bytes into the array.
struct Place {
  Pack pack;
  const ir::Node* moving;
  std::int64_t displacement;
  std::int64_t boundary = 1;  ///< What `moving` must be a multiple of, however little alignment asks.
};

class Packing {
 public:
  Packing(ir::Module& module, Options& options, ir::Builder& guard);

  /// The entry's, in order.
  const std::vector<const ir::Node*>& accesses() const { return accesses_; }

  /// Whether it is a plain access to an array, certain to happen, at a place that is known before the entry runs.
  bool can_move(const ir::Node& access) const { return movable_.contains(&access); }

  /// Makes `access` a field of the pack at `place`. Fails if a pack of another form is there.
  bool add(const ir::Node& access, const Place& place, std::int64_t field);

  const std::vector<Place>& places() const { return places_; }

  /// A value of the guard: that `place` is aligned for a pack of `width` elements, at each `width`th index.
  ir::Node* is_aligned(const Place& place, std::int64_t width);

  /// Rewrites the module, and gives what a launch must satisfy. Gives null, and changes nothing, if the packs cannot
  /// be.
  ir::Node* take_out(std::int64_t width);

 private:
  class Unpacker;

  struct Member {
    std::size_t place;
    std::int64_t field;
  };

  ir::Node* is_multiple(const ir::Node* value, std::int64_t of, std::int64_t width);
  ir::Node* find_if_multiple(const ir::Node* value, std::int64_t of, std::int64_t width);
  bool has_holes() const;
  bool may_overlap(const ir::Node& packed, const ir::Node& other) const;
  bool keeps_order() const;

  ir::Module& module_;
  Options& options_;
  ir::Builder& guard_;
  analysis::Provenance provenance_;
  analysis::Invariants invariants_;
  std::vector<const ir::Node*> accesses_;
  std::set<const ir::Node*> movable_;
  std::vector<Place> places_;
  std::map<const ir::Node*, Member> members_;
  std::map<std::tuple<const ir::Node*, std::int64_t, std::int64_t>, ir::Node*> multiples_;
};

}  // namespace kc::cuda
