#include "runtime/devices/interpreter/program.hpp"

#include <cstring>
#include <utility>

#include "compiler/analysis/privatisable.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/ir/semantics.hpp"
#include "runtime/system/machine.hpp"

namespace kc::runtime::interpreter {
namespace {

using namespace ir;

class Expander : public Rewriter {
 public:
  Expander(const Function& source, Builder& builder, const Module& module) : Rewriter(source, builder) {
    for (int axis = 0; axis < module.rank(); ++axis)
      firsts_.push_back(
          builder.mul(builder.on_axis(Op::LaunchIndex, axis), builder.i64(module.threads.count_on(axis))));
  }

 private:
  Node* rewrite_leaf(const Node& leaf) override {
    return leaf.op == Op::LaunchIndex ? firsts_[leaf.immediate] : Rewriter::rewrite_leaf(leaf);
  }

  void rewrite(const Node& node) override {
    if (!is_vector_access(node.op)) return Rewriter::rewrite(node);
    Builder& b = builder();
    const Type type = node.accessed_type();
    Node* array = mapped(node.operand(0));
    for (std::size_t i = 0; i < node.vector_length(); ++i) {
      Node* offset = b.add(mapped(node.operand(1)), b.i64(static_cast<std::int64_t>(i) * size_of(type)));
      if (node.op == Op::LoadVector) bind(node.results[i], b.load(type, array, offset));
      if (node.op == Op::StoreVector) b.store(array, offset, mapped(node.operand(2 + i)));
    }
  }

