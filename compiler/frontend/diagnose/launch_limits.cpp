// Runs the JIT's first passes at build time, on the code that does not depend on any kc::Const.
#include "compiler/analysis/uniformity.hpp"
#include "compiler/frontend/lower/kernel.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::frontend {
namespace {

using namespace ir;
using analysis::Uniformity;

bool recurses(const Module& module) {
  enum class Visit : std::uint8_t { New, Open, Done };
  std::vector<Visit> states(module.functions.size());
  const std::function<bool(std::size_t)> meets_cycle = [&](std::size_t function) {
    if (states[function] != Visit::New) return states[function] == Visit::Open;
    states[function] = Visit::Open;
    const bool found = contains(module.functions[function].region(),
                                [&](const Node& node) { return node.op == Op::Call && meets_cycle(node.immediate); });
    states[function] = Visit::Done;
    return found;
  };
  return meets_cycle(0);
}

/// Unrolling and pointers can multiply the bytes counted here, so the threshold is far below any real limit.
bool has_large_objects(const Module& module) {
  constexpr std::int64_t harmless = 8192;
  std::int64_t bytes = 0;
  walk(module, [&](const Node& node) {
    if (node.kind() == Kind::Object && node.operand(0)->is_constant())
      bytes += static_cast<std::int64_t>(std::min<Bits>(node.operand(0)->immediate, harmless + 1));
  });
  return bytes > harmless;
}

/// Here "varying" means that a Const, or the device, may decide it.
Uniformity find_consts(const Module& module) {
  const bool has_consts = llvm::any_of(module.arguments, [](const Argument& a) { return a.role == Role::Constant; });
  return {module, [&module, has_consts](const Node& node) -> std::optional<analysis::Variation> {
            const bool is_const = node.op == Op::Argument && module.arguments[node.immediate].role == Role::Constant;
            const bool may_read_one = has_consts && node.op == Op::Load && node.operand(0)->op != Op::Argument;
            if (is_const || may_read_one || node.op == Op::WarpSize) return analysis::Variation::varying();
            if (node.kind() == Kind::Read || node.kind() == Kind::Write || node.kind() == Kind::Object)
              return analysis::Variation::uniform();
            return std::nullopt;
          }};
}

}  // namespace

void check_launch_limits(KernelLowering& kernel) {
  const Module& module = kernel.module;
  if (!has_large_objects(module) && !recurses(module)) return;
  const Uniformity consts = find_consts(module);
  // Stops at each branch that a Const decides, and empties each array that one sizes.
  Module certain = copy_of(module, [&](Rewriter& r, const Node& node) {
    const bool matters = node.op == Op::If || node.kind() == Kind::Object;
    if (!matters || consts.of(node.operand(0)).is_uniform()) return r.copy_node(node);
    if (node.op == Op::If) return r.builder().unreachable();
    r.bind(&node, r.builder().emit(node.op, node.type, {r.builder().i64(0)}, node.immediate));
  });
  try {
    transforms::bind_arguments(certain, {});
    transforms::specialise_calls(certain);
    transforms::lay_out_memory(certain);
  } catch (const transforms::Refusal& refusal) {
    const bool is_recursion = refusal.cause == transforms::Refusal::Cause::Recursion;
    kernel.warnings.emplace_back(refusal.where, Mistake{is_recursion ? Diagnostic::Recursion : Diagnostic::Limit,
                                                        fmt::format("{}, so the launch will throw {}", refusal.reason,
                                                                    is_recursion ? "CompileError" : "ShapeError")});
  }
}

}  // namespace kc::frontend
