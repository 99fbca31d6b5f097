// How a group or a warp leaves together. A thread whose check fails cannot return, since the others would wait for it
// at a barrier, and cannot go on, since it no longer knows which way they take. It jumps to a reconvergence point: the
// next place that all of them are sure to reach, where they vote.
#pragma once
#include <functional>
#include <set>

#include "compiler/ir/function.hpp"

namespace kc::cuda {

class Reconvergence {
 public:
  using Meets = std::function<bool(const ir::Node&)>;

  /// With no reconvergence points.
  Reconvergence() = default;

  /// For threads that all reach each operation that `meets`, or none of them.
  Reconvergence(const ir::Function& function, const Meets& meets);

  /// The node before which they next meet, which may be this one. Null if nobody will wait for the thread.
  const ir::Node* next_from(const ir::Node& node) const { return ir::find_or(targets_, &node); }

  /// The same for a thread that fails inside the node. A callee has seen to its own meetings by then.
  const ir::Node* next_after(const ir::Node& node) const {
    return after_calls_.contains(&node) ? after_calls_.at(&node) : next_from(node);
  }

  /// Whether the node stands in a region that may hold a reconvergence point.
  bool is_beside_one(const ir::Node* node) const { return beside_.contains(node); }

 private:
  void plan(const ir::Node& construct, const Meets& meets);
  std::set<const ir::Node*> ways_out_of(const ir::Node& construct) const;

  std::map<const ir::Node*, const ir::Node*> targets_, after_calls_;
  std::map<const ir::Node*, const ir::Node*> after_;  ///< The first point after each open construct.
  std::set<const ir::Node*> beside_;
};

}  // namespace kc::cuda
