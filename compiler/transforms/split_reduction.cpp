// The front end lowers a reduction as one function that branches on its phase, so that the lambda, the combining
// function and the identity get their arguments from one closure.
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

class PhaseWriter : public Rewriter {
 public:
  PhaseWriter(const Function& source, Builder& builder, Phase phase) : Rewriter(source, builder), phase_(phase) {}

 private:
  Node* rewrite_leaf(const Node& leaf) override {
    const Values& parameters = builder().function().body().parameters;
    if (leaf.op == Op::Phase) return builder().constant(leaf.type, phase_);
    if (leaf.op != Op::Partial) return Rewriter::rewrite_leaf(leaf);
    return leaf.immediate < parameters.size() ? parameters[leaf.immediate] : builder().undefined(leaf.type);
  }

  void rewrite(const Node& node) override {
    if (node.op == Op::Yield)
      return builder().exit(&builder().function().body(), phase_ == finish_phase ? Values{} : mapped(node.operands));
    if (node.op == Op::Exit && node.owner == &source().body() && phase_ != finish_phase) return builder().unreachable();
    Rewriter::rewrite(node);
  }

  Phase phase_;
};

Function function_for(const Module& module, Phase phase) {
  Types parameters = phase == start_phase ? Types{} : module.accumulator;
  if (phase == combine_phase) parameters.insert(parameters.end(), module.accumulator.begin(), module.accumulator.end());
  constexpr std::array suffixes{"", " combine", " start", " finish"};
  Function function(module.entry().name() + suffixes[phase], parameters,
                    phase == finish_phase ? Types{} : module.accumulator);
  Builder builder(function);
  PhaseWriter(module.entry(), builder, phase).write_function({});
  simplify(function);
  return function;
}

}  // namespace

void split_reduction(Module& module) {
  if (!module.is_reduction()) return;
  Functions functions;
  for (const Phase phase : {step_phase, combine_phase, start_phase, finish_phase})
    functions.push_back(function_for(module, phase));
  std::move(module.functions.begin() + 1, module.functions.end(), std::back_inserter(functions));
  module.functions = std::move(functions);
  walk(module, [](Node& node) { node.immediate += node.op == Op::Call ? phase_count - 1 : 0; });
}

}  // namespace kc::transforms
