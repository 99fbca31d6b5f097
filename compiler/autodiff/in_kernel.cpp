#include "compiler/autodiff/in_kernel.hpp"

#include "compiler/autodiff/forward.hpp"
#include "compiler/autodiff/prepare.hpp"
#include "compiler/autodiff/reverse.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::autodiff {
namespace {

using namespace ir;
using enum Op;

/// The call that ends first, which has no other inside it.
std::optional<GradientCall> find_innermost_call(const Region& region) {
  GradientCall call{};
  for (auto at = region.begin(); at != region.end(); ++at) {
    const Node& node = **at;
    for (const Region& inner : node.regions)
      if (auto found = find_innermost_call(inner)) return found;
    if (is_mark(node, Marker::Open)) call = {Code(at, at + 1), {}, {}, {}, nullptr};
    if (is_mark(node, Marker::Variable)) call.variables.push_back(&node);
    if (is_mark(node, Marker::Output)) call.outputs.push_back(&node);
    if (is_mark(node, Marker::Derivative)) call.derivatives.push_back(&node);
    if (is_mark(node, Marker::Variable) || is_mark(node, Marker::Output)) call.code = Code(call.code.data(), &*at + 1);
    if (!is_mark(node, Marker::Close)) continue;
    KC_ASSERT(!call.code.empty() && call.derivatives.size() == call.variables.size() * call.outputs.size());
    call.close = &node;
    return call;
  }
  return std::nullopt;
}

/// In a kernel, only private memory has shadows, and only a thread's own work can be run again.
void check_call(const Activity& activity) {
  for (const Node* node : activity.nodes()) {
    if (is_collective(node->op))
      refuse(*node,
             "the function of grad or jacobian belongs to one thread, so it cannot wait for others: combine the "
             "threads' gradients afterwards");
    if (node->accesses_memory() && node->operand(0)->op != Private && activity.is_useful(node) &&
        activity.object(activity.root_of(*node)).gets_derivative)
      refuse(*node,
             "this reads an array to which the function of grad or jacobian writes, so a derivative would be lost: use "
             "a local array");
  }
  activity.check();
}

/// Copies the function, and after the call's own code writes one way back for each output.
class ReverseCall : public Rewriter {
 public:
  ReverseCall(const Function& source, Builder& builder, const GradientCall& call, const Activity& activity)
      : Rewriter(source, builder),
        call_(call),
        activity_(activity),
        slicer_(activity),
        slice_(slicer_.to_reverse(call.code)) {
    for (const auto& [object, read] : slice_.first_reads) {
      if (!activity.object(object).is_written) continue;
      if (object->op != Private)
        refuse(*read,
               "the derivative needs this element again, but the function of grad or jacobian writes to its array: use "
               "a local array");
      changes_memory_ = true;
    }
  }

 private:
  void rewrite(const Node& node) override {
    if (!call_.has_mark(node)) return Rewriter::rewrite(node);
    bind(&node, mapped(node.operand(0)));
    if (&node == call_.code.front()) before_.emplace(save());
    if (&node == call_.code.back()) reverse();
    if (const auto at = std::ranges::find(call_.derivatives, &node); at != call_.derivatives.end())
      bind(&node, derivatives_[at - call_.derivatives.begin()]);
  }

  /// The objects from before the call that it changes, and that the way back reads.
  Checkpoints save() {
    Checkpoints::Contents contents;
    for (const auto& [object, read] : slice_.first_reads)
      if (activity_.object(object).is_written && is_defined_before(object, *call_.code.front()))
        contents.objects.push_back({mapped(object), activity_.object(object).word});
    const Checkpoints saved(builder(), contents, 1);
    saved.save(builder().i64(0));
    return saved;
  }

  void reverse() {
    Builder& b = builder();
    const Checkpoints after = save();
    before_->restore(b.i64(0));
    for (const Node* output : call_.outputs) {
      Reverse back(source(), b, activity_, slicer_);
      walk(Region(call_.code.begin(), call_.code.end()), [&](const Node& node) {
        for (const Node* operand : node.operands)
          if (is_defined_before(operand, *call_.code.front())) back.bind(operand, mapped(operand));
      });
      for (const Node* node : call_.code) {
        if (node->type != Type::Void) back.bind(node, mapped(node));
        back.bind(node->results, mapped(node->results));
      }
      back.add(output, b.real(output->type, 1));
      back.reverse_all(call_.code, !changes_memory_);
      for (const Node* variable : call_.variables) {
        Node* adjoint = back.take(variable);
        derivatives_.push_back(adjoint ? adjoint : b.real(variable->type, 0));
      }
    }
    after.restore(b.i64(0));
  }

  const GradientCall& call_;
  const Activity& activity_;
  Slicer slicer_;
  const Slice& slice_;
  bool changes_memory_ = false;
  std::optional<Checkpoints> before_;
  Values derivatives_;
};

Node* factor_of(Rewriter& r, const Node& scale) {
  Builder& b = r.builder();
  Node* zero = b.real(scale.type, 0);
  return b.select(b.compare(Eq, r.mapped(scale.operand(0)), zero), zero, r.mapped(scale.operand(1)));
}

void strip(Rewriter& r, const Node& node) {
  Builder& b = r.builder();
  if (node.op == Mark || node.op == Like) return r.bind(&node, r.mapped(node.operand(0)));
  if (node.op == Scale) return r.bind(&node, b.mul(r.mapped(node.operand(0)), factor_of(r, node)));
  if (node.op != Add || node.operand(1)->op != Scale) return r.copy_node(node);
  const Node& scale = *node.operand(1);
  r.bind(&node, b.emit(Fma, node.type, {r.mapped(scale.operand(0)), factor_of(r, scale), r.mapped(node.operand(0))}));
}

}  // namespace

bool takes_derivatives(const Module& module) {
  return contains(module, [](const Node& node) { return is_mark(node, Marker::Close); });
}

void differentiate(Module& module, bool disjoint) {
  std::vector<ArrayActivity> arrays;
  for (const ir::Argument& argument : module.arguments)
    arrays.push_back(
        {.floats = FloatBytes(), .group = disjoint || argument.role != Role::Buffer ? arrays.size() : SIZE_MAX});
  while (takes_derivatives(module)) {
    prepare(module);
    Function& entry = module.entry();
    const std::optional<GradientCall> call = find_innermost_call(entry.region());
    if (!call) break;
    const Activity activity(entry, call->code, arrays);
    check_call(activity);
    const auto is_active_rule = [&](const Node* node) { return activity.rule_of(*node) && activity.has_work(*node); };
    if (call->variables.size() <= call->outputs.size() && std::ranges::none_of(activity.nodes(), is_active_rule)) {
      differentiate_forward(entry, *call, activity);
    } else {
      rewrite_with<ReverseCall>(entry, *call, activity);
    }
    entry = copy_of(entry);
    tidy(entry);
    transforms::unroll_loops(entry);
  }
}

bool has_derivative_notes(const Module& module) {
  return contains(module, [](const Node& node) { return node.op == Mark || node.op == Like || node.op == Scale; });
}

void strip_derivatives(Function& function) {
  rewrite_with(function, strip);
  transforms::simplify(function);
}

}  // namespace kc::autodiff
