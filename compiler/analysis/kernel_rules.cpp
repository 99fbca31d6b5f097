#include "compiler/analysis/kernel_rules.hpp"

#include <fmt/core.h>

#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/uniformity.hpp"
#include "compiler/analysis/warps.hpp"

namespace kc::analysis {
namespace {

using namespace ir;

/// Here "uniform" means known when the kernel is compiled.
Uniformity find_constants(const Module& module) {
  return {module, [&module](const Node& node) -> std::optional<Variation> {
            const bool is_const = node.op == Op::Argument && module.arguments[node.immediate].role == Role::Constant;
            if (node.is_constant() || is_const || node.op == Op::WarpSize) return Variation::uniform();
            if (node.kind() == Kind::Leaf || node.kind() == Kind::Object || node.op == Op::Load)
              return Variation::varying();
            return std::nullopt;
          }};
}

/// Whether constants alone can settle the condition one way.
bool can_settle(const Uniformity& constants, const Node* condition) {
  if (constants.of(condition).is_uniform()) return true;
  if (condition->op == Op::Result && condition->owner->op == Op::If)
    return can_settle(constants, condition->owner->operand(0));
  const bool is_logic = condition->op == Op::And || condition->op == Op::Or || condition->op == Op::Xor;
  return is_logic && std::ranges::any_of(condition->operands, [&](const Node* part) {
           return !part->is_constant() && can_settle(constants, part);
         });
}

/// The calls that no constant can switch off.
void find_unguarded_calls(const Uniformity& constants, const Region& region, std::vector<const Node*>& calls) {
  const auto is_test = [&](const Node& node) { return node.op == Op::If && can_settle(constants, node.operand(0)); };
  for (const Node* node : region) {
    if (node->op == Op::Call) calls.push_back(node);
    if (!is_test(*node))
      for (const Region& inner : node->regions) find_unguarded_calls(constants, inner, calls);
    // What follows is guarded if a test of constants can jump over it.
    const auto jumps_over = [&](const Node& test) {
      return is_test(test) && std::ranges::any_of(test.regions, [&](const Region& arm) {
               return contains(arm, [&](const Node& exit) { return exit.op == Op::Exit && exit.owner->id < node->id; });
             });
    };
    if (contains({const_cast<Node*>(node)}, jumps_over)) return;
  }
}

Location users_call_to(const Module& module, std::size_t callee) {
  Location found;
  walk(module, [&](const Node& node) {
    if (node.op == Op::Call && node.immediate == callee && node.location) found = node.location;
  });
  return found;
}

void check_recursion(const Module& module, const Uniformity& constants, bool has_failed,
                     std::vector<Problem>& problems) {
  std::vector<std::vector<const Node*>> calls(module.functions.size());
  for (std::size_t i = 0; i < calls.size(); ++i)
    find_unguarded_calls(constants, module.functions[i].region(), calls[i]);
  enum class Visit : std::uint8_t { New, Open, Done };
  std::vector<Visit> states(calls.size());
  const std::function<void(std::size_t)> search = [&](std::size_t caller) {
    states[caller] = Visit::Open;
    for (const Node* call : calls[caller]) {
      if (states[call->immediate] == Visit::New) search(call->immediate);
      if (states[call->immediate] != Visit::Open) continue;
      if (!call->location) {
        if (has_failed || !problems.empty()) continue;  // The other problem says more.
        problems.push_back({Problem::Kind::Recursion, users_call_to(module, call->immediate),
                            "this library function recurses on values that are only known at run time: write a loop"});
        continue;
      }
      const std::string& name = module.functions[call->immediate].name();
      problems.push_back(
          {Problem::Kind::Recursion, call->location,
           fmt::format("the recursion of {} ends by a test that does not follow from constants: bound it by a "
                       "kc::Const, or write a loop",
                       name == "operator()" ? "this lambda" : "'" + name + "'"),
           fmt::format("recursion {}", call->immediate)});
    }
    states[caller] = Visit::Done;
  };
  for (std::size_t i = 0; i < calls.size(); ++i)
    if (states[i] == Visit::New) search(i);
}

void check_memory(const Module& module, const Uniformity& constants, std::vector<Problem>& problems) {
  const Provenance provenance(module, module.entry());
  const auto touches = [&](const Node& access, Op kind) {
    return std::ranges::any_of(provenance.origins(access.operand(0)),
                               [&](const Origin& origin) { return origin.op == kind; });
  };
  walk(module, [&](const Node& node) {
    const auto report = [&](Problem::Kind kind, std::string message) {
      problems.push_back({kind, node.location, std::move(message)});
    };
    if (node.kind() == Kind::Object && !constants.of(node.operand(0)).is_uniform())
      report(Problem::Kind::Unsupported,
             fmt::format("the extents of a {} array must be literals or follow from kc::Const values",
                         node.op == Op::Shared ? "shared" : "local"));
    if (node.kind() == Kind::Write && touches(node, Op::Global))
      report(Problem::Kind::SharedWrite, "a kernel cannot write to a constant");
    if (!node.is_load_or_store() || (node.accessed_type() != Type::Ptr && node.immediate == 0)) return;
    if (node.op == Op::Store && (touches(node, Op::Argument) || touches(node, Op::Shared)))
      report(Problem::Kind::ViewEscape, "a pointer or a view cannot be stored in an array: store an index");
    if (node.op == Op::Load && touches(node, Op::Argument))
      report(Problem::Kind::HostMemory,
             "a pointer, vector or view inside an array's element leads to host memory: store an index into another "
             "array, or pick the element before the launch");
  });
}

void check_barriers(const Module& module, std::vector<Problem>& problems) {
  if (!module.has_groups()) return;
  const Uniformity threads(module, Uniformity::within_group());
  walk(module, [&](const Node& node) {
    if (const Node* test = needs_group(node.op) ? threads.diverged_at(node) : nullptr)
      problems.push_back({Problem::Kind::DivergentSync, node.location,
                          "only some threads of a group may get here, and they would wait for the others for ever", "",
                          test->location ? test->location->origin : 0,
                          "the threads of a group may disagree on this test"});
  });
  for (const auto [operation, test] : find_parted_warps(module))
    problems.push_back({Problem::Kind::DivergentSync, operation->location, std::string(parted_warp_message), "",
                        test->location ? test->location->origin : 0,
                        "the threads of a warp may disagree on this test"});
}

void check_callees(const Module& module, std::vector<Problem>& problems) {
  walk(module, [&](const Node& node) {
    const auto is_function = [](const Node* operand) { return operand->op == Op::FunctionRef; };
    if (node.op == Op::Virtual || node.op == Op::View) {
      problems.push_back(
          {Problem::Kind::Unsupported, node.location,
           "a kernel cannot choose the object of a virtual call or a std::function at run time, since it must be the "
           "same for the whole launch: branch between the calls, or launch once for each object",
           "callee"});
    } else if (node.op == Op::CallPointer || std::ranges::any_of(node.operands, is_function)) {
      problems.push_back({Problem::Kind::Unsupported, node.location,
                          "a kernel cannot choose a function at run time: branch between the calls", "callee"});
    }
  });
}

}  // namespace

void check_rules(const Module& module, bool has_failed, std::vector<Problem>& problems) {
  const Uniformity constants = find_constants(module);
  check_memory(module, constants, problems);
  check_recursion(module, constants, has_failed, problems);
  if (has_failed || !problems.empty()) return;
  check_barriers(module, problems);
  check_callees(module, problems);
}

}  // namespace kc::analysis
