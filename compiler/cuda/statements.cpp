#include "compiler/cuda/statements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kc::cuda {
namespace {

using namespace ir;

using Lines = std::vector<std::string>;

void append(Lines& to, const Lines& lines, std::string_view indent = "") {
  for (const std::string& line : lines) to.push_back(std::string(indent) + line);
}

class StatementWriter {
 public:
  StatementWriter(const KernelScope& kernel, std::size_t index, ValueWriter& values)
      : kernel_(kernel),
        body_(kernel.module.functions[index].body()),
        values_(values),
        plan_(values.plan()),
        returns_success_(index != 0 && kernel.needs[index].can_fault) {}

  Lines write() {
    // All private memory is declared first, since its address may leave the region that makes it.
    Lines out;
    walk(body_.regions[0], [&](const Node& node) {
      if (node.op != Op::Private) return;
      const Type type = kernel_.memory.element_type(&node);
      const std::int64_t count = (node.operand(0)->integer() - 1) / std::max(size_of(type), 1) + 1;
      out.push_back(fmt::format("alignas({}) {} {}[{}];", max_alignment, type_text(type), values_.declare({&node}),
                                std::max<std::int64_t>(count, 1)));
    });
    append(out, write_nodes(body_.regions[0], &body_));
    return out;
  }

 private:
  /// What `break` leaves, and for a loop, the block that `continue` leaves.
  struct Jumps {
    const Node *broken = nullptr, *continued = nullptr;
  };

  bool writes_text(const Node* node) const {
    if (node->kind() == Kind::Pure || node->op == Op::Load) return !plan_.variables(*node).empty();
    return node->op != Op::AssumeIndex && node->op != Op::Private;
  }

  /// A comment with the node's place, if that is not the last one given.
  std::string place(const Node& node) {
    if (!node.location) return "";
    const Location& launch = kernel_.module.location;
    const bool same_file = launch && launch->file == node.location->file;
    std::string text =
        fmt::format("  // {}{}", same_file ? "line " : comment_text(node.location->file) + ":", node.location->line);
    return std::exchange(last_place_, text) == text ? "" : text;
  }

  /// Falling off the end of these nodes leaves `ended`.
  Lines write_nodes(std::span<Node* const> nodes, const Node* ended) {
    Lines out;
    for (const Node* node : nodes)
      if (writes_text(node)) write_node(*node, ended, out);
    return out;
  }

  void write_node(const Node& node, const Node* ended, Lines& out) {
    if (node.kind() == Kind::Pure || node.op == Op::Load) {
      for (const Value value : plan_.variables(node)) define(value, out);
    } else if (node.op == Op::Store) {
      out.push_back(values_.computation({&node}).text + ";" + place(node));
    } else if (node.kind() == Kind::Write) {
      define({&node}, out);
    } else if (node.kind() == Kind::Check) {
      write_check(node, out);
    } else if (node.op == Op::Call) {
      write_call(node, out);
    } else if (node.kind() == Kind::Construct) {
      declare_results(node, out);
      node.op == Op::If ? write_if(node, out) : node.op == Op::Loop ? write_loop(node, out) : write_block(node, out);
      write_label(node, out);
    } else if (node.op == Op::Exit) {
      write_exit(node, ended, out);
    } else if (node.op != Op::Unreachable) {
      KC_UNREACHABLE(fmt::format("CUDA source cannot hold {}", info(node.op).text));
    }
  }

  void define(Value value, Lines& out) {
    const Type type = value.node->type;
    const std::string text = values_.computation(value).text;
    const std::string declared = type == Type::Ptr ? "char* const" : fmt::format("const {}", type_text(type));
    out.push_back(fmt::format("{} {} = {};{}", declared, values_.declare(value), text, place(*value.node)));
  }

  void declare_results(const Node& node, Lines& out) {
    for (const Node* result : node.results)
      if (plan_.resolve({result}).node == result)
        out.push_back(fmt::format("{} {};", type_text(result->type), values_.declare({result})));
  }

  void write_check(const Node& node, Lines& out) {
    const std::vector<Expression> operands = values_.operands(node);
    const bool is_require = node.op == Op::Require;
    const Expression failed =
        is_require ? prefix("!", operands[0]) : infix(operands[0], ">=", Binding::Comparison, operands[1]);
    std::string report =
        fmt::format("{}({}, {}", kernel_.prelude.use("kc_fail"), kernel_.thread, kernel_.sites.at(&node));
    for (std::size_t i = is_require ? 1 : 0; i < operands.size(); ++i) report += ", " + operands[i].assigned();
    out.push_back(
        fmt::format("if ({}) return {}){};{}", failed.text, report, returns_success_ ? ", false" : "", place(node)));
  }

