// A kernel in the form that a Machine runs.
#pragma once
#include <span>
#include <unordered_map>

#include "compiler/analysis/stack_frame.hpp"
#include "compiler/ir/fault_record.hpp"
#include "compiler/ir/module.hpp"
#include "compiler/schedule/schedule.hpp"

namespace kc::runtime::interpreter {

/// A module with a register for each value. Threads share it.
class Program {
 public:
  /// Each value's register is followed by `shadows` more, for a Watcher.
  explicit Program(ir::Module code, int shadows = 0);

  /// Runs a Pure operation on the lanes [first, end).
  using Evaluator = void (*)(const ir::Node&, ir::Bits* result, const ir::Bits* a, const ir::Bits* b, const ir::Bits* c,
                             int first, int end);

  struct Instruction {
    const ir::Node* node;
    ir::Kind kind = node->kind();
    Evaluator evaluate = nullptr;
    int result = 0;  ///< Also the number of a construct, or of the one that an exit leaves.
    std::vector<int> operands{}, parameters{}, results{};
    std::vector<std::vector<Instruction>> regions{};
    int site = 0;  ///< For a Watcher.
  };

  /// The shape over which the entry runs, which is the launch's unless it is coarsened.
  ir::Coordinates blocks_of(std::span<const std::int64_t> shape) const;

  /// How far apart a batch's indices are. Where rows are short and many, a batch takes one index from each.
  std::int64_t step_for(std::span<const std::int64_t> shape) const;

  /// The kind of a step that only hands its node to the Watcher. No operation in a region has it.
  static constexpr ir::Kind probe = ir::Kind::Leaf;

  /// A batch ends with its row if that is so long, for then each launch index is a Line.
  static constexpr std::int64_t long_row = 48;

  /// The same for every variant, since it decides the order of a reduction.
  static constexpr int reduction_batch = 128;

  ir::Module module;
  analysis::StackFrame frame, shared;
  int group_size;
  schedule::ArgumentSet privatised = 0;
  std::vector<ir::Type> added_types;  ///< Of the privatised arrays, by argument.
  std::vector<Instruction> functions;
  std::vector<std::pair<const ir::Node*, int>> leaves;
  std::vector<std::vector<std::max_align_t>> globals;
  int registers = 0, constructs = 0;
  int spare = 0;  ///< The first of the registers in which values wait while a loop's parameters swap.
  int batch = 0;  ///< Indices or groups in a batch: fewer for a large kernel, so that its registers stay in the cache.

 private:
  Instruction translate(const ir::Node& node);
  int register_of(const ir::Node* value);

  int shadows_;
  std::unordered_map<const ir::Node*, int> numbers_;
};

using Instruction = Program::Instruction;

}  // namespace kc::runtime::interpreter
