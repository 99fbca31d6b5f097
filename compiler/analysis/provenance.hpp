// Which objects a ptr value may be, and so whether two accesses of one launch index may touch the same bytes.
#pragma once
#include <set>
#include <unordered_map>

#include "compiler/analysis/constant_range.hpp"
#include "compiler/ir/module.hpp"

namespace kc::analysis {

/// Where an object comes from: a leaf, which is the same in every function, or a node that makes or receives one.
struct Origin {
  ir::Op op;
  std::uint64_t number = 0;
  const ir::Node* node = nullptr;
  auto operator<=>(const Origin&) const = default;
};

/// Follows objects through selects, region values, calls and private memory, without regard to the order of operations.
/// What `root` receives as a parameter is an origin; so is what it loads from there.
class Provenance {
 public:
  /// Without `through_memory`, a pointer that is loaded has no origin, rather than all that were ever stored there.
  Provenance(const ir::Module& module, const ir::Function& root, bool through_memory = true);

  std::set<Origin> origins(const ir::Node* value) const;

 private:
  void flow(const ir::Node* from, std::set<Origin>& to);
  void visit(const ir::Node& node);

  const ir::Module& module_;
  std::vector<const ir::Function*> functions_;
  std::unordered_map<const ir::Node*, std::set<Origin>> origins_;
  std::map<Origin, std::set<const ir::Node*>> stores_;  ///< Of objects, into each origin.
  bool through_memory_, changed_ = true;
};

struct Use {
  bool reads = false, writes = false;
};

/// What the kernel may do to the memory of each argument.
std::vector<Use> argument_uses(const ir::Module& module);

/// An offset, as a value and a constant that is added to it.
struct SplitOffset {
  const ir::Node* base;
  std::int64_t constant;
  bool operator==(const SplitOffset&) const = default;
};

SplitOffset split_sum(const ir::Node* offset);
inline SplitOffset split_offset(const ir::Node& access) { return split_sum(access.operand(1)); }

class Aliasing {
 public:
  /// `disjoint` says that no array which the kernel writes overlaps another.
  Aliasing(const ir::Module& module, bool disjoint) : module_(module), disjoint_(disjoint) {}

  /// At least one of the two writes.
  bool may_overlap(const ir::Node& a, const ir::Node& b) const;

 private:
  const ir::Module& module_;
  bool disjoint_;
  mutable std::optional<Provenance> provenance_;  ///< Made when first needed.
};

/// Whether other indices' writes may become visible there.
inline bool is_fence(const ir::Node& node) {
  return node.kind() == ir::Kind::Effect || (node.kind() == ir::Kind::Write && node.op != ir::Op::Store);
}

}  // namespace kc::analysis