  void write_call(const Node& node, Lines& out) {
    const Needs& needs = kernel_.needs[node.immediate];
    std::vector<Expression> arguments = values_.operands(node);
    declare_results(node, out);
    for (const Node* result : node.results) arguments.push_back(values_.use({result}));
    for (const std::size_t argument : needs.arguments) arguments.push_back({kernel_.arguments[argument]});
    if (needs.thread) arguments.push_back({kernel_.thread});
    const std::string text = call(kernel_.functions[node.immediate], arguments).text;
    const char* failure = returns_success_ ? "return false" : "return";
    out.push_back((needs.can_fault ? fmt::format("if (!{}) {}", text, failure) : text) + ";" + place(node));
  }

  Lines result_assignments(const Node& exit) const {
    Lines out;
    const std::vector<Value> operands = plan_.operands({&exit});
    for (std::size_t i = 0; i < operands.size(); ++i)
      if (const Value result{exit.owner->results[i]}; plan_.resolve(result) == result)
        out.push_back(fmt::format("{} = {};", values_.use(result).text, values_.use(operands[i]).assigned()));
    return out;
  }

  void write_exit(const Node& exit, const Node* ended, Lines& out) {
    append(out, result_assignments(exit));
    const Node* target = exit.owner;
    if (target == &body_ && returns_success_) return out.push_back("return true;");
    if (target == ended) return;
    if (target == &body_) return out.push_back("return;");
    if (target == jumps_.broken) return out.push_back("break;");
    if (target == jumps_.continued) return out.push_back("continue;");
    out.push_back(fmt::format("goto done{};", labels_.emplace(target, labels_.size() + 1).first->second));
  }

  void write_label(const Node& construct, Lines& out) const {
    if (labels_.contains(&construct)) out.push_back(fmt::format("done{}:;", labels_.at(&construct)));
  }

  void write_if(const Node& node, Lines& out) {
    Expression condition = values_.operands(node)[0];
    const std::string comment = place(node);
    Lines first = write_nodes(node.regions[0], &node), second = write_nodes(node.regions[1], &node);
    if (first.empty()) {
      condition = prefix("!", condition);
      first.swap(second);
    }
    if (second.empty() && first.size() == 1 &&
        (first[0] == "break;" || first[0] == "continue;" || first[0] == "return;"))
      return out.push_back(fmt::format("if ({}) {}{}", condition.text, first[0], comment));
    out.push_back(fmt::format("if ({}) {{{}", condition.text, comment));
    append(out, first, "  ");
    if (!second.empty()) out.emplace_back("} else {");
    append(out, second, "  ");
    out.emplace_back("}");
  }

  void write_block(const Node& node, Lines& out) {
    // `do { } while (false)` lends the block `break`, unless the loop around it needs that.
    const Jumps outer = jumps_;
    const bool breaks = !contains(node.regions[0], [&](const Node& inner) {
      return inner.op == Op::Exit && (inner.owner == outer.broken || inner.owner == outer.continued);
    });
    if (breaks) jumps_ = {&node};
    out.emplace_back(breaks ? "do {" : "{");
    append(out, write_nodes(node.regions[0], &node), "  ");
    out.emplace_back(breaks ? "} while (false);" : "}");
    jumps_ = outer;
  }

  /// If `first`, which begins a loop's body, does nothing but leave the loop, the condition for going on.
  std::optional<Expression> loop_condition(const Node& loop, const Node& first) const {
    const auto arm = leaving_arm(first);
    if (!arm) return std::nullopt;
    const Node& exit = *first.regions[*arm][0];
    if (exit.op != Op::Exit || exit.owner != &loop || !result_assignments(exit).empty()) return std::nullopt;
    const Expression condition = values_.operands(first)[0];
    return *arm == 1 ? condition : prefix("!", condition);
  }

