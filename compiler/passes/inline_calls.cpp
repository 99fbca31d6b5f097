#include "compiler/ir/rewriter.hpp"
#include "compiler/passes/passes.hpp"

namespace kc::passes {
namespace {

using namespace ir;
using Choice = std::function<bool(const Node&)>;

class Inliner : public Rewriter {
 public:
  Inliner(const Function& source, Builder& builder, const Module& module, const Choice& chosen)
      : Rewriter(source, builder), module_(module), chosen_(chosen) {}

 private:
  void rewrite(const Node& node) override {
    if (node.op != Op::Call || !chosen_(node)) return Rewriter::rewrite(node);
    bind(node.results, Rewriter(module_.functions[node.immediate], builder()).write_inline(mapped(node.operands)));
  }

  const Module& module_;
  const Choice& chosen_;
};

}  // namespace

bool inline_calls(Function& caller, const Module& module, const Choice& chosen) {
  if (!contains(caller.region(), [&](const Node& node) { return node.op == Op::Call && chosen(node); })) return false;
  rewrite_with<Inliner>(caller, module, chosen);
  return true;
}

}  // namespace kc::passes
