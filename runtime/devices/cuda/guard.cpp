#include "runtime/devices/cuda/guard.hpp"

#include <algorithm>
#include <memory_resource>
#include <sstream>

#include "compiler/ir/text.hpp"

namespace kc::runtime::cuda {
namespace {

/// The results of a guard, and false for those that it lacks. All but unusually large ones are evaluated without
/// allocating.
std::array<bool, 4> evaluate(const ir::Module& guard, const Launch& launch) {
  std::array<std::byte, 4096> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<ir::Bits> values(guard.entry().id_limit(), &memory);
  for (const ir::Node* node : guard.entry().region()) {
    std::array<ir::Bits, 4> operands{};
    for (std::size_t i = 0; i < node->operands.size(); ++i) {
      const ir::Node* operand = node->operand(i);
      switch (operand->op) {
        case ir::Op::Constant: operands[i] = operand->immediate; break;
        case ir::Op::Argument: operands[i] = launch.slots[operand->immediate]; break;
        case ir::Op::BoxLast: operands[i] = launch.shape[operand->immediate] - 1; break;
        case ir::Op::BoxFirst:
        case ir::Op::Undefined: break;
        case ir::Op::Global: return {};  // Only the GPU knows its address.
        default: operands[i] = values[operand->id];
      }
    }
    if (node->op == ir::Op::Exit) return {operands[0] != 0, operands[1] != 0, operands[2] != 0, operands[3] != 0};
    KC_ASSERT(node->kind() == ir::Kind::Pure);
    values[node->id] = ir::evaluate(*node, operands);
  }
  KC_UNREACHABLE("a guard gives no answer");
}

bool is_narrow(const Launch& launch, const std::vector<ir::Argument>& arguments) {
  for (std::size_t slot = 0; slot < arguments.size(); ++slot)
    if (arguments[slot].role == ir::Role::Extent && launch.slots[slot] >= kc::cuda::narrow_limit) return false;
  const auto fits = [](const ArrayArgument& array) { return array.end - array.begin < kc::cuda::narrow_limit; };
  return std::ranges::max(launch.shape) < kc::cuda::narrow_limit && std::ranges::all_of(launch.arrays, fits);
}

}  // namespace

Guard::Guard(const Specialisation& specialisation, int whole_row)
    : Guard(specialisation
                .fetch("cuda guard " + std::to_string(whole_row),
                       [&] { return guard_text(specialisation.checked(), specialisation.choices(), whole_row); })
                .bytes) {}

Guard::Guard(const std::string& text) {
  const std::size_t line_end = text.find('\n'), between = text.find('\0');
  std::istringstream line(text.substr(0, line_end));
  line.imbue(std::locale::classic());
  for (std::size_t slot = 0; line >> slot;) binned_.bins.push_back(slot);
  proof_ = ir::parse(text.substr(line_end + 1, between - line_end - 1));
  tunings_ = ir::parse(text.substr(between + 1));
}

bool Guard::has_room_for_bins(const Launch& launch) const {
  return std::ranges::all_of(binned_.bins, [&](std::size_t slot) {
    const ArrayArgument& array = *std::ranges::find(launch.arrays, slot, &ArrayArgument::slot);
    return array.begin == array.offset && array.end - array.begin <= binned_.bin_bytes();
  });
}

Body Guard::choose(const Launch& launch) const {
  if (!evaluate(proof_, launch)[0]) return {};
  const auto [packs, warps, columns, has_short_rows] = evaluate(tunings_, launch);
  return {
      true,
      {is_narrow(launch, proof_.arguments), packs, warps, !warps && !binned_.bins.empty() && has_room_for_bins(launch),
       columns, has_short_rows ? static_cast<int>(launch.shape.back()) : 0}};
}

}  // namespace kc::runtime::cuda
