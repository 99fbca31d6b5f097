#include "compiler/codegen/cuda/statements.hpp"

#include <fmt/format.h>

#include <utility>

#include "compiler/codegen/cuda/operations.hpp"

namespace kc::cuda {

using namespace ir;

StatementWriter::StatementWriter(const KernelScope& kernel, std::size_t index, ValueWriter& values)
    : kernel_(kernel),
      body_(kernel.module.functions[index].body()),
      values_(values),
      placement_(values.placement()),
      reporter_(kernel.thread),
      returns_success_(!kernel.is_in_kernel(index) && kernel.graph.needs[index].can_fault) {
  const std::vector<Needs>& needs = kernel.graph.needs;
  if (kernel.module.group.empty() || (index > 0 && !needs[index].meets_warp)) return;
  group_meetings_ = Reconvergence(kernel.module.functions[index], [&](const Node& node) {
    return node.op == Op::Call ? needs[node.immediate].meets_group : needs_group(node.op);
  });
  warp_meetings_ = Reconvergence(kernel.module.functions[index], [&](const Node& node) {
    return node.op == Op::Call ? needs[node.immediate].meets_warp : is_collective(node.op);
  });
}

void StatementWriter::append(Lines& to, const Lines& lines, std::string_view indent) {
  for (const std::string& line : lines) to.push_back(std::string(indent) + line);
}

std::string StatementWriter::write() {
  // All private memory is declared first, since its address may leave the region that makes it.
  Lines out;
  declare_shared(out);
  walk(body_.regions[0], [&](const Node& node) {
    if (node.op == Op::Private) out.push_back(array_declaration(node));
  });
  if (contains(body_.regions[0],
               [&](const Node& node) { return kernel_.graph.can_fault(node) && warp_meetings_.next_after(node); }))
    out.push_back(fmt::format("bool {} = false;", failed_ = values_.take_name("failed")));
  if (contains(body_.regions[0], [](const Node& node) { return node.op == Op::AtIndex; })) {
    reporter_ = values_.take_name("reporter");
    out.push_back(fmt::format("kc_thread {} = {};", reporter_, kernel_.thread));
  }
  append(out, write_nodes(body_.regions[0], &body_));
  std::string text;
  for (const std::string& line : out) text += "  " + line + "\n";
  return text;
}

bool StatementWriter::writes_text(const Node* node) const {
  if (node->kind() == Kind::Pure || node->op == Op::Load) return !placement_.variables(*node).empty();
  return node->op != Op::AssumeIndex && node->kind() != Kind::Object;
}

/// A comment with the node's place, if that is not the last one given.
std::string StatementWriter::place(const Node& node) {
  if (kernel_.options.line_info) return line_mark(node.location);
  if (!node.location) return "";
  const Location& launch = kernel_.module.location;
  const bool same_file = launch && launch->file == node.location->file;
  std::string text =
      fmt::format("  // {}{}", same_file ? "line " : comment_text(node.location->file) + ":", node.location->line);
  return std::exchange(last_place_, text) == text ? "" : text;
}

/// Falling off the end of these nodes leaves `ended`.
StatementWriter::Lines StatementWriter::write_nodes(std::span<Node* const> nodes, const Node* ended) {
  Lines out;
  for (const Node* node : nodes)
    if (writes_text(node)) write_node(*node, ended, out);
  return out;
}

void StatementWriter::write_node(const Node& node, const Node* ended, Lines& out) {
  const bool has_reconverged = write_reconvergence(node, out);
  if (node.kind() == Kind::Pure || node.op == Op::Load) {
    for (const ScaledValue value : placement_.variables(node)) define(value, out);
  } else if (node.op == Op::Store) {
    out.push_back(values_.computation({&node}).text + ";" + place(node));
  } else if (node.kind() == Kind::Write) {
    write_atomic(node, out);
  } else if (node.kind() == Kind::Check) {
    write_check(node, out);
  } else if (node.op == Op::Call) {
    write_call(node, out);
  } else if (is_vector_access(node.op)) {
    write_vector_access(node, out);
  } else if (node.op == Op::AtIndex) {
    out.push_back(fmt::format("{}.index[{}] = {};", reporter_, kernel_.module.threads.coarsening.axis,
                              values_.operands(node)[0].assigned()));
  } else if (node.op == Op::Barrier) {
    if (!has_reconverged) out.push_back("__syncthreads();" + place(node));
  } else if (node.op == Op::Shuffle || node.op == Op::WarpShuffle) {
    write_shuffle(node, out);
  } else if (needs_warp(node.op)) {
    write_warp_operation(node, out);
  } else if (node.op == Op::Fence) {
    out.push_back("__threadfence();" + place(node));
  } else if (node.op == Op::Print) {
    out.push_back(printf_call(node, values_.operands(node)).text + ";" + place(node));
  } else if (node.kind() == Kind::Construct) {
    declare_results(node, out);
    if (node.op == Op::If) write_if(node, out);
    if (node.op == Op::Loop) write_loop(node, out);
    if (node.op == Op::Block) write_block(node, out);
    write_label(node, out);
  } else if (node.op == Op::Exit) {
    write_exit(node, ended, out);
  } else if (node.op != Op::Unreachable) {
    KC_UNREACHABLE(fmt::format("CUDA source cannot hold {}", info(node.op).text));
  }
}

std::string StatementWriter::definition(const Node& at, Type type, const std::string& name, const std::string& value,
                                        bool is_const) const {
  // A goto may pass a declaration, but not an initialiser.
  if (!awaited_.empty() && warp_meetings_.is_beside_one(&at))
    return fmt::format("{0} {1}; {1} = {2};", type_text(type), name, value);
  if (is_const && type == Type::Ptr) return fmt::format("char* const {} = {};", name, value);
  return fmt::format("{}{} {} = {};", is_const ? "const " : "", type_text(type), name, value);
}

void StatementWriter::define(ScaledValue value, Lines& out) {
  const Node& node = *value.node;
  const std::string text = values_.computation(value).text;
  out.push_back(definition(node, node.type, values_.declare(value), text, true) + place(node));
}

void StatementWriter::declare_results(const Node& node, Lines& out) {
  for (const Node* result : node.results)
    if (placement_.resolve({result}).node == result)
      out.push_back(fmt::format("{} {};", type_text(result->type), values_.declare({result})));
}

void StatementWriter::write_vector_access(const Node& node, Lines& out) {
  const std::vector<Expression> operands = values_.operands(node);
  const std::string address = infix(operands[0], "+", Binding::Sum, operands[1]).text;
  const std::string type = fmt::format("{}<{}, {}>", kernel_.prelude.use("kc_vector"), type_text(node.accessed_type()),
                                       node.vector_length());
  if (node.op == Op::StoreVector) {
    std::string elements;
    for (const Expression& element : std::span(operands).subspan(2))
      elements += (elements.empty() ? "" : ", ") + element.text;
    return out.push_back(fmt::format("*({}*)({}) = {{{{{}}}}};{}", type, address, elements, place(node)));
  }
  const std::string vector = values_.take_name("loaded");
  out.push_back(fmt::format("const auto {} = *(const {}*)({});{}", vector, type, address, place(node)));
  for (const Node* element : node.results)
    values_.alias({element}, fmt::format("{}.at[{}]", vector, index_in_owner(*element)));
}

void StatementWriter::write_atomic(const Node& node, Lines& out) {
  if (!kernel_.graph.waits()) return define({&node}, out);
  const bool is_shared = node.operand(0)->op == Op::Shared;  // Only the block can then be waiting.
  const auto fence = [&] { return is_shared ? "__threadfence_block();" : kernel_.prelude.use("kc_fence") + "();"; };
  const bool orders = kernel_.graph.atomics_order;
  if (orders && node.op != Op::AtomicLoad) out.push_back(fence());
  define({&node}, out);
  if (orders && kernel_.graph.polls.contains(&node)) out.push_back(fence());
  if (kernel_.graph.can_fault(node))
    out.push_back(fmt::format("if ({}({})) {}", kernel_.prelude.use("kc_has_failed"), kernel_.thread, leave(node)));
}

/// The statement that ends the thread after a fault that is already recorded.
std::string StatementWriter::leave(const Node& node) {
  if (const std::string jump = go_to_reconvergence(node); !jump.empty()) return fmt::format("{{ {} }}", jump);
  return returns_success_ ? "return false;" : "return;";
}

void StatementWriter::write_check(const Node& node, Lines& out) {
  const std::vector<Expression> operands = values_.operands(node);
  const bool is_require = node.op == Op::Require;
  const Expression failed =
      is_require ? prefix("!", operands[0]) : infix(operands[0], ">=", Binding::Comparison, operands[1]);
  std::string report = fmt::format("{}({}, {}", kernel_.prelude.use("kc_fail"), reporter_, kernel_.sites.at(&node));
  for (std::size_t i = is_require ? 1 : 0; i < operands.size(); ++i) report += ", " + operands[i].assigned();
  if (const std::string jump = go_to_reconvergence(node); !jump.empty())
    return out.push_back(fmt::format("if ({}) {{ {}); {} }}{}", failed.text, report, jump, place(node)));
  out.push_back(
      fmt::format("if ({}) return {}){};{}", failed.text, report, returns_success_ ? ", false" : "", place(node)));
}

void StatementWriter::write_call(const Node& node, Lines& out) {
  const Needs& needs = kernel_.graph.needs[node.immediate];
  const bool by_value = kernel_.graph.is_out_of_line(node.immediate);
  std::vector<Expression> arguments = values_.operands(node);
  declare_results(node, out);
  for (std::size_t i = 0; i < node.results.size() && !by_value; ++i)
    arguments.push_back(values_.use({node.results[i]}));
  for (const std::size_t argument : needs.arguments) arguments.push_back({kernel_.arguments[argument]});
  if (needs.thread) arguments.push_back({reporter_});
  const std::string text = call(kernel_.functions[node.immediate] + (by_value ? "_call" : ""), arguments).text;
  const std::string failure = needs.can_fault ? leave(node) : "";
  if (!by_value)
    return out.push_back((needs.can_fault ? fmt::format("if (!{}) {}", text, failure) : text + ";") + place(node));
  out.emplace_back("{");
  out.push_back(fmt::format("  const auto kc_out = {};{}", text, place(node)));
  if (needs.can_fault) out.push_back("  if (!kc_out.ok) " + failure);
  for (std::size_t i = 0; i < node.results.size(); ++i)
    out.push_back(fmt::format("  {} = kc_out.part{};", values_.use({node.results[i]}).text, i));
  out.emplace_back("}");
}

StatementWriter::Lines StatementWriter::result_assignments(const Node& exit) const {
  Lines out;
  const std::vector<ScaledValue> operands = placement_.operands({&exit});
  for (std::size_t i = 0; i < operands.size(); ++i)
    if (const ScaledValue result{exit.owner->results[i]}; placement_.resolve(result) == result)
      out.push_back(fmt::format("{} = {};", values_.use(result).text, values_.use(operands[i]).assigned()));
  return out;
}

void StatementWriter::write_exit(const Node& exit, const Node* ended, Lines& out) {
  append(out, result_assignments(exit));
  const Node* target = exit.owner;
  if (target == &body_ && returns_success_) return out.push_back("return true;");
  if (target == ended) return;
  if (target == &body_) return out.push_back("return;");
  if (target == jumps_.broken) return out.push_back("break;");
  if (target == jumps_.continued) return out.push_back("continue;");
  out.push_back(fmt::format("goto done{};", labels_.emplace(target, labels_.size() + 1).first->second));
}

void StatementWriter::write_label(const Node& construct, Lines& out) const {
  if (labels_.contains(&construct)) out.push_back(fmt::format("done{}:;", labels_.at(&construct)));
}

void StatementWriter::write_if(const Node& node, Lines& out) {
  Expression condition = values_.operands(node)[0];
  const std::string comment = place(node);
  Lines first = write_nodes(node.regions[0], &node), second = write_nodes(node.regions[1], &node);
  if (first.empty()) {
    condition = prefix("!", condition);
    first.swap(second);
  }
  const auto is_jump = [](const std::string& line) {
    return line == "break;" || line == "continue;" || line == "return;" || line.starts_with("goto ");
  };
  if (second.empty() && first.size() == 1 && is_jump(first[0]))
    return out.push_back(fmt::format("if ({}) {}{}", condition.text, first[0], comment));
  out.push_back(fmt::format("if ({}) {{{}", condition.text, comment));
  append(out, first, "  ");
  if (!second.empty()) out.emplace_back("} else {");
  append(out, second, "  ");
  out.emplace_back("}");
}

void StatementWriter::write_block(const Node& node, Lines& out) {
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

}  // namespace kc::cuda
