#include "compiler/autodiff/rules.hpp"

#include <cmath>
#include <numbers>

namespace kc::autodiff {

using namespace ir;

/// The language of the tables.
namespace terms {
namespace {

using namespace std::numbers;

/// A value of the IR, or a literal that takes the type of the rule.
struct Term {
  Term(double literal) : number(literal) {}  // NOLINT(*-explicit-*)
  Term(Builder& builder, Type real, Node* value) : b(&builder), type(real), node(value) {}

  Node* in(Builder& builder, Type real) const { return node ? node : builder.real(real, number); }

  Builder* b = nullptr;
  Type type = Type::Void;
  Node* node = nullptr;
  double number = 0;
};

/// At least one operand is not a literal.
Term emit(Op op, std::initializer_list<Term> operands, std::uint64_t immediate = 0) {
  const Term& model = *std::ranges::find_if(operands, [](const Term& term) { return term.b; });
  Values values;
  for (const Term& term : operands) values.push_back(term.in(*model.b, model.type));
  const Type type = info(op).signature[0] == 'b' ? Type::I1 : model.type;
  return {*model.b, model.type, model.b->emit(op, type, values, immediate)};
}

Term operator+(Term x, Term y) { return emit(Op::Add, {x, y}); }
Term operator-(Term x, Term y) { return emit(Op::Sub, {x, y}); }
Term operator*(Term x, Term y) { return emit(Op::Mul, {x, y}); }
Term operator/(Term x, Term y) { return emit(Op::Div, {x, y}); }
Term operator<(Term x, Term y) { return emit(Op::Lt, {x, y}); }
Term operator==(Term x, Term y) { return emit(Op::Eq, {x, y}); }
Term operator-(Term x) { return emit(Op::Neg, {x}); }
Term where(Term test, Term x, Term y) { return emit(Op::Select, {test, x, y}); }
Term sqrt(Term x) { return emit(Op::Sqrt, {x}); }
Term rint(Term x) { return emit(Op::Rint, {x}); }
Term copysign(Term x, Term y) { return emit(Op::CopySign, {x, y}); }
Term scale(Term x, Term y) { return emit(Op::Scale, {x, y}); }

#define KC_MATH(name, ...)                                                 \
  [[maybe_unused]] Term name(Term x, auto... more) {                       \
    return emit(Op::Math, {x, Term(more)...}, *find_math_function(#name)); \
  }
#include "compiler/ir/math_functions.def"

/// Reflects a small argument, moves it up by the recurrence, and sums the asymptotic series there.
Term digamma(Term a) {
  constexpr int steps = 12;
  const Term is_reflected = a < 0.5, x = where(is_reflected, 1 - a, a), far = x + steps, square = 1 / (far * far);
  Term series = 0;
  for (const double coefficient : {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
    series = (series.b ? series + coefficient : coefficient) * square;
  Term total = log(far) - 0.5 / far - series;
  for (int k = steps; k-- > 0;) total = total - 1 / (x + k);
  return total - where(is_reflected, pi / tan(pi * (a - rint(a))), 0);
}

std::vector<Term> partials_of(const Node& node, Term a, Term b, Term r) {
  if (node.op == Op::Math) {
    std::uint64_t number = 0;
#define KC_MATH(name, arity, form, ...) \
  if (node.immediate == number++) return std::initializer_list<Term>{__VA_ARGS__};
#include "compiler/ir/math_functions.def"
  }
  switch (node.op) {
#define KC_OP(name, text, kind, signature, immediate, ...) \
  case Op::name: return std::initializer_list<Term>{__VA_ARGS__};
#include "compiler/ir/opcodes.def"
  }
  return {};
}

}  // namespace
}  // namespace terms

namespace {

/// `values` are as for chain().
Values partials_of(Builder& b, const Node& node, const Values& values) {
  const Type type = derivative_type(node.type);
  const auto term = [&](std::size_t i) { return terms::Term(b, type, values[std::min(i, values.size() - 1)]); };
  Values partials;
  for (const terms::Term& partial : terms::partials_of(node, term(0), term(1), term(3)))
    partials.push_back(partial.in(b, type));
  return partials;
}

bool is_number(const Node* value, double number) {
  return value->is_constant() && as_real(value->type, value->immediate) == number;
}

/// For each operand, nothing if its partial derivative is 0. Otherwise, which of the operands and the result it needs.
using Needs = std::vector<std::optional<std::vector<std::size_t>>>;

const Needs& needs_of(const Node& node) {
  thread_local std::map<std::pair<Op, std::uint64_t>, Needs> known;
  const auto [entry, is_new] = known.try_emplace({node.op, node.op == Op::Math ? node.immediate : 0});
  if (!is_new) return entry->second;
  Types types = types_of(node.operands);
  types.push_back(node.type);
  Function scratch("", types, {});
  Builder b(scratch);
  const Values& values = scratch.body().parameters;
  for (Node* partial : partials_of(b, node, values)) {
    if (is_number(partial, 0)) {
      entry->second.emplace_back();
      continue;
    }
    Values used{partial};
    for (std::size_t i = 0; i < used.size(); ++i)
      for (Node* operand : used[i]->operands)
        if (!std::ranges::count(used, operand)) used.push_back(operand);
    std::vector<std::size_t>& places = entry->second.emplace_back().emplace();
    for (std::size_t i = 0; i < values.size(); ++i)
      if (std::ranges::count(used, values[i])) places.push_back(i);
  }
  return entry->second;
}

Node* times(Builder& b, Node* derivative, Node* factor) {
  if (is_number(factor, 0) || is_number(derivative, 1)) return factor;
  if (is_number(factor, 1) || is_number(derivative, 0)) return derivative;
  if (is_number(factor, -1)) return b.emit(Op::Neg, derivative->type, {derivative});
  if (factor->op == Op::Select && factor->operand(1)->is_constant())
    return b.select(factor->operand(0), times(b, derivative, factor->operand(1)),
                    times(b, derivative, factor->operand(2)));
  const bool is_finite = factor->is_constant() && std::isfinite(as_real(factor->type, factor->immediate));
  return b.binary(is_finite || derivative->is_constant() ? Op::Mul : Op::Scale, derivative, factor);
}

Node* converted(Builder& b, Node* value, Type type) {
  return value->type == type ? value : b.emit(Op::FCast, type, {value});
}

}  // namespace

bool has_rule(const Node& node) {
  const bool is_arithmetic = node.op == Op::Add || node.op == Op::Sub || node.op == Op::Mul;
  return !(is_arithmetic && !is_float(node.type)) && !needs_of(node).empty();
}

bool follows(const Node& node, std::size_t operand) {
  return node.type != Type::I1 && node.type != Type::Ptr && (!has_rule(node) || needs_of(node)[operand]);
}

std::vector<const Node*> values_in_rule(const Node& node, std::size_t operand) {
  std::vector<const Node*> values;
  for (const std::size_t place : *needs_of(node)[operand])
    values.push_back(place < node.operands.size() ? node.operand(place) : &node);
  return values;
}

Node* chain(Builder& b, const Node& node, std::size_t operand, const Values& values, Node* derivative, Type type) {
  Node* partial = partials_of(b, node, values)[operand];
  derivative = converted(b, derivative, partial->type);
  if (node.op == Op::Scale && operand == 1) std::swap(partial, derivative);  // Its zero must stay the stronger one.
  return converted(b, times(b, derivative, partial), type);
}

Node* sum(Builder& b, Node* first, Node* second) {
  if (first && is_number(first, 0)) first = nullptr;
  if (!second || is_number(second, 0)) return first;
  return first ? b.add(first, second) : second;
}

}  // namespace kc::autodiff
