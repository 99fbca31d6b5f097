// How the lanes of each load and store lie in memory.
#pragma once
#include <unordered_map>

#include "compiler/analysis/access_groups.hpp"
#include "compiler/analysis/uniformity.hpp"

namespace kc::schedule {

inline constexpr std::int64_t cache_line = 64;

/// A part of an analysis::AccessGroup that is made as one.
struct Tile {
  analysis::AccessGroup members;
  const ir::Node* leader;  ///< The member at whose place it is made.
  bool is_dense;           ///< One lane's elements end where the next lane's start.
  unsigned part;           ///< How many members a lane moves with one instruction.
};

class Accesses {
 public:
  enum class Pattern : std::uint8_t {
    Broadcast,
    Contiguous,  ///< Either way round.
    Transposed,  ///< Strided, but part of a Tile.
    Strided,
    Gathered,
  };

  /// `lanes` is the fewest that run at once. Without `are_indices`, the lanes share their private objects.
  Accesses(const ir::Module& module, const analysis::Uniformity& uniformity, int lanes, bool disjoint,
           bool are_indices = true, bool prefers_lines = false);

  /// How many neighbouring elements of `size` bytes a lane moves with one instruction, if it has `most` to move.
  int elements_in_part(std::int64_t size, std::int64_t most) const;

  Pattern pattern_of(const ir::Node& access) const;

  /// Null unless the access is Transposed, or is gathered together with its neighbours.
  const Tile* tile_of(const ir::Node& access) const { return ir::find_or(tiles_, &access).get(); }

  /// Whether it is a Strided load whose lanes are so close that they are loaded with all that lies between them.
  bool is_loaded_whole(const ir::Node& access) const;

  /// Whether it gathers from places that follow from the index alone, as in a resampling. Those are often so near
  /// each other that one vector holds them all.
  bool may_be_near(const ir::Node& access) const;

  /// Whether this is a private object whose lanes alternate element by element.
  bool is_interleaved(const ir::Node* object) const { return interleaved_.contains(object); }

  /// For a parameter that stands for such an object, that object. Otherwise `pointer`.
  const ir::Node* object_of(const ir::Node* pointer) const {
    return is_interleaved(pointer) ? interleaved_.at(pointer) : pointer;
  }

 private:
  void cut(const analysis::AccessGroup& group);

  bool follows_index(const ir::Node* value, int& budget) const;
  bool changes_row(const ir::Node* offset) const;  ///< Whether a term of it puts the lanes a long stride apart.

  const analysis::Uniformity& uniformity_;
  int lanes_;
  bool prefers_lines_;
  std::unordered_map<const ir::Node*, const ir::Node*> interleaved_;
  std::unordered_map<const ir::Node*, std::shared_ptr<const Tile>> tiles_;
};

}  // namespace kc::schedule
