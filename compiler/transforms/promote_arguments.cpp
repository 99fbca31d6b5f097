#include <algorithm>

#include "compiler/analysis/provenance.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

constexpr std::size_t max_parameters = 160;

/// A load at a constant distance from an address that a function is passed: an object, then an offset.
struct Field {
  std::int64_t distance;
  std::uint64_t pointer_part;
  Type type;
  auto operator<=>(const Field&) const = default;
};

struct Promotion {
  std::size_t function, parameter;
  std::set<Field> fields;
};

std::optional<Field> field_read(const Node& node, const Node& body, std::size_t parameter) {
  if (node.op != Op::Load || node.operand(0) != body.parameters[parameter]) return std::nullopt;
  const Node *offset = node.operand(1), *base = body.parameters[parameter + 1];
  if (offset == base) return Field{0, node.immediate, node.type};
  if (!offset->has_constant(Op::Add) || offset->operand(0) != base) return std::nullopt;
  return Field{offset->operand(1)->integer(), node.immediate, node.type};
}

/// The fields that the function reads, if all else that it does with the object is to pass it on to itself.
std::set<Field> fields_read(const Module& module, std::size_t number, std::size_t parameter) {
  const Node& body = module.functions[number].body();
  std::set<Field> fields;
  const bool escapes = contains(body.regions[0], [&](const Node& node) {
    if (const auto field = field_read(node, body, parameter)) {
      fields.insert(*field);
      return false;
    }
    const bool passed_on = node.op == Op::Call && node.immediate == number &&
                           node.operand(parameter) == body.parameters[parameter] &&
                           node.operand(parameter + 1) == body.parameters[parameter + 1];
    return std::ranges::count(node.operands, body.parameters[parameter]) > (passed_on ? 1 : 0);
  });
  return escapes ? std::set<Field>{} : fields;
}

/// Reading early is safe for variables and captures, if no function but the caller can write to them meanwhile.
bool is_stable(const Module& module, const Provenance& provenance, const Node* object) {
  const std::set<Origin> origins = provenance.origins(object);
  const auto is_variable = [](const Origin& origin) { return origin.op == Op::Private || origin.op == Op::Capture; };
  const auto writes_from_afar = [&](const Node& node) {
    return node.kind() == Kind::Write && node.operand(0)->op != Op::Private &&
           std::ranges::any_of(provenance.origins(node.operand(0)),
                               [&](const Origin& o) { return origins.contains(o); });
  };
  return !origins.empty() && std::ranges::all_of(origins, is_variable) && !contains(module, writes_from_afar);
}

std::optional<Promotion> find_promotion(const Module& module) {
  const auto has_pointer = [](const Node& node) {
    return std::ranges::any_of(node.operands, [](const Node* operand) { return operand->op == Op::FunctionRef; });
  };
  if (module.functions.size() == 1 || contains(module, has_pointer)) return std::nullopt;
  const Provenance provenance(module, module.entry());
  for (std::size_t number = 1; number < module.functions.size(); ++number) {
    const Values& parameters = module.functions[number].body().parameters;
    for (std::size_t i = 0; i + 1 < parameters.size(); ++i) {
      if (parameters[i]->type != Type::Ptr || parameters[i + 1]->type != Type::I64) continue;
      std::set<Field> fields = fields_read(module, number, i);
      if (!fields.empty() && parameters.size() + fields.size() <= max_parameters &&
          is_stable(module, provenance, parameters[i]))
        return Promotion{number, i, std::move(fields)};
    }
  }
  return std::nullopt;
}

/// The fields become parameters at the end, with the pointer parts of one pointer side by side like any other address.
class ArgumentPromoter : public Rewriter {
 public:
  ArgumentPromoter(const Function& source, Builder& builder, const Promotion& promotion, bool is_callee)
      : Rewriter(source, builder), promotion_(promotion) {
    if (!is_callee) return;
    for (const Field& field : promotion_.fields)
      received_[field] = builder.function().add_parameter(builder.function().body(), field.type);
  }

 private:
  void rewrite(const Node& node) override {
    Builder& b = builder();
    const std::size_t at = promotion_.parameter;
    if (const auto field = received_.empty() ? std::nullopt : field_read(node, source().body(), at))
      return bind(&node, received_.at(*field));
    if (node.op != Op::Call || node.immediate != promotion_.function) return Rewriter::rewrite(node);
    const bool passed_on = !received_.empty() && node.operand(at) == source().body().parameters[at];
    Values operands = mapped(node.operands);
    for (const Field& field : promotion_.fields) {
      Node* offset = b.add(operands[at + 1], b.i64(field.distance));
      operands.push_back(passed_on ? received_.at(field)
                                   : b.load(field.type, operands[at], offset, static_cast<int>(field.pointer_part)));
    }
    bind(node.results, b.call(Op::Call, node.immediate, operands, types_of(node.results)));
  }

  const Promotion& promotion_;
  std::map<Field, Node*> received_;
};

/// Passes nothing for parameters that a function at most passes on to itself, which frees what they were made from.
bool clear_unused_arguments(Module& module) {
  bool changed = false;
  for (std::size_t number = 1; number < module.functions.size(); ++number) {
    const Node& body = module.functions[number].body();
    for (std::size_t i = 0; i < body.parameters.size(); ++i) {
      const auto is_call = [&](const Node& node) { return node.op == Op::Call && node.immediate == number; };
      const auto uses = [&](const Node& node) {
        return std::ranges::count(node.operands, body.parameters[i]) >
               (is_call(node) && node.operand(i) == body.parameters[i] ? 1 : 0);
      };
      if (contains(body.regions[0], uses)) continue;
      for (Function& caller : module.functions)
        walk(caller.region(), [&](Node& node) {
          if (!is_call(node) || (node.operand(i)->is_constant() && !node.operand(i)->immediate)) return;
          node.operands[i] = caller.constant(body.parameters[i]->type, 0);
          changed = true;
        });
    }
  }
  return changed;
}

}  // namespace

bool promote_arguments(Module& module) {
  const std::optional<Promotion> promotion = find_promotion(module);
  for (std::size_t number = 0; promotion && number < module.functions.size(); ++number)
    rewrite_with<ArgumentPromoter>(module.functions[number], *promotion, number == promotion->function);
  if (!clear_unused_arguments(module) && !promotion) return false;
  for (Function& function : module.functions) simplify(function);
  return true;
}

}  // namespace kc::transforms
