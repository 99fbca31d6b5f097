#include "runtime/devices/checker/probed_program.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/text.hpp"

namespace kc::runtime::checker {

using namespace ir;

ProbedProgram::ProbedProgram(Module module, std::span<const Bits> undefined, bool prints)
    : program(std::move(module), static_cast<int>(undefined.size())),
      argument_granules(program.module.arguments.size(), 3),
      shadows_(static_cast<int>(undefined.size())),
      prints_(prints),
      is_plain_(program.registers) {
  for (const auto& [leaf, reg] : std::vector(program.leaves)) {
    is_plain_[reg] = leaf->op != Op::Undefined;
    for (int i = 0; i < shadows_ && !is_plain_[reg]; ++i)
      program.leaves.emplace_back(program.module.entry().constant(Type::I64, undefined[i]), reg + 1 + i);
  }
  for (Instruction& function : program.functions) add_probes(function);
}

void ProbedProgram::add_shadows(std::vector<int>& registers) const {
  std::vector<int> all;
  for (const int reg : registers)
    for (int i = 0; i <= shadows_; ++i) all.push_back(reg + i);
  registers = std::move(all);
}

void ProbedProgram::add_probes(Instruction& step) {
  const Op op = step.node->op;
  if (op == Op::Loop || op == Op::Call || step.kind == Kind::Terminator) add_shadows(step.operands);
  add_shadows(step.parameters);
  add_shadows(step.results);
  for (std::vector<Instruction>& region : step.regions) add_probes(region);
}

void ProbedProgram::add_probes(std::vector<Instruction>& region) {
  std::vector<Instruction> probed;
  for (Instruction& step : region) {
    const Node& node = *step.node;
    const bool has_plain_operands = std::ranges::all_of(step.operands, [&](int reg) { return is_plain_[reg]; });
    const bool before = (step.kind == Kind::Check || node.op == Op::If || node.op == Op::Print) && !has_plain_operands;
    const bool after = step.kind == Kind::Pure
                           ? !has_plain_operands || is_float(node.type)
                           : node.accesses_memory() || step.kind == Kind::Object || is_collective(node.op);
    if (node.type != Type::Void) is_plain_[step.result] = !after || step.kind == Kind::Object;
    if (node.accesses_memory()) note_granule(node);

    Instruction probe{&node, interpreter::Program::probe, nullptr, step.result, step.operands};
    if (before || after) {
      const SourcePlace place = node.location ? *node.location : SourcePlace{};
      probe.site = static_cast<int>(sites.size());
      sites.push_back({&node, statements_.try_emplace({place.file, place.line, place.column}, probe.site).first->second,
                       lines_.try_emplace({place.file, place.line}, probe.site).first->second});
    }
    add_probes(step);
    if (before) probed.push_back(probe);
    if (prints_ || node.op != Op::Print) probed.push_back(std::move(step));
    if (after) probed.push_back(probe);
  }
  region = std::move(probed);
}

void ProbedProgram::note_granule(const Node& access) {
  const int granule = std::countr_zero(static_cast<unsigned>(size_of(access.accessed_type())));
  const Node& object = *access.operand(0);
  const bool is_unknown = object.kind() != Kind::Leaf && object.kind() != Kind::Object;
  if (object.kind() != Kind::Leaf) local_granule = std::min(local_granule, granule);
  for (std::size_t i = 0; i < argument_granules.size(); ++i)
    if (is_unknown || (object.op == Op::Argument && object.immediate == i))
      argument_granules[i] = std::min(argument_granules[i], granule);
}

std::string ProbedProgram::place_of(int site) const {
  const Node* node = sites[site].node;
  const Location& place = node && node->location ? node->location : module().location;
  if (!place) return "kernelc's library";
  const std::string calls = describe_calls(place);
  return fmt::format("{}:{}{}", place->file, place->line, calls.empty() ? "" : " (" + calls.substr(2) + ")");
}

Module checked_module(const Specialisation& specialisation, bool logs) {
  const auto built =
      specialisation.fetch("checker", [&] { return print(schedule::lower(specialisation, {}, {})->body); });
  if (logs) specialisation.log("interpreter", built.cached);
  return parse(built.bytes);
}

}  // namespace kc::runtime::checker