  Values firsts_;
};

/// Rewrites any target's schedule in terms that the interpreter has: a vector access becomes an access to each element,
/// and the warp of an index becomes a group. On a coarsened axis, the launch index then counts blocks.
Module expand(Module module) {
  const ThreadLayout& threads = module.threads;
  if (threads.threads_per_index > 1) {
    module.group.assign(module.rank(), 1);
    module.group[0] = threads.threads_per_index;
  }
  if (threads.coarsening.count > 1 ||
      contains(module.entry().region(), [](const Node& node) { return is_vector_access(node.op); }))
    for (Function& function : module.functions) rewrite_with<Expander>(function, module);
  return module;
}

/// With `From` Void, the operands' type is read from the node.
template <Op Operation, Type From>
[[gnu::always_inline]] inline void evaluate_lanes(const Node& node, Bits* __restrict result, const Bits* a,
                                                  const Bits* b, const Bits* c, int first, int end) {
  const Type type = node.type, from = From == Type::Void ? node.operand(0)->type : From;
  const std::uint64_t immediate = node.immediate;
  for (int lane = first; lane < end; ++lane)
    result[lane] = compute(Operation, type, from, immediate, a[lane], b[lane], c[lane]);
}

template <Op Operation, Type From>
KC_WIDE_VECTORS void evaluate_in_vectors(const Node& node, Bits* result, const Bits* a, const Bits* b, const Bits* c,
                                         int first, int end) {
  evaluate_lanes<Operation, From>(node, result, a, b, c, first, end);
}

/// The common types get loops of their own, in vectors where the CPU has wide ones.
template <Op Operation>
Program::Evaluator evaluator_for(Type from) {
  if constexpr (info(Operation).kind == Kind::Pure) {
    constexpr char operand = info(Operation).signature[2];
    if (!has_wide_vectors()) from = Type::Void;
    if constexpr (operand == 'b' || Operation == Op::And || Operation == Op::Or || Operation == Op::Xor) {
      if (from == Type::I1) return evaluate_in_vectors<Operation, Type::I1>;
    }
    if constexpr (operand != 'F' && operand != 'f' && operand != 'b') {
      if (from == Type::I32) return evaluate_in_vectors<Operation, Type::I32>;
      if (from == Type::I64) return evaluate_in_vectors<Operation, Type::I64>;
    }
    if constexpr (operand != 'I' && operand != 'i' && operand != 'l' && operand != 'b') {
      if (from == Type::F32) return evaluate_in_vectors<Operation, Type::F32>;
      if (from == Type::F64) return evaluate_in_vectors<Operation, Type::F64>;
    }
    return evaluate_lanes<Operation, Type::Void>;
  }
  return nullptr;
}

/// Whether the node's bits are those of its first operand.
bool passes_on(const Node& node) { return is_range_check(node.op) || node.op == Op::ZExt || node.op == Op::Bitcast; }

constexpr std::array evaluators{
#define KC_OP(name, ...) &evaluator_for<Op::name>,
#include "compiler/ir/opcodes.def"
};

}  // namespace

Program::Program(Module code, int shadows)
    : module(expand(std::move(code))),
      frame(analysis::stack_frame_of(module, Op::Private)),
      shared(analysis::stack_frame_of(module, Op::Shared)),
      group_size(static_cast<int>(module.group_size())),
      shadows_(shadows) {
  for (const Function& function : module.functions) functions.push_back(translate(function.body()));
  for (std::size_t i = 0; i < module.arguments.size(); ++i)
    if (module.arguments[i].is_privatised) privatised |= schedule::set_of(i);
  if (privatised) added_types = analysis::privatisable_arguments(module);
  for (std::size_t i = 0; i < added_types.size(); ++i)  // The cpu device marks any array if it has only one thread.
    if (added_types[i] == Type::Void) privatised &= ~schedule::set_of(i);
  spare = registers;
  bool pauses = false;
  walk(module, [&](const Node& node) {
    pauses |= node.op == Op::Pause;
    registers = std::max(registers, spare + static_cast<int>(node.parameters.size()) * (1 + shadows));
  });
  for (const Global& global : module.globals) {
    auto& aligned = globals.emplace_back(global.bytes.size() / sizeof(std::max_align_t) + 1);
    std::memcpy(aligned.data(), global.bytes.data(), global.bytes.size());
  }
  constexpr std::int64_t cache_bytes = 256 << 10;
  batch =
      static_cast<int>(std::clamp<std::int64_t>(cache_bytes / (std::int64_t{8} * registers + frame.size + 1), 16, 256));
  batch = module.is_reduction() ? reduction_batch : std::max(batch / group_size, 1);
  // The groups of a batch pass their barriers together, so one of them could not wait for another.
  if (!module.group.empty() && pauses) batch = 1;
}

Coordinates Program::blocks_of(std::span<const std::int64_t> shape) const {
  Coordinates blocks{};
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    blocks[axis] = detail::divide_up(shape[axis], module.threads.count_on(axis));
  return blocks;
}

std::int64_t Program::step_for(std::span<const std::int64_t> shape) const {
  const bool has_many_rows = std::reduce(shape.begin(), shape.end() - 1, std::int64_t{1}, std::multiplies()) >= batch;
  return shape.size() > 1 && shape.back() < long_row && has_many_rows && module.group.empty() && !module.is_reduction()
             ? shape.back()
             : 1;
}

int Program::register_of(const Node* value) {
  const auto [entry, is_new] = numbers_.emplace(value, registers);
  if (is_new && value->kind() == Kind::Leaf) leaves.emplace_back(value, registers);
  if (is_new) registers += 1 + shadows_;
  return entry->second;
}

Program::Instruction Program::translate(const Node& node) {
  Instruction step{&node};
  if (node.kind() == Kind::Pure) step.evaluate = evaluators[static_cast<std::size_t>(node.op)](node.operand(0)->type);
  if (passes_on(node) && shadows_ == 0) numbers_.emplace(&node, register_of(node.operand(0)));
  if (node.type != Type::Void) step.result = register_of(&node);
  if (node.kind() == Kind::Construct) step.result = numbers_[&node] = constructs++;
  if (node.op == Op::Exit) step.result = numbers_[node.owner];
  for (const Node* operand : node.operands) step.operands.push_back(register_of(operand));
  for (const Node* parameter : node.parameters) step.parameters.push_back(register_of(parameter));
  for (const Node* result : (node.op == Op::Exit ? *node.owner : node).results)
    step.results.push_back(register_of(result));
  for (const Region& region : node.regions) {
    std::vector<Instruction>& steps = step.regions.emplace_back();
    for (const Node* inner : region) {
      Instruction next = translate(*inner);
      if (next.kind != Kind::Pure || next.result != next.operands[0]) steps.push_back(std::move(next));
    }
  }
  return step;
}

}  // namespace kc::runtime::interpreter
