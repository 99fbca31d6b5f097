// Loops as `for` and `while`.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/codegen/cuda/statements.hpp"

namespace kc::cuda {

using namespace ir;

/// If `first`, which begins a loop's body, does nothing but leave the loop, the condition for going on.
std::optional<Expression> StatementWriter::loop_condition(const Node& loop, const Node& first) const {
  const auto arm = leaving_arm(first);
  if (!arm) return std::nullopt;
  const Node& exit = *first.regions[*arm][0];
  if (exit.op != Op::Exit || exit.owner != &loop || !result_assignments(exit).empty()) return std::nullopt;
  const Expression condition = values_.operands(first)[0];
  return *arm == 1 ? condition : prefix("!", condition);
}

/// The parameter, if any, that a `for` can declare and advance: it adds something that the loop does not change.
const Node* StatementWriter::counter_of(const Node& loop) const {
  for (const Node* parameter : loop.parameters) {
    const Node* step = analysis::counter_step(*parameter);
    if (step && step->kind() == Kind::Leaf && !placement_.outlives_loop(parameter) &&
        placement_.is_folded({analysis::next_value(*parameter)}))
      return parameter;
  }
  return nullptr;
}

/// Gives all the parameters but `counter` their next values, as if at once.
StatementWriter::Lines StatementWriter::advance(const Node& loop, const Node* counter) {
  const Node* next = next_of(loop);
  if (!next) return {};
  Lines out, delayed;
  const std::vector<ScaledValue> operands = placement_.operands({next});
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Node* parameter = loop.parameters[i];
    if (parameter == counter || operands[i].node == parameter) continue;
    const std::string name = values_.use({parameter}).text, value = values_.use(operands[i]).assigned();
    const auto later = std::span(operands).subspan(i + 1);
    if (std::ranges::any_of(later, [&](ScaledValue operand) { return placement_.mentions(operand, parameter); })) {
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

void StatementWriter::write_loop(const Node& loop, Lines& out) {
  const Node *counter = counter_of(loop), *next = next_of(loop);
  const std::vector<Expression> starts = values_.operands(loop);
  std::string start, step;
  bool only_counter_moves = next != nullptr;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const Node* parameter = loop.parameters[i];
    const std::string& name = values_.declare({parameter});
    if (parameter == counter) {
      start = fmt::format("{} {} = {}", type_text(parameter->type), name, starts[i].assigned());
      step = next->operand(i)->operand(1)->is(1) && parameter->type != Type::I1
                 ? "++" + name
                 : fmt::format("{} = {}", name, values_.use({next->operand(i)}).text);
    } else {
      out.push_back(definition(loop, parameter->type, name, starts[i].assigned(), false));
      only_counter_moves = only_counter_moves && next->operand(i) == parameter;
    }
  }

  Region nodes;
  std::ranges::copy_if(loop.regions[0], std::back_inserter(nodes),
                       [&](const Node* node) { return node != next && writes_text(node); });
  const auto condition = nodes.empty() ? std::nullopt : loop_condition(loop, *nodes[0]);
  const std::string head = counter ? fmt::format("for ({}; {}; {})", start, condition ? condition->text : "", step)
                                   : fmt::format("while ({})", condition ? condition->text : "true");
  // A short trip is mostly a wait for memory, which is shorter the more loads are under way.
  constexpr std::size_t short_trip = 24;
  const ThreadLayout& threads = kernel_.module.threads;
  if (threads.threads_per_index > 1 && threads.coarsening.count > 1 && count_nodes(loop.regions[0]) <= short_trip)
    out.emplace_back("#pragma unroll 16");
  // A loop that lanes share out is unrolled already.
  if (threads.threads_per_index > 1 && threads.coarsening.count == 1 && loop_depth_ == 0)
    out.emplace_back("#pragma unroll 1");
  // The loop over the few indices that coarsening leaves over.
  const auto is_call = [](const Node& node) { return node.op == Op::Call; };
  if (threads.coarsening.count > 1 && contains(loop.regions[0], is_call)) out.emplace_back("#pragma unroll 1");
  // NVRTC would unroll all of a long loop over a local array, which stays in memory anyway, and take a minute.
  constexpr std::int64_t most_unrolled = 64;
  const auto counted = analysis::CountedLoop::of(loop);
  const Node* first = counted ? analysis::start_value(*counted->counter) : nullptr;
  const auto uses_local = [](const Node& node) { return node.accesses_memory() && node.operand(0)->op == Op::Private; };
  if (counted && first->is_constant() && counted->bound->is_constant() && threads.threads_per_index == 1 &&
      std::abs(static_cast<double>(counted->bound->integer()) - static_cast<double>(first->integer())) >
          static_cast<double>(most_unrolled * std::abs(counted->step)) &&
      contains(loop.regions[0], uses_local) && !contains(loop.regions[0], is_call))
    out.emplace_back("#pragma unroll 2");
  out.push_back(head + " {" + place(condition ? *nodes[0] : loop));
  if (condition) nodes.erase(nodes.begin());

  // `continue` would skip a reconvergence point at the end of the body.
  const bool ends_in_block =
      failed_.empty() && !nodes.empty() && nodes.back()->op == Op::Block && nodes.back()->results.empty();
  const Jumps outer = std::exchange(jumps_, {&loop, only_counter_moves && ends_in_block ? nodes.back() : nullptr});
  if (jumps_.continued) nodes.pop_back();
  ++loop_depth_;
  append(out, write_nodes(nodes, nullptr), "  ");
  if (jumps_.continued) append(out, write_continued(*jumps_.continued), "  ");
  --loop_depth_;
  Lines meeting;
  if (next) write_reconvergence(*next, meeting);
  append(out, meeting, "  ");
  append(out, advance(loop, counter), "  ");
  out.emplace_back("}");
  jumps_ = outer;
}

/// A block that ends a loop's body needs braces only if a goto leaves it, since that may not pass a declaration.
StatementWriter::Lines StatementWriter::write_continued(const Node& block) {
  Lines inner = write_nodes(block.regions[0], &block);
  if (!labels_.contains(&block)) return inner;
  Lines out{"{"};
  append(out, inner, "  ");
  out.emplace_back("}");
  write_label(block, out);
  return out;
}

}  // namespace kc::cuda
