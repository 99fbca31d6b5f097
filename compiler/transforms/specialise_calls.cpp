#include <fmt/core.h>

#include <set>
#include <utility>

#include "compiler/analysis/waiting_loops.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

constexpr int max_recursion_depth = 256;
constexpr std::size_t max_copies = 4096;

// A copy is inlined up to this many nodes; more if its caller calls nothing else, as then code does not multiply.
constexpr std::size_t inline_budget = 200;
constexpr std::size_t sole_call_budget = 5000;

/// A function with more calls than this shares one copy of each routine.
constexpr std::size_t many_calls = 4;

constexpr std::size_t largest_with_group = 200000;

bool uses_group(const Node& node) { return is_collective(node.op) || node.op == Op::Shared; }

/// The values that branches and sizes depend on. A copy for each value of any other parameter would only multiply.
std::set<const Node*> find_steering_values(const Module& module) {
  std::set<const Node*> steering;
  for (std::size_t known = SIZE_MAX; known != steering.size();) {
    known = steering.size();
    walk(module, [&](const Node& node) {
      if (node.op == Op::If || node.kind() == Kind::Object) steering.insert(node.operand(0));
      if (steering.contains(&node)) steering.insert(node.operands.begin(), node.operands.end());
      for_each_flow(module, node, [&](const Node* from, const Node* to) {
        if (steering.contains(to)) steering.insert(from);
      });
    });
  }
  return steering;
}

/// How many functions, from the entry on, each make a single call, until one comes back.
std::size_t count_wrappers(const Module& module) {
  std::set<std::size_t> wrappers;
  for (std::size_t index = 0; !wrappers.contains(index);) {
    std::vector<std::size_t> callees;
    walk(module.functions[index].region(), [&](const Node& node) {
      if (node.op == Op::Call) callees.push_back(node.immediate);
    });
    if (callees.size() != 1) break;
    wrappers.insert(std::exchange(index, callees[0]));
  }
  return wrappers.size();
}

class Specialiser {
 public:
  /// For each parameter, the constant that it is bound to.
  using KnownArguments = std::vector<std::optional<Bits>>;

  Specialiser(const Module& source, Unrolling unrolling)
      : result(source.blank()),
        source_(source),
        unrolling_(unrolling),
        steering_(find_steering_values(source)),
        wrappers_(count_wrappers(source)) {}

  /// The number of the copy in `result`.
  std::size_t copy_for(std::size_t callee, const KnownArguments& constants, const Location& call);

  Module result;

 private:
  /// `calls` is how many the caller has.
  void rewrite_call(Rewriter& r, const Node& node, std::size_t calls);
  Function bound_copy(const Function& original, const KnownArguments& constants);

  const Module& source_;
  Unrolling unrolling_;
  std::set<const Node*> steering_;
  std::size_t wrappers_;
  std::map<std::pair<std::size_t, KnownArguments>, std::size_t> copies_;
  std::set<std::size_t> unfinished_;
};

void Specialiser::rewrite_call(Rewriter& r, const Node& node, std::size_t calls) {
  const Function& callee = source_.functions[node.immediate];
  KnownArguments constants;
  Values rest;
  const bool stays =
      calls > many_calls && callee.is_routine() && !std::ranges::all_of(r.mapped(node.operands), &Node::is_constant);
  for (Node* argument : r.mapped(node.operands)) {
    const bool bound =
        !stays && argument->is_constant() && steering_.contains(callee.body().parameters[constants.size()]);
    constants.push_back(bound ? std::optional(argument->immediate) : std::nullopt);
    if (!bound) rest.push_back(argument);
  }
  const std::size_t number = copy_for(node.immediate, constants, node.location);
  const Function& copy = result.functions[number];
  const std::size_t size = count_nodes(copy.region());
  const bool must_inline = contains(copy.region(), uses_group);
  if (must_inline && size + r.builder().function().id_limit() > largest_with_group)
    throw Refusal(Refusal::Cause::Recursion, node.location,
                  fmt::format("'{}' waits for its group, and unfolds into more than {} operations: write a loop",
                              copy.name(), largest_with_group));
  // A lane that takes a lock in a callee can go on to release it only if the wait stands in the caller.
  const std::size_t budget = stays ? 0 : polls_in_a_loop(copy) || calls == 1 ? sole_call_budget : inline_budget;
  // The kernel's body goes into the entry whatever its length, where it meets the arguments and its checks are proved.
  const bool is_body = calls == 1 && unfinished_.size() <= wrappers_;
  r.bind(node.results, size <= budget || must_inline || is_body
                           ? Rewriter(copy, r.builder()).write_inline(rest)
                           : r.builder().call(Op::Call, number, rest, types_of(node.results)));
}

Function Specialiser::bound_copy(const Function& original, const KnownArguments& constants) {
  Function copy(original.name(), {}, types_of(original.body().results));
  Values arguments;
  for (const Node* parameter : original.body().parameters) {
    const auto& constant = constants[arguments.size()];
    arguments.push_back(constant ? copy.constant(parameter->type, *constant)
                                 : copy.add_parameter(copy.body(), parameter->type));
  }
  Builder builder(copy);
  Rewriter(original, builder).write_function(arguments);
  simplify(copy);
  hoist_shared(copy);
  unroll_loops(copy, unrolling_);

  const std::size_t calls = count_nodes(copy.region(), [](const Node& node) { return node.op == Op::Call; });
  if (calls == 0) return copy;
  rewrite_with(copy, [&](Rewriter& r, const Node& node) {
    if (node.op != Op::Call) return r.copy_node(node);
    rewrite_call(r, node, calls);
  });
  simplify(copy);
  return copy;
}

std::size_t Specialiser::copy_for(std::size_t callee, const KnownArguments& constants, const Location& call) {
  const Function& original = source_.functions[callee];
  const auto refuse = [&](const std::string& how) {
    throw Refusal(Refusal::Cause::Recursion, call, fmt::format("the recursion of '{}' {}", original.name(), how));
  };
  const auto [entry, is_new] = copies_.emplace(std::pair(callee, constants), result.functions.size());
  const std::size_t number = entry->second;
  if (!is_new) {
    if (unfinished_.contains(number)) refuse("does not end: it comes back to the same constants");
    return number;
  }
  if (unfinished_.size() > max_recursion_depth) refuse(fmt::format("goes deeper than {} calls", max_recursion_depth));
  if (number > max_copies) refuse(fmt::format("meets more than {} different sets of constants", max_copies));
  result.functions.push_back(original.blank());
  unfinished_.insert(number);
  Function copy = bound_copy(original, constants);
  result.functions[number] = std::move(copy);
  unfinished_.erase(number);
  return number;
}

}  // namespace

void specialise_calls(Module& module, Unrolling unrolling) {
  Specialiser specialiser(module, unrolling);
  specialiser.copy_for(0, {}, nullptr);
  remove_dead_functions(specialiser.result);
  module = std::move(specialiser.result);
}

}  // namespace kc::transforms
