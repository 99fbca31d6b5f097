#include "compiler/tools/cli/bindings.hpp"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/tools/cli/flags.hpp"

namespace kc::cli {
namespace {

bool is_last_stride(const ir::Argument& stride, const ir::Argument& array) {
  return stride.role == ir::Role::Stride && array.role == ir::Role::Buffer && stride.object == array.object &&
         stride.offset == array.offset + ir::stride_offset(array.rank, array.rank - 1);
}

}  // namespace

Constants take_constants(Arguments& arguments) {
  Constants constants;
  while (const auto binding = take_option(arguments, "--const")) {
    const auto [name, values] = llvm::StringRef(*binding).split('=');
    if (name.size() == binding->size()) throw Misuse(fmt::format("--const takes NAME=VALUE, not '{}'", *binding));
    llvm::append_range(constants[name.str()], split_at_commas(values.str()));
  }
  return constants;
}

std::vector<std::string> take_architectures(Arguments& arguments) {
  std::vector<std::string> names;
  for (const std::string& name : take_list(arguments, "--arch"))
    if (!llvm::is_contained(names, name)) names.push_back(name);
  return names;
}

ir::Bits constant_bits(const std::string& name, ir::Type type, const std::string& text) {
  if (type == ir::Type::I1 && (text == "true" || text == "false")) return text == "true";
  if (const auto value = number_from<float>(text); value && type == ir::Type::F32) return ir::bits_of(*value);
  if (const auto value = number_from<double>(text); value && type == ir::Type::F64) return ir::bits_of(*value);
  if (const auto value = number_from<ir::Bits>(text); value && is_integer(type) && *value <= mask_of(type))
    return *value;
  if (const auto value = number_from<std::int64_t>(text);
      value && is_integer(type) && *value < 0 && *value >= signed_min(type))
    return static_cast<ir::Bits>(*value) & mask_of(type);
  throw Failure(fmt::format("'{}' is no value for the Const '{}', which is an {}", text, name, name_of(type)));
}

void bind_last_strides(const ir::Module& kernel, transforms::Bindings& bindings) {
  for (const auto& [stride, value] : llvm::zip(kernel.arguments, bindings.arguments))
    for (const ir::Argument& array : kernel.arguments)
      if (is_last_stride(stride, array)) value = 1;
}

void specialise_or_fail(const schedule::SpecialisedKernel& specialised) {
  const ir::Module& kernel = specialised.source();
  const transforms::Bindings& bindings = specialised.assumptions().bindings;
  std::string missing;
  for (const auto& [argument, value] : llvm::zip(kernel.arguments, bindings.arguments))
    if (argument.role == ir::Role::Constant && !value) missing += fmt::format(" --const {}=VALUE", argument.name);
  const std::string need = fmt::format("the kernel '{}' needs{}", kernel.name, missing);
  const auto is_open = [&](const ir::Node* v) {
    return v->op == ir::Op::Argument && !bindings.arguments[v->immediate];
  };
  if (ir::contains(kernel.entry().region(), [&](const ir::Node& node) {
        return node.op == ir::Op::GroupShape && llvm::any_of(node.operands, is_open);
      }))
    throw Failure(need);
  try {
    specialised.checked();
  } catch (const transforms::Refusal& refusal) {
    throw Failure(missing.empty() ? refusal.what() : need);
  }
}

}  // namespace kc::cli
