#include "compiler/autodiff/forward.hpp"

#include "compiler/autodiff/rules.hpp"

namespace kc::autodiff {
namespace {

using namespace ir;
using enum Op;

class Forward : public Rewriter {
 public:
  Forward(const Function& source, Builder& builder, const GradientCall& call, const Activity& activity)
      : Rewriter(source, builder),
        call_(call),
        activity_(activity),
        directions_(call.variables.size()),
        tangents_(source) {}

 private:
  Node* tangent(const Node* value, std::size_t direction) const {
    Node* known = tangents_[value].empty() ? nullptr : tangents_[value][direction];
    return known ? known : builder().real(derivative_type(value->type), 0);
  }

  /// The values, and then the tangents of those that go to active targets.
  Values with_tangents(const Values& values, const Values& targets) {
    Values all = mapped(values);
    for (std::size_t i = 0; i < values.size(); ++i)
      for (std::size_t d = 0; d < directions_ && activity_.is_active(targets[i]); ++d)
        all.push_back(tangent(values[i], d));
    return all;
  }

  /// The inverse.
  void bind_with_tangents(const Values& targets, const Values& all) {
    auto next = all.begin() + std::ssize(targets);
    bind(targets, Values(all.begin(), next));
    for (const Node* target : targets) {
      if (!activity_.is_active(target)) continue;
      tangents_[target].assign(next, next + static_cast<std::ptrdiff_t>(directions_));
      next += static_cast<std::ptrdiff_t>(directions_);
    }
  }

  void make_shadows(const Node& object) {
    for (std::size_t d = 0; d < directions_; ++d)
      shadows_[&object].push_back(Shadow::make(builder(), activity_, object));
  }

  void rewrite(const Node& node) override {
    Builder& b = builder();
    if (call_.has_mark(node)) return rewrite_mark(node);
    if (node.kind() == Kind::Construct) return rewrite_construct(node);
    if (node.op == Exit) return b.exit(mapped(node.owner), with_tangents(node.operands, node.owner->results));
    if (node.op == Next) return b.next(with_tangents(node.operands, loops_.back()->parameters));
    Rewriter::rewrite(node);
    if (node.op == Private && activity_.has_shadow(&node) && node.id > call_.code.front()->id) make_shadows(node);
    if (!activity_.has_work(node)) return;
    tangents_[&node].assign(directions_, nullptr);
    for (std::size_t d = 0; d < directions_; ++d)
      tangents_[&node][d] = node.accesses_memory() ? access_shadow(node, d) : derive(node, d);
  }

  Node* derive(const Node& node, std::size_t direction) {
    if (node.kind() != Kind::Pure) return tangent(node.operand(0), direction);
    Values values = mapped(node.operands);
    values.push_back(mapped(&node));
    Node* total = nullptr;
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      if (activity_.is_active(node.operand(i)) && follows(node, i))
        total = sum(builder(), total,
                    chain(builder(), node, i, values, tangent(node.operand(i), direction), derivative_type(node.type)));
    return total;
  }

  Node* access_shadow(const Node& access, std::size_t direction) {
    Builder& b = builder();
    const Shadow& shadow = shadows_.at(access.operand(0))[direction];
    Node* offset = mapped(access.operand(1));
    const int size = size_of(access.accessed_type());
    if (access.op == Load || access.op == AtomicLoad) return shadow.load(b, derivative_type(access.type), offset);
    if (access.op == AtomicAdd) {
      shadow.add(b, offset, tangent(access.operand(2), direction));
    } else if (activity_.floats_at(access) == size && size > 1) {
      shadow.store(b, offset, tangent(access.operand(2), direction));
    } else {
      shadow.clear(b, offset, size);
    }
    return nullptr;
  }

  void rewrite_mark(const Node& node) {
    const auto place_in = [&](const std::vector<const Node*>& marks) {
      return static_cast<std::size_t>(std::ranges::find(marks, &node) - marks.begin());
    };
    bind(&node, mapped(node.operand(0)));
    if (is_mark(node, Marker::Open)) {
      for (const auto& [object, unused] : activity_.objects())
        if (object->op == Private && activity_.has_shadow(object) && object->id < node.id) make_shadows(*object);
    } else if (is_mark(node, Marker::Variable)) {
      tangents_[&node].assign(directions_, nullptr);
      tangents_[&node][place_in(call_.variables)] = builder().real(node.type, 1);
    } else if (is_mark(node, Marker::Derivative)) {
      const std::size_t place = place_in(call_.derivatives);
      Node* value = tangent(call_.outputs[place / directions_]->operand(0), place % directions_);
      bind(&node, value->type == node.type ? value : builder().emit(FCast, node.type, {value}));
    }
  }

  void rewrite_construct(const Node& node) {
    Builder& b = builder();
    Types types = types_of(node.results);
    for (const Node* result : node.results)
      types.insert(types.end(), activity_.is_active(result) * directions_, derivative_type(result->type));
    const auto body = [&](std::size_t region) {
      return [this, &node, region](Node* label) {
        bind(&node, label);
        if (node.op == Loop) bind_with_tangents(node.parameters, label->parameters);
        rewrite_region(node.regions[region]);
      };
    };
    if (node.op == Loop) loops_.push_back(&node);
    bind_with_tangents(node.results, node.op == If ? b.branch(mapped(node.operand(0)), types, body(0), body(1))
                                     : node.op == Loop
                                         ? b.loop(with_tangents(node.operands, node.parameters), types, body(0))
                                         : b.block(types, body(0)));
    if (node.op == Loop) loops_.pop_back();
  }

  const GradientCall& call_;
  const Activity& activity_;
  std::size_t directions_;
  NodeMap<Values> tangents_;  ///< Null stands for 0.
  std::vector<const Node*> loops_;
  std::map<const Node*, std::vector<Shadow>> shadows_;
};

}  // namespace

void differentiate_forward(Function& function, const GradientCall& call, const Activity& activity) {
  rewrite_with<Forward>(function, call, activity);
}

}  // namespace kc::autodiff
