#include "runtime/core/open_kernel.hpp"

#include <algorithm>

#include "runtime/core/closure.hpp"

namespace kc::runtime {

const std::byte* LinkedKernel::find(const void* closure, std::size_t object) const {
  if (object == 0) return static_cast<const std::byte*>(closure);
  return locate(objects[object], find(closure, objects[object].parent), variables[object]);
}

ir::Bits LinkedKernel::evaluate(const ir::Node& expression, const void* closure) const {
  if (expression.is_constant()) return expression.immediate;
  if (expression.op == ir::Op::Argument) {
    const ir::Argument& argument = arguments[expression.immediate];
    return read_scalar(argument, find(closure, argument.object));
  }
  std::array<ir::Bits, 3> operands{};
  for (std::size_t i = 0; i < expression.operands.size(); ++i) operands[i] = evaluate(*expression.operand(i), closure);
  if (expression.kind() == ir::Kind::Check) return operands[0] < operands[1] ? operands[0] : 0;
  return ir::evaluate(expression, operands);
}

bool LinkedKernel::suits(const void* closure) const {
  return std::ranges::all_of(
      choices, [&](const Choice& choice) { return evaluate(*choice.expression, closure) == choice.value; });
}

Kernel& OpenKernel::linked_for(const void* closure) {
  const auto search = [&] {
    const LinkedKernel* linked = latest_.load(std::memory_order_acquire);
    while (linked && !linked->suits(closure)) linked = linked->earlier.get();
    return linked;
  };
  if (const LinkedKernel* linked = search()) return *linked->kernel;
  const std::lock_guard lock(mutex_);
  if (const LinkedKernel* linked = search()) return *linked->kernel;
  std::unique_ptr<LinkedKernel> linked = link(unit_, name_, closure);
  linked->earlier = std::move(linked_);
  linked_ = std::move(linked);
  latest_.store(linked_.get(), std::memory_order_release);
  return *linked_->kernel;
}

}  // namespace kc::runtime
