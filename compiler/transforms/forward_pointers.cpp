// promote_memory can do nothing with an object that holds a pointer into itself, such as a buffer with inline storage.

#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

bool moves_pointer(const Node& node) {
  return node.is_load_or_store() && (node.accessed_type() == Type::Ptr || node.immediate > 0);
}

/// A store of a number cannot change a pointer.
bool may_change_pointers(const Node& node) {
  return node.op == Op::Call || node.op == Op::CallPointer || (node.op == Op::Store && moves_pointer(node));
}

class PointerForwarder : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  /// An object, a constant offset and a pointer part.
  using Place = std::tuple<const Node*, const Node*, std::uint64_t>;

  void rewrite(const Node& node) override {
    // What one arm of a branch has stored is unknown in the other.
    if (node.kind() == Kind::Terminator) known_.clear();
    if (!node.regions.empty()) {
      walk({const_cast<Node*>(&node)}, [&](const Node& inner) { forget_what_it_changes(inner); });
      const std::map<Place, const Node*> outside = known_;
      Rewriter::rewrite(node);
      known_ = outside;
      return;
    }
    if (const auto found = node.op == Op::Load ? known_.find(place_of(node)) : known_.end();
        found != known_.end() && found->second->type == node.type)
      return bind(&node, mapped(found->second));
    forget_what_it_changes(node);
    if (node.op == Op::Store && is_at_known_place(node)) known_[place_of(node)] = node.operand(2);
    Rewriter::rewrite(node);
  }

  void forget_what_it_changes(const Node& node) {
    if (node.op == Op::Store && node.operand(1)->is_constant()) known_.erase(place_of(node));
    if (may_change_pointers(node) && !is_at_known_place(node)) known_.clear();
  }

  static bool is_at_known_place(const Node& node) {
    return moves_pointer(node) && node.operand(0)->op == Op::Private && node.operand(1)->is_constant();
  }

  static Place place_of(const Node& access) { return {access.operand(0), access.operand(1), access.immediate}; }

  std::map<Place, const Node*> known_;
};

}  // namespace

void forward_pointers(Function& function) {
  const auto points_to_itself = [](const Node& node) {
    return node.op == Op::Store && node.operand(2) == node.operand(0) && node.operand(0)->op == Op::Private;
  };
  if (contains(function.region(), points_to_itself)) rewrite_with<PointerForwarder>(function);
}

}  // namespace kc::transforms