  /// The parameter, if any, that a `for` can declare and advance: it adds something that the loop does not change.
  const Node* counter_of(const Node& loop) const {
    const Node* next = next_of(loop);
    for (std::size_t i = 0; next && i < loop.parameters.size(); ++i) {
      const Node *parameter = loop.parameters[i], *sum = next->operand(i);
      if (is_integer(sum->type) && sum->op == Op::Add && sum->operand(0) == parameter && plan_.is_folded({sum}) &&
          sum->operand(1)->kind() == Kind::Leaf && !plan_.outlives_loop(parameter))
        return parameter;
    }
    return nullptr;
  }

  /// Gives all the parameters but `counter` their next values, as if at once.
  Lines advance(const Node& loop, const Node* counter) {
    const Node* next = next_of(loop);
    if (!next) return {};
    Lines out, delayed;
    const std::vector<Value> operands = plan_.operands({next});
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Node* parameter = loop.parameters[i];
      if (parameter == counter || operands[i].node == parameter) continue;
      const std::string name = values_.use({parameter}).text, value = values_.use(operands[i]).assigned();
      const auto later = std::span(operands).subspan(i + 1);
      if (std::ranges::any_of(later, [&](Value operand) { return plan_.mentions(operand, parameter); })) {
        const std::string held = values_.take_name("next_" + name);
        out.push_back(fmt::format("{} {} = {};", type_text(parameter->type), held, value));
        delayed.push_back(fmt::format("{} = {};", name, held));
      } else {
        out.push_back(fmt::format("{} = {};{}", name, value, place(*operands[i].node)));
      }
    }
    append(out, delayed);
    return out;
  }

  void write_loop(const Node& loop, Lines& out) {
    const Node *counter = counter_of(loop), *next = next_of(loop);
    const std::vector<Expression> starts = values_.operands(loop);
    std::string start, step;
    bool only_counter_moves = next != nullptr;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const Node* parameter = loop.parameters[i];
      const std::string& name = values_.declare({parameter});
      const std::string declaration = fmt::format("{} {} = {}", type_text(parameter->type), name, starts[i].assigned());
      if (parameter == counter) {
        start = declaration;
        step = next->operand(i)->operand(1)->is(1) && parameter->type != Type::I1
                   ? "++" + name
                   : fmt::format("{} = {}", name, values_.use({next->operand(i)}).text);
      } else {
        out.push_back(declaration + ";");
        only_counter_moves = only_counter_moves && next->operand(i) == parameter;
      }
    }

    Region nodes;
    std::ranges::copy_if(loop.regions[0], std::back_inserter(nodes),
                         [&](const Node* node) { return node != next && writes_text(node); });
    const auto condition = nodes.empty() ? std::nullopt : loop_condition(loop, *nodes[0]);
    const std::string head = counter ? fmt::format("for ({}; {}; {})", start, condition ? condition->text : "", step)
                                     : fmt::format("while ({})", condition ? condition->text : "true");
    out.push_back(head + " {" + place(condition ? *nodes[0] : loop));
    if (condition) nodes.erase(nodes.begin());

    const bool ends_in_block = !nodes.empty() && nodes.back()->op == Op::Block && nodes.back()->results.empty();
    const Jumps outer = std::exchange(jumps_, {&loop, only_counter_moves && ends_in_block ? nodes.back() : nullptr});
    if (jumps_.continued) nodes.pop_back();
    append(out, write_nodes(nodes, nullptr), "  ");
    if (jumps_.continued) append(out, write_continued(*jumps_.continued), "  ");
    append(out, advance(loop, counter), "  ");
    out.emplace_back("}");
    jumps_ = outer;
  }

  /// A block that ends a loop's body needs braces only if a goto leaves it, since that may not pass a declaration.
  Lines write_continued(const Node& block) {
    Lines inner = write_nodes(block.regions[0], &block);
    if (!labels_.contains(&block)) return inner;
    Lines out{"{"};
    append(out, inner, "  ");
    out.emplace_back("}");
    write_label(block, out);
    return out;
  }

  const KernelScope& kernel_;
  const Node& body_;
  ValueWriter& values_;
  const Plan& plan_;
  bool returns_success_;
  Jumps jumps_;
  std::map<const Node*, std::size_t> labels_;
  std::string last_place_;
};

}  // namespace

std::string write_statements(const KernelScope& kernel, std::size_t index, ValueWriter& values) {
  std::string text;
  for (const std::string& line : StatementWriter(kernel, index, values).write()) text += "  " + line + "\n";
  return text;
}

}  // namespace kc::cuda
