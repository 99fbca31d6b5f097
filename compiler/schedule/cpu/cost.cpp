#include "compiler/schedule/cpu/cost.hpp"

#include <algorithm>

namespace kc::schedule {
namespace {

using namespace ir;
using Pattern = Accesses::Pattern;

/// Erring high only costs a wake-up of the other threads, while erring low leaves cores idle.
constexpr double assumed_trips = 256;

class Estimator {
 public:
  Estimator(const Module& module, const analysis::Uniformity& uniformity, const Accesses& accesses, int lanes)
      : module_(module),
        uniformity_(uniformity),
        accesses_(accesses),
        lanes_(lanes),
        functions_(module.functions.size()) {}

  double of(const Region& region, bool masked) {
    double total = 0;
    for (const Node* node : region)
      total += node->regions.empty() ? of_operation(*node, masked) : of_construct(*node, masked);
    return total;
  }

 private:
  double of_construct(const Node& node, bool masked) {
    const bool diverges = uniformity_.diverges(node);
    double total = !diverges ? 1 : lanes_ > 1 ? 4 + static_cast<double>(node.results.size()) : 3;
    for (const Region& region : node.regions) total += of(region, masked || diverges);
    if (node.op == Op::EachThread) return total * static_cast<double>(module_.group_size());
    if (node.op != Op::Loop) return total;
    // A trip cannot be shorter than the wait for a float that it carries. Lanes that have left a loop are wasted.
    constexpr double float_latency = 14;
    if (std::ranges::any_of(node.parameters, [](const Node* carried) { return is_float(carried->type); }))
      total = std::max(total, float_latency);
    return total * assumed_trips * (diverges && lanes_ > 1 ? 2 : 1);
  }

  double of_access(const Node& node, bool masked) const {
    if (!node.is_load_or_store()) return lanes_ > 1 ? 16.0 * lanes_ : 12;
    const Pattern form = lanes_ > 1 ? accesses_.pattern_of(node) : Pattern::Broadcast;
    if (form <= Pattern::Contiguous) return masked && form == Pattern::Contiguous ? 3 : 1;
    return lanes_ * (masked || form == Pattern::Gathered ? 4 : form == Pattern::Strided ? 2 : 0.5);
  }

  double of_operation(const Node& node, bool masked) {
    if (node.accesses_memory()) return of_access(node, masked);
    if (node.op == Op::Call) {
      double& callee = functions_[node.immediate];
      if (callee == 0) callee = 10 + of(module_.functions[node.immediate].region(), true);
      return callee;
    }
    const bool is_wide = lanes_ > 1 && uniformity_.of(&node).is_varying();
    if (ir::can_fault(node.op)) return is_wide ? 3 : 1;
    if (node.kind() != Kind::Pure) return 0;
    const double registers = is_wide ? (size_of(node.type) + 3) / 4 : 1;  // NOLINT(bugprone-integer-division)
    switch (node.op) {
      case Op::Math:
        return 40 * (is_wide && math_functions()[node.immediate].vector_form == VectorForm::Never ? lanes_ : registers);
      case Op::Div:
      case Op::Sqrt: return 12 * registers;
      case Op::SDiv:
      case Op::UDiv:
      case Op::SRem:
      case Op::URem: return (node.operand(1)->is_constant() ? 4 : 20) * (registers > 1 ? lanes_ : 1);
      case Op::Mul:
      case Op::Add:
      case Op::SExt:
      case Op::ZExt:
      case Op::Trunc:  // Scalar addressing takes these in.
        return is_float(node.type) || is_wide ? registers : 0.4;
      default: return registers;
    }
  }

  const Module& module_;
  const analysis::Uniformity& uniformity_;
  const Accesses& accesses_;
  int lanes_;
  std::vector<double> functions_;
};

double loads_in(const Region& region, const Accesses& accesses, int lanes) {
  double total = 0;
  for (const Node* node : region) {
    for (const Region& inner : node->regions)
      total += loads_in(inner, accesses, lanes) * (node->op == Op::Loop ? assumed_trips : 1);
    if (node->op != Op::Load) continue;
    const Pattern form = lanes > 1 ? accesses.pattern_of(*node) : Pattern::Contiguous;
    total += form == Pattern::Broadcast ? 0 : form <= Pattern::Transposed ? 1 : lanes;
  }
  return total;
}

}  // namespace

double estimate_cost(const Module& module, const analysis::Uniformity& uniformity, const Accesses& accesses,
                     int lanes) {
  return Estimator(module, uniformity, accesses, lanes).of(module.entry().region(), false) / lanes;
}

double count_loads(const Module& module, const Accesses& accesses, int lanes) {
  return loads_in(module.entry().region(), accesses, lanes);
}

}  // namespace kc::schedule
