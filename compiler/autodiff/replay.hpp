// Writes a slice of code that has already run once.
#pragma once
#include "compiler/autodiff/memory.hpp"
#include "compiler/autodiff/slice.hpp"
#include "compiler/ir/rewriter.hpp"

namespace kc::autodiff {

/// Its checks have passed, so they are left out, as is all that it prints.
class Replay : public ir::Rewriter {
 public:
  Replay(const ir::Function& source, ir::Builder& builder, const Activity& activity, UndoLog* log)
      : Rewriter(source, builder), activity_(activity), log_(log) {}

  ir::Values indices;  ///< What stands for the launch index on each axis, if that is not the launch's own.

  /// Writes the node if it is in the slice. `escape` writes what stands for an exit to beyond it. With `is_logged`, its
  /// writes to arrays and shared objects can be undone.
  void run(const ir::Node& node, const Slice& slice, bool is_logged, const std::function<void()>& escape);

  /// What the slice's part of the code changes in the objects that `is_kept` accepts and that were there before it.
  Checkpoints::Contents changes_in(Code code, const Slice& slice, const std::function<bool(const ir::Node*)>& is_kept);

 protected:
  /// Writes the node as it stands.
  void copy(const ir::Node& node);

  const Activity& activity_;
  UndoLog* log_;

 private:
  void rewrite(const ir::Node& node) override;
  ir::Node* rewrite_leaf(const ir::Node& leaf) override;

  const Slice* slice_ = nullptr;  ///< Null while all is copied.
  const ir::Node* outermost_ = nullptr;
  const std::function<void()>* escape_ = nullptr;
  bool is_logged_ = false;
};

}  // namespace kc::autodiff
