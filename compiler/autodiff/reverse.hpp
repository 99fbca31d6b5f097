// Reverse mode. Code is reversed by running its slice forward, and then handing each node's adjoint to its operands,
// from the last node to the first. A construct is reversed in the same way when its turn comes.
#pragma once
#include "compiler/autodiff/replay.hpp"

namespace kc::autodiff {

class Reverse : public Replay {
 public:
  Reverse(const ir::Function& source, ir::Builder& builder, const Activity& activity, Slicer& slicer,
          UndoLog* log = nullptr)
      : Replay(source, builder, activity, log), slicer_(slicer), adjoints_(source, nullptr) {}

  /// For a launch: the shadow that an access to an array uses, and the shape of a group.
  std::function<Shadow(const ir::Node& access)> array_shadow;
  std::vector<std::int64_t> group;

  /// Private memory that loops may take for checkpoints, beyond the little that each always has.
  std::int64_t spare_bytes = 0;

  /// Adds to the adjoint of a value, if that is active.
  void add(const ir::Node* value, ir::Node* adjoint);

  /// Gives the adjoint of a value, or null for 0, and forgets it.
  ir::Node* take(const ir::Node* value) { return std::exchange(adjoints_[value], nullptr); }

  /// Objects that the code does not make hold afterwards what they held before. Arrays, which a launch is given copies
  /// of, need not. With `has_run`, the values of the code's own nodes are bound already.
  void reverse_all(Code code, bool has_run = false);

 private:
  struct Sweep {
    Code code;
    const Slice& slice;
    const ir::Node* loop = nullptr;  ///< If the code is a complete trip of it.
    bool is_outermost = false, has_run = false;
  };

  void sweep(const Sweep& whole, std::size_t first = 0);
  std::function<void()> save_before(const Sweep& whole, std::size_t position, bool& is_logged);
  void reverse(const ir::Node& node);
  void reverse_access(const ir::Node& access);
  void reverse_shuffle(const ir::Node& shuffle);
  void reverse_rule(const CustomRule& rule);

  /// The adjoints of `values`, with constants for 0, which are then forgotten; and the inverse.
  ir::Values take_all(const std::vector<const ir::Node*>& values);
  void set_all(const std::vector<const ir::Node*>& values, const ir::Values& adjoints);

  /// A branch whose arms may change the adjoints of `values`.
  void branch(ir::Node* condition, const std::vector<const ir::Node*>& values,
              const std::function<void(bool taken)>& arm);

  // reverse_loops.cpp
  class LoopReversal;
  void reverse_loop(const ir::Node& loop);

  Slicer& slicer_;
  ir::NodeMap<ir::Node*> adjoints_;
  std::map<const ir::Node*, Shadow> shadows_;
  std::map<ir::Type, ir::Node*> exchanges_;  ///< Shared memory through which the adjoints of shuffles go back.
};

}  // namespace kc::autodiff
