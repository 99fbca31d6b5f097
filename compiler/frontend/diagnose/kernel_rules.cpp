// The rules that can only be judged on simplified IR.
#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/uniformity.hpp"
#include "compiler/frontend/lower/kernel.hpp"
#include "compiler/ir/rewriter.hpp"

namespace kc::frontend {
namespace {

using namespace ir;
using analysis::Origin;
using analysis::Provenance;

/// Here "uniform" means known when the kernel is compiled.
analysis::Uniformity find_constants(const Module& module) {
  return {module, [&module](const Node& node) -> std::optional<analysis::Variation> {
            const bool is_const = node.op == Op::Argument && module.arguments[node.immediate].role == Role::Constant;
            if (node.is_constant() || is_const || node.op == Op::WarpSize) return analysis::Variation::uniform();
            if (node.kind() == Kind::Leaf || node.kind() == Kind::Object || node.op == Op::Load)
              return analysis::Variation::varying();
            return std::nullopt;
          }};
}

/// Whether constants alone can settle the condition one way.
bool can_settle(const analysis::Uniformity& constants, const Node* condition) {
  if (constants.of(condition).is_uniform()) return true;
  if (condition->op == Op::Result && condition->owner->op == Op::If)
    return can_settle(constants, condition->owner->operand(0));
  const bool is_logic = condition->op == Op::And || condition->op == Op::Or || condition->op == Op::Xor;
  return is_logic && llvm::any_of(condition->operands, [&](const Node* part) {
           return !part->is_constant() && can_settle(constants, part);
         });
}

/// The calls that no constant can switch off.
void find_unguarded_calls(const analysis::Uniformity& constants, const Region& region,
                          std::vector<const Node*>& calls) {
  const auto is_test = [&](const Node& node) { return node.op == Op::If && can_settle(constants, node.operand(0)); };
  for (const Node* node : region) {
    if (node->op == Op::Call) calls.push_back(node);
    if (!is_test(*node))
      for (const Region& inner : node->regions) find_unguarded_calls(constants, inner, calls);
    // What follows is guarded if a test of constants can jump over it.
    const auto jumps_over = [&](const Node& test) {
      return is_test(test) && llvm::any_of(test.regions, [&](const Region& arm) {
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

void check_recursion(KernelLowering& kernel, const analysis::Uniformity& constants) {
  const Module& module = kernel.module;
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
        if (!kernel.found.empty()) continue;  // As with std::stable_sort, the other mistake says more.
        kernel.report(users_call_to(module, call->immediate),
                      {Diagnostic::Recursion,
                       "this library function recurses on values that are only known at run time: write a loop"});
        continue;
      }
      const std::string& name = module.functions[call->immediate].name();
      kernel.report(
          call->location,
          {Diagnostic::Recursion,
           fmt::format("the recursion of {} ends by a test that does not follow from constants: bound it by a "
                       "kc::Const, or write a loop",
                       name == "operator()" ? "this lambda" : "'" + name + "'"),
           {},
           fmt::format("recursion {}", call->immediate)});
    }
    states[caller] = Visit::Done;
  };
  for (std::size_t i = 0; i < calls.size(); ++i)
    if (states[i] == Visit::New) search(i);
}

void check_barriers(KernelLowering& kernel) {
  const Module& module = kernel.module;
  if (!module.has_groups()) return;
  const analysis::Uniformity threads(module, analysis::Uniformity::within_group());
  walk(module, [&](const Node& node) {
    const Node* test = is_collective(node.op) ? threads.diverged_at(node) : nullptr;
    if (!test) return;
    Mistake mistake{Diagnostic::DivergentSync,
                    "only some threads of a group may get here, and they would wait for the others for ever"};
    if (test->location)
      mistake.notes.push_back({clang::SourceLocation::getFromRawEncoding(test->location->origin),
                               "the threads of a group may disagree on this test"});
    kernel.report(node.location, std::move(mistake));
  });
}

}  // namespace

void check_kernel(KernelLowering& kernel) {
  Module& module = kernel.module;
  for (Function& function : module.functions) function = copy_of(function);  // Puts the ids in program order.
  const Provenance provenance(module, module.entry());
  const analysis::Uniformity constants = find_constants(module);
  const auto touches = [&](const Node& access, Op kind) {
    return llvm::any_of(provenance.origins(access.operand(0)), [&](const Origin& origin) { return origin.op == kind; });
  };
  std::vector<std::pair<Location, Mistake>> direct;
  walk(module, [&](const Node& node) {
    if (node.op == Op::Invalid) direct.emplace_back(node.location, kernel.deferred[node.immediate]);
    if (node.op == Op::Require && node.name == miscast_call && node.operand(0)->is(0))
      direct.emplace_back(node.location,
                          Mistake{Diagnostic::Unsupported, node.name + ": cast it back before the call"});
    if (node.op == Op::Loop) check_trips(kernel, provenance, node);
    if (node.kind() == Kind::Object && !constants.of(node.operand(0)).is_uniform())
      kernel.report(node.location,
                    {Diagnostic::Unsupported,
                     fmt::format("the extents of a {} array must be literals or follow from kc::Const values",
                                 node.op == Op::Shared ? "shared" : "local")});
    if (node.kind() == Kind::Write && touches(node, Op::Global))
      kernel.report(node.location, {Diagnostic::SharedWrite, "a kernel cannot write to a constant"});
    if ((node.op == Op::Load || node.op == Op::Store) && (node.accessed_type() == Type::Ptr || node.immediate) &&
        (touches(node, Op::Argument) || (node.op == Op::Store && touches(node, Op::Shared)))) {
      kernel.report(
          node.location,
          node.op == Op::Store
              ? Mistake{Diagnostic::ViewEscape, "a pointer or a view cannot be stored in an array: store an index"}
              : Mistake{Diagnostic::HostMemory, "a pointer in an array points to host memory: store an index"});
    }
  });
  // Code that lowering refused goes first, since the other mistakes may only be its consequences.
  kernel.found.insert(kernel.found.begin(), direct.begin(), direct.end());
  check_recursion(kernel, constants);
  if (!kernel.found.empty()) return;
  check_barriers(kernel);
  walk(module, [&](const Node& node) {
    if (node.op == Op::CallPointer ||
        llvm::any_of(node.operands, [](const Node* v) { return v->op == Op::FunctionRef; }))
      kernel.report(node.location, {Diagnostic::Unsupported,
                                    "a kernel cannot choose a function at run time: branch between the calls",
                                    {},
                                    "function pointer"});
  });
}

}  // namespace kc::frontend
