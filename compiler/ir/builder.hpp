// Appends code to a function, simplifying as it goes.
#pragma once
#include <functional>

#include "compiler/ir/function.hpp"
#include "compiler/ir/scoped_map.hpp"

namespace kc::ir {

/// Folds constants, reuses values that are already there, drops what cannot be reached, and puts each construct in
/// its simplest form when it is closed. The front end and the passes all write through it, so to copy a function is
/// to simplify it. What it hands back may therefore be any node with the right value.
class Builder {
 public:
  /// Fills a region. `label` is its construct, to exit from. The region must end in a terminator.
  using Body = std::function<void(Node* label)>;

  explicit Builder(Function& function);

  Function& function() const { return function_; }

  /// The location given to new nodes.
  Location location;

  /// False once the open region has its terminator. Until that region is closed, all new code is dropped.
  bool reachable() const;

  Node* constant(Type type, Bits bits) const { return function_.constant(type, bits); }
  Node* i64(std::int64_t value) const { return constant(Type::I64, value); }
  Node* boolean(bool value) const { return constant(Type::I1, value); }
  Node* real(Type type, double value) const { return constant(type, real_bits(type, value)); }
  Node* undefined(Type type) const { return function_.leaf(Op::Undefined, type); }
  Values undefined(const Types& types) const;

  /// An i64 leaf that belongs to an axis, such as a LaunchIndex.
  Node* on_axis(Op op, std::uint64_t axis) const { return function_.leaf(op, Type::I64, axis); }

  /// Any operation but a construct, a call or a terminator. Null if it has no result.
  Node* emit(Op op, Type type, Values operands, std::uint64_t immediate = 0, const std::string& name = {});

  /// How many constructs are open.
  std::size_t depth() const { return scopes_.size() - 1; }

  /// Like emit(), but placed before all but the outermost `depth` of the open constructs. Simplifies nothing.
  Node* emit_outside(std::size_t depth, Op op, Type type, Values operands, std::uint64_t immediate = 0);

  /// An operation whose type is that of its operands.
  Node* binary(Op op, Node* a, Node* b) { return emit(op, a->type, {a, b}); }
  Node* add(Node* a, Node* b) { return binary(Op::Add, a, b); }
  Node* sub(Node* a, Node* b) { return binary(Op::Sub, a, b); }
  Node* mul(Node* a, Node* b) { return binary(Op::Mul, a, b); }
  Node* both(Node* a, Node* b) { return binary(Op::And, a, b); }
  Node* compare(Op op, Node* a, Node* b) { return emit(op, Type::I1, {a, b}); }
  Node* negate(Node* condition) { return binary(Op::Xor, condition, boolean(true)); }
  Node* select(Node* condition, Node* a, Node* b) { return emit(Op::Select, a->type, {condition, a, b}); }

  /// The thread's row-major place in a group of that shape.
  Node* position_in(std::span<const std::int64_t> group);

  /// An integer at another width.
  Node* resize(Node* value, Type type, bool is_signed);

  /// Computes a Pure value of another function here, from its leaves. `copies` remembers what has been computed.
  Node* recompute(const Node* value, NodeMap<Node*>& copies);

  Node* load(Type type, Node* object, Node* offset, int pointer_part = 0) {
    return emit(Op::Load, type, {object, offset}, pointer_part);
  }
  void store(Node* object, Node* offset, Node* value, int pointer_part = 0) {
    emit(Op::Store, Type::Void, {object, offset, value}, pointer_part);
  }

  /// A Call, a CallPointer or a LoadVector.
  Values call(Op op, std::uint64_t callee, Values operands, const Types& results);

  Values block(const Types& results, const Body& body);
  void each_thread(const Body& body);
  Values branch(Node* condition, const Types& results, const Body& then, const Body& otherwise);
  Values loop(const Values& initial, const Types& results, const Body& body);

  /// A branch whose arms end by giving their values.
  Values choose(Node* condition, const Types& results, const std::function<Values(bool taken)>& arm);

  void when(Node* condition, const std::function<void()>& body);
  void exit_unless(Node* condition, Node* construct, const Values& values = {});

  /// Runs `body` for each i64 from 0 up to `count`.
  void repeat(Node* count, const std::function<void(Node* i)>& body);

  void exit(Node* construct, Values values = {}) { terminate(Op::Exit, construct, std::move(values)); }
  void next(Values values) { terminate(Op::Next, nullptr, std::move(values)); }
  void unreachable() { terminate(Op::Unreachable, nullptr, {}); }

  /// Tidies the function's own region, which must have its terminator.
  void finish();
  void return_and_finish(Values results = {});

 private:
  struct Key {
    Op op;
    Type type;
    std::uint64_t immediate;
    std::array<const Node*, 3> operands;
    unsigned memory_state;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  std::optional<Key> key_of(Op op, Type type, const Values& operands, std::uint64_t immediate) const;
  void assume(Node* condition, bool holds);
  Node* known(Node* condition) const;

  Node* append(Op op, Type type, Values operands, std::uint64_t immediate);
  void terminate(Op op, Node* construct, Values values);
  Node* open(Op op, Values operands, const Types& results);
  void fill(Node* construct, std::size_t region, const Body& body);
  Values close(Node* construct);

  Function& function_;
  std::vector<Region*> scopes_;
  ScopedMap<Key, Node*, KeyHash> available_;
  unsigned memory_state_ = 0;  ///< Changes whenever memory may have.
};

}  // namespace kc::ir
