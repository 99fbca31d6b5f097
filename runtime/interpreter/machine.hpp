// The reference meaning of the IR: each operation runs for a whole batch of launch indices before the next starts.
// A batch holds whole groups, whose threads therefore meet at every barrier by themselves.
#pragma once

#include "compiler/ir/fault_record.hpp"
#include "compiler/passes/frame.hpp"

namespace kc::runtime::interpreter {

/// A module with a register for each value. Threads share it.
class Program {
 public:
  explicit Program(ir::Module code);

  /// Runs a Pure operation on the lanes [first, end).
  using Evaluator = void (*)(const ir::Node&, ir::Bits* result, const ir::Bits* a, const ir::Bits* b, const ir::Bits* c,
                             int first, int end);

  struct Step {
    const ir::Node* node;
    Evaluator evaluate = nullptr;
    int result = 0;  ///< Also the number of a construct, or of the one that an exit leaves.
    std::vector<int> operands{}, parameters{}, results{};
    std::vector<std::vector<Step>> regions{};
  };

  /// The same for every version, since it decides the order of a reduction.
  static constexpr int reduction_batch = 128;

  ir::Module module;
  passes::Frame frame, shared;
  int group_size;
  std::vector<Step> functions;
  std::vector<std::pair<const ir::Node*, int>> leaves;
  std::vector<std::vector<std::max_align_t>> globals;
  int registers = 0, constructs = 0;
  int batch = 0;  ///< Indices or groups in a batch: fewer for a large kernel, so that its registers stay in the cache.

 private:
  Step translate(const ir::Node& node);
  int register_of(const ir::Node* value);

  std::unordered_map<const ir::Node*, int> numbers_;
};

/// One thread's registers and private memory.
class Machine {
 public:
  Machine(const Program& program, std::span<const ir::Bits> slots, std::span<const std::int64_t> shape,
          std::int64_t most);

  /// Runs the indices whose row-major positions are [first, end).
  void run(std::int64_t first, std::int64_t end);

  /// The same for a reduction, giving their total.
  void reduce(std::int64_t first, std::int64_t end, ir::Bits* total);

  /// Runs a phase of a reduction once. Its results take the place of its first arguments.
  void call(ir::Phase phase, ir::Bits* values);

  /// Once there is one, nothing more runs.
  const std::optional<ir::FaultRecord>& fault() const { return fault_; }

 private:
  using Step = Program::Step;
  using Lanes = std::vector<int>;  ///< Those that are running, in order.

  ir::Bits* at(int reg) { return &registers_[static_cast<std::size_t>(reg) * width_]; }
  static Lanes first_lanes(std::int64_t count);
  Lanes start_batch(std::int64_t first, std::int64_t end);
  void make_object(const Step& step, const Lanes& lanes);
  void take_effect(const Step& step, Lanes& lanes);
  void move(const std::vector<int>& to, const std::vector<int>& from, const Lanes& lanes);
  void execute(const std::vector<Step>& region, Lanes& lanes, const Step& construct);
  void enter(const Step& construct, Lanes& lanes);
  void access(const Step& step, const Lanes& lanes);
  void print(const Step& step, const Lanes& lanes);
  void check(const Step& step, const Lanes& lanes);

  const Program& program_;
  std::span<const std::int64_t> shape_;
  int width_;
  std::vector<ir::Bits> registers_;
  std::vector<std::max_align_t> private_memory_, shared_memory_;
  std::vector<Lanes> waiting_;  ///< At the end of each construct.
  std::vector<Lanes> others_;   ///< For the second arm of each if.
  std::vector<ir::Bits> staging_;
  std::vector<ir::Coordinates> indices_;  ///< Of each lane, as a fault would give it.
  std::optional<ir::FaultRecord> fault_;
};

}  // namespace kc::runtime::interpreter
