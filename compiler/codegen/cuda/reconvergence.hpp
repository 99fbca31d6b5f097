// How a group leaves together. A thread whose check fails cannot return, since the others would wait for it at a
// barrier, and cannot go on, since it no longer knows which way they take. It jumps to a reconvergence point: the next
// place that all of them are sure to reach, where they vote.
#pragma once
#include "compiler/codegen/cuda/call_graph.hpp"

namespace kc::cuda {

class Reconvergence {
 public:
  /// With no reconvergence points.
  Reconvergence() = default;

  /// Requires that all the threads of a group reach each barrier and shuffle, or none does.
  Reconvergence(const ir::Function& entry, const CallGraph& graph);

  /// The node before which the group meets if this check or call fails. Null if nobody will wait for the thread.
  const ir::Node* after_failing(const ir::Node& node) const { return ir::find_or(targets_, &node); }

  bool empty() const { return targets_.empty(); }

  /// Whether the node stands in a region that may hold a reconvergence point.
  bool is_beside_one(const ir::Node* node) const { return beside_.contains(node); }

 private:
  void plan(const ir::Node& construct, const CallGraph& graph);
  std::set<const ir::Node*> ways_out_of(const ir::Node& construct) const;

  std::map<const ir::Node*, const ir::Node*> targets_;
  std::map<const ir::Node*, const ir::Node*> after_;  ///< The first point after each open construct.
  std::set<const ir::Node*> beside_;
};

}  // namespace kc::cuda
