#include "compiler/schedule/candidates.hpp"

#include <memory_resource>
#include <numeric>

#include "compiler/ir/bytes.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/schedule/targets.hpp"

namespace kc::schedule {

Candidates candidates(const SpecialisedKernel& kernel, const Target& target, int unrolled_extent) {
  Prospects prospects =
      target.kind == DeviceKind::Gpu ? gpu_prospects(kernel, unrolled_extent) : host_prospects(kernel, target);
  Candidates found{.ranked = {}, .conditions = std::move(prospects.conditions)};
  for (const StepSet steps : prospects.ranking)
    if (prospects.possible.includes(steps))
      found.ranked.push_back({.steps = steps, .keeps_bits = (steps & prospects.changes_bits) == StepSet()});
  return found;
}

std::optional<Schedule> choose(const ir::Module& source, const Candidates& candidates, const Target& target,
                               const LaunchFacts& launch, Policy policy) {
  const Question question{source, candidates.conditions, target, launch, policy.is_forced};
  const bool is_gpu = target.kind == DeviceKind::Gpu;
  const StepSet applicable = (is_gpu ? applicable_on_gpu(question) : applicable_on_host(question)) & policy.allowed;
  for (const Candidate& candidate : candidates.ranked) {
    if (!applicable.includes(candidate.steps)) continue;
    if (!is_gpu) return host_schedule(candidate.steps, question);
    const int extent = candidate.steps.has(Step::Unroll) ? static_cast<int>(launch.shape.back()) : 0;
    return Schedule{.steps = candidate.steps, .unrolled_extent = extent};
  }
  return std::nullopt;
}

// All but unusually large guards are evaluated without allocating.
unsigned evaluate_guard(const ir::Module& guard, const LaunchFacts& launch) {
  std::array<std::byte, 4096> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<ir::Bits> values(guard.entry().id_limit(), &memory);
  for (const ir::Node* node : guard.entry().region()) {
    std::array<ir::Bits, 2 * tested_steps.size()> operands{};
    for (std::size_t i = 0; i < std::min(node->operands.size(), operands.size()); ++i) {
      const ir::Node* operand = node->operand(i);
      switch (operand->op) {
        case ir::Op::Constant: operands[i] = operand->immediate; break;
        case ir::Op::Argument: operands[i] = launch.slots[operand->immediate]; break;
        case ir::Op::BoxLast: operands[i] = launch.shape[operand->immediate] - 1; break;
        case ir::Op::BoxFirst:
        case ir::Op::Undefined: break;
        case ir::Op::Global: return 0;  // Only the GPU knows its address.
        default: operands[i] = values[operand->id];
      }
    }
    if (node->op == ir::Op::Exit)
      return std::accumulate(operands.rbegin(), operands.rend(), 0U,
                             [](unsigned bits, ir::Bits result) { return 2 * bits + (result != 0); });
    KC_ASSERT(node->kind() == ir::Kind::Pure);
    values[node->id] = ir::evaluate(*node, operands);
  }
  KC_UNREACHABLE("a guard gives no answer");
}

std::string Candidates::bytes() const {
  ir::ByteWriter out;
  out.list(ranked, [&](const Candidate& candidate) {
    out.number(candidate.steps.bits);
    out.number(candidate.keeps_bits);
  });
  out.number(conditions.never_pays.bits);
  out.list(conditions.privatisable, [&](ir::Type type) { out.number(static_cast<std::uint64_t>(type)); });
  out.number(conditions.coarsening.axis);
  out.number(conditions.coarsening.count);
  for (const double real :
       {conditions.nanoseconds_per_index, conditions.nanoseconds_along_loops, conditions.atomics_per_index})
    out.number(std::bit_cast<std::uint64_t>(real));
  out.number(conditions.lanes);
  out.number(conditions.atomic_arrays);
  out.number(conditions.last_index_steers);
  out.number(conditions.loop_bounds);
  out.number(conditions.has_loaded_bound);
  out.number(conditions.has_unknown_bound);
  for (const auto* guard : {&conditions.proof, &conditions.tests}) out.text(*guard ? ir::print(**guard) : "");
  return std::move(out.bytes);
}

Candidates Candidates::from_bytes(std::string_view bytes, std::size_t arguments) {
  ir::ByteReader in{bytes};
  const auto steps = [&] { return StepSet{in.below<std::uint32_t>(StepSet::all().bits + 1)}; };
  Candidates read;
  Conditions& conditions = read.conditions;
  in.list(read.ranked, [&] { return Candidate{steps(), in.flag()}; });
  conditions.never_pays = steps();
  in.list(conditions.privatisable, [&] { return in.below<ir::Type>(ir::type_names.size()); });
  if (!conditions.privatisable.empty()) conditions.privatisable.resize(arguments, ir::Type::Void);
  conditions.coarsening = {in.below<int>(ir::max_launch_rank), in.below<int>(INT32_MAX)};
  for (double* real :
       {&conditions.nanoseconds_per_index, &conditions.nanoseconds_along_loops, &conditions.atomics_per_index})
    *real = std::bit_cast<double>(in.number());
  conditions.lanes = in.below<int>(INT32_MAX);
  conditions.atomic_arrays = in.number();
  conditions.last_index_steers = in.flag();
  conditions.loop_bounds = in.number() & (set_of(arguments) - 1);
  conditions.has_loaded_bound = in.flag();
  conditions.has_unknown_bound = in.flag();
  for (auto* guard : {&conditions.proof, &conditions.tests})
    if (const std::string_view text = in.view(); !text.empty()) *guard = ir::parse(text);
  return read;
}

}  // namespace kc::schedule
