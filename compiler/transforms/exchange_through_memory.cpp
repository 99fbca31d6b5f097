#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

class Exchanger : public Rewriter {
 public:
  Exchanger(const Function& source, Builder& builder, const Module& module)
      : Rewriter(source, builder), b_(builder), module_(module) {}

 private:
  void rewrite(const Node& node) override {
    if (node.op == Op::WarpBarrier) return barrier();
    if (node.op == Op::Ballot) return bind(&node, ballot(mapped(node.operand(0))));
    if (node.op == Op::Shuffle || node.op == Op::WarpShuffle) return bind(&node, shuffle(node));
    loops_ += node.op == Op::Loop;
    Rewriter::rewrite(node);
    loops_ -= node.op == Op::Loop;
  }

  void barrier() { b_.emit(Op::Barrier, Type::Void, {}); }

  Node* position() { return b_.position_in(module_.group); }

  Node* first_of_warp() { return b_.both(position(), b_.i64(-warp_size)); }

  /// Each thread offers its value, and then calls `read` with a function that loads the one at a position.
  Node* exchange(Node* value, const std::function<Node*(const std::function<Node*(Node*)>&)>& read) {
    const std::int64_t size = size_of(value->type);
    Node* values = b_.emit(Op::Shared, Type::Ptr, {b_.i64(module_.group_size() * size)}, size);
    b_.store(values, b_.mul(position(), b_.i64(size)), value);
    barrier();
    Node* result = read([&](Node* at) { return b_.load(value->type, values, b_.mul(at, b_.i64(size))); });
    if (loops_ > 0) barrier();  // The next trip stores there again.
    return result;
  }

  Node* shuffle(const Node& node) {
    return exchange(mapped(node.operand(0)), [&](const auto& load) {
      Node* source = mapped(node.operand(1));
      return load(node.op == Op::Shuffle ? source : b_.add(first_of_warp(), source));
    });
  }

  // The first thread of each warp collects the votes, and hands them back.
  Node* ballot(Node* test) {
    Node* lane = b_.resize(b_.both(position(), b_.i64(warp_size - 1)), Type::I32, false);
    Node* collected = exchange(b_.binary(Op::Shl, b_.resize(test, Type::I32, false), lane), [&](const auto& load) {
      Node *zero = b_.constant(Type::I32, 0),
           *end = b_.binary(Op::SMin, b_.add(position(), b_.i64(warp_size)), b_.i64(module_.group_size()));
      return b_.choose(b_.compare(Op::Eq, lane, zero), {Type::I32}, [&](bool is_first) {
        if (!is_first) return Values{zero};
        return b_.loop({position(), zero}, {Type::I32}, [&](Node* loop) {
          Node *at = loop->parameters[0], *votes = loop->parameters[1];
          b_.exit_unless(b_.compare(Op::SLt, at, end), loop, {votes});
          b_.next({b_.add(at, b_.i64(1)), b_.binary(Op::Or, votes, load(at))});
        });
      })[0];
    });
    return exchange(collected, [&](const auto& load) { return load(first_of_warp()); });
  }

  Builder& b_;
  const Module& module_;
  int loops_ = 0;
};

}  // namespace

void exchange_through_memory(Module& module) { rewrite_with<Exchanger>(module.entry(), module); }

}  // namespace kc::transforms
