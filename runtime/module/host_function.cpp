// Reads host code, and makes sure that the machine can take each operation as it stands.
#include "runtime/module/host_function.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/text.hpp"

namespace kc::runtime {
namespace {

using ir::Op;
using ir::Service;
using enum ir::Type;

void add_view(ir::Types& types, int rank) {
  types.push_back(Ptr);
  types.insert(types.end(), ir::view_operands(rank) - 1, I64);
}

bool is_for_the_host(const ir::Node& node) {
  switch (node.kind()) {
    case ir::Kind::Leaf:
      return node.op == Op::Constant || node.op == Op::Undefined || node.op == Op::Global || node.op == Op::FunctionRef;
    case ir::Kind::Object: return node.op == Op::Private;
    case ir::Kind::Effect: return node.op == Op::Call || node.op == Op::CallPointer || node.op == Op::Print;
    default: return node.op != Op::EachThread;
  }
}

}  // namespace

Cell Cell::of(const detail::Handle& array) {
  if (!array.storage()) return {};
  return {reinterpret_cast<ir::Bits>(array.storage()->host), std::make_shared<HostMemory>(array, std::string())};
}

Cell Cell::of(std::string bytes) {
  auto memory = std::make_shared<HostMemory>(detail::Handle(), std::move(bytes));
  return {reinterpret_cast<ir::Bits>(memory->bytes.data()), std::move(memory)};
}

HostFunction::HostFunction(const ModuleFile::StoredFunction& stored, std::deque<Kernel>& kernels)
    : module_(ir::parse(stored.code)), takes_options_(stored.takes_options) {
  for (const std::size_t number : stored.kernels) kernels_.push_back(&kernels[number]);
  Cells globals;
  for (const ir::Global& global : module_.globals)
    globals.emplace_back(Cell::of(global.bytes)).memory->is_constant = true;
  for (const ir::Function& function : module_.functions) {
    const auto* known = std::ranges::find(ir::service_names, function.name());
    if (known == ir::service_names.end() && function.name().starts_with("kc."))
      throw ModuleError(fmt::format("is from a newer kernelc: it needs the service {}", ir::quote(function.name())));
    services_.push_back(known == ir::service_names.end()
                            ? std::nullopt
                            : std::optional(static_cast<Service>(known - ir::service_names.begin())));
  }
  check_entry(stored.signature);
  for (const ir::Function& function : module_.functions) {
    Cells& frame = frames_.emplace_back(function.id_limit());
    ir::walk(function.region(), [&](const ir::Node& node) {
      check_node(node);
      for (const ir::Node* operand : node.operands) {
        if (operand->op == Op::Constant) frame[operand->id].bits = operand->immediate;
        if (operand->op == Op::FunctionRef) frame[operand->id].bits = operand->immediate + 1;
        if (operand->op == Op::Global) frame[operand->id] = globals[operand->immediate];
      }
    });
  }
}

void HostFunction::check_entry(const Module::Function& signature) const {
  ir::Types parameters{Ptr, I1, I1}, results;
  for (const Module::Parameter& parameter : signature.parameters) {
    if (parameter.type.rank) {
      add_view(parameters, parameter.type.rank);
    } else {
      parameters.push_back(Ptr);
    }
  }
  if (signature.result.rank) add_view(results, signature.result.rank);
  const ir::Node& entry = module_.entry().body();
  if (types_of(entry.parameters) != parameters || types_of(entry.results) != results)
    ModuleFile::refuse_as_damaged("a function's code does not fit its signature");
}

ir::Types HostFunction::launch_operands(const ir::Node& call) const {
  if (call.operands.empty() || !call.operand(0)->is_constant() || call.operand(0)->immediate >= kernels_.size())
    ModuleFile::refuse_as_damaged("a function launches a kernel that is not there");
  const ir::Module& kernel = kernels_[call.operand(0)->immediate]->module();
  ir::Types types{I64, I1, I1, Ptr, I64, I64};
  types.insert(types.end(), 2 * kernel.index_limits.size(), I64);
  for (const ir::Argument& argument : kernel.arguments) {
    if (argument.role == ir::Role::Buffer && (argument.rank < 1 || argument.rank > 6))
      ModuleFile::refuse_as_damaged("a kernel takes an array of an impossible rank");
    if (argument.type == Ptr) {
      add_view(types, argument.role == ir::Role::Buffer ? argument.rank : 0);
    } else {
      types.push_back(argument.type);
    }
  }
  return types;
}

void HostFunction::check_node(const ir::Node& node) const {
  if (!is_for_the_host(node) ||
      !std::ranges::all_of(node.operands, [](const ir::Node* operand) { return is_for_the_host(*operand); }))
    ModuleFile::refuse_as_damaged("a function's code has an operation that only a kernel may have");
  if (node.op != Op::Call || !services_[node.immediate]) return;
  ir::Types operands, results;
  switch (*services_[node.immediate]) {
    case Service::Allocate: operands = {Ptr, I64, I64, I64, I64, I1}, results = {Ptr}; break;
    case Service::Launch: operands = launch_operands(node); break;
    case Service::Sync: break;
    case Service::IsGpu: results = {I1}; break;
    case Service::Text:
    case Service::Shape: operands = {Ptr, I64, I64}; break;
    case Service::Number: operands = {I64, I1}; break;
    case Service::Throw: operands = {I64}; break;
    case Service::Copy:
      for (int view = 0; view < 2; ++view)
        add_view(operands, std::clamp(static_cast<int>(node.operands.size() / 4) - 1, 1, 6));
      operands.push_back(I64);
      break;
  }
  if (types_of(node.operands) != operands || types_of(node.results) != results)
    ModuleFile::refuse_as_damaged("a function's code asks wrongly for a service");
}

}  // namespace kc::runtime
