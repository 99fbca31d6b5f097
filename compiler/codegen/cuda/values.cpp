#include "compiler/codegen/cuda/values.hpp"

#include <fmt/core.h>

#include "compiler/codegen/cuda/operations.hpp"

namespace kc::cuda {

using ir::Op;

ValueWriter::ValueWriter(const KernelScope& kernel, const ir::Function& function)
    : kernel_(kernel),
      is_in_kernel_(&function == &kernel.module.entry() && kernel.is_in_kernel(0)),
      placement_(function, kernel.memory),
      names_(kernel.names) {
  ir::walk(function.region(), [&](const ir::Node& node) {
    if (ignores_nan_sign(node.op)) return;
    for (const ir::Node* operand : node.operands)
      if (ir::is_float(operand->type)) seen_as_bits_.insert(operand);
  });
}

const std::string& ValueWriter::declare(ScaledValue value) {
  return variables_[value] = names_.take(value.node->name.empty() && value.unit > 1 ? "at" : value.node->name);
}

Expression ValueWriter::index(const ir::Node& leaf) const {
  const bool is_thread = leaf.op == Op::ThreadIndex;
  if (is_in_kernel_) return {(is_thread ? kernel_.thread_indices : kernel_.indices)[leaf.immediate]};
  Expression global{fmt::format("{}.index[{}]", kernel_.thread, leaf.immediate)};
  if (kernel_.module.group.empty()) return global;
  const Expression extent = constant(ir::Type::I64, kernel_.module.group[leaf.immediate], kernel_.prelude);
  return infix(global, is_thread ? "%" : "/", Binding::Product, extent);
}

Expression ValueWriter::name_of(ScaledValue value) const {
  const ir::Node& node = *value.node;
  switch (node.op) {
    case Op::Constant:
      return constant(node.type, value.unit > 1 ? node.integer() / value.unit : node.immediate, kernel_.prelude);
    case Op::Undefined: return constant(node.type, 0, kernel_.prelude);
    case Op::Argument: {
      const Expression name{kernel_.arguments[node.immediate]};
      const bool is_extent = kernel_.module.arguments[node.immediate].role == ir::Role::Extent;
      return is_extent && kernel_.module.threads.is_narrow ? cast("u64", name) : name;
    }
    case Op::Global: return {kernel_.globals[node.immediate]};
    case Op::LaunchExtent: {
      const Expression extent{fmt::format("{}.extent[{}]", kernel_.launch, node.immediate)};
      return kernel_.module.threads.is_narrow ? cast("u64", cast("u32", extent)) : extent;
    }
    case Op::LaunchIndex:
    case Op::ThreadIndex: return index(node);
    default: break;
  }
  const auto found = variables_.find(value);
  if (found == variables_.end()) KC_UNREACHABLE(fmt::format("CUDA source cannot use {}", ir::info(node.op).text));
  return {found->second};
}

Expression ValueWriter::use(ScaledValue value) const {
  if (placement_.is_folded(value)) return computation(value);
  const Op op = value.node->op;
  const bool is_array = value.node->type == ir::Type::Ptr &&
                        (op == Op::Argument || op == Op::Global || value.node->kind() == ir::Kind::Object);
  return is_array ? cast("char*", name_of(value)) : name_of(value);
}

std::vector<Expression> ValueWriter::use_all(const std::vector<ScaledValue>& values) const {
  std::vector<Expression> expressions;
  expressions.reserve(values.size());
  for (const ScaledValue value : values) expressions.push_back(use(value));
  return expressions;
}

Expression ValueWriter::computation(ScaledValue value) const {
  const ir::Node& node = *value.node;
  const std::vector<ScaledValue> values = placement_.operands(value);
  std::vector<Expression> operands = use_all(values);
  if (!node.accesses_memory())
    return operation(node, operands, {kernel_.options.fast_math, seen_as_bits_.contains(&node)}, kernel_.prelude);
  const bool indexed = placement_.is_indexed(node);
  if (indexed) operands[0] = name_of(values[0]);
  return access(node, operands, indexed, kernel_.memory, kernel_.prelude);
}

}  // namespace kc::cuda
