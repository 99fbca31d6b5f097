// The reference meaning of the IR: each operation runs for a whole batch of launch indices before the next starts.
// A batch holds whole groups, whose threads therefore meet at every barrier by themselves.
#pragma once
#include <functional>
#include <span>

#include "runtime/core/device.hpp"
#include "runtime/devices/interpreter/program.hpp"
#include "runtime/devices/interpreter/registers.hpp"

namespace kc::runtime::interpreter {

/// Where the indices or groups of a batch are, counted row-major.
struct Positions {
  std::int64_t first = 0, step = 1;
};

/// Follows one Machine through a program that has probes. It may throw.
class Watcher {
 public:
  virtual ~Watcher() = default;

  /// A reduction's phases other than the step have no positions.
  virtual void start_batch(std::optional<Positions> positions) = 0;
  virtual void watch(const Instruction& probe, const Lanes& lanes) = 0;
  virtual void end_batch() {}
};

class Machine;
using MakeWatcher = std::function<std::unique_ptr<Watcher>(Machine&)>;

/// One thread's registers and private memory.
class Machine {
 public:
  Machine(const Program& program, std::span<const ir::Bits> slots, std::span<const std::int64_t> shape,
          std::int64_t most, const MakeWatcher& make_watcher);

  /// Runs the indices whose row-major positions are [first, end). Both are multiples of Program::step_for.
  void run(std::int64_t first, std::int64_t end);

  /// The same for a reduction, giving their accumulator.
  void reduce(std::int64_t first, std::int64_t end, ir::Bits* accumulator);

  /// Runs a phase of a reduction once. Its results take the place of its first arguments.
  void call(ir::Phase phase, ir::Bits* values);

  /// Once there is one, nothing more runs.
  const std::optional<ir::FaultRecord>& fault() const { return fault_; }

  /// The lane whose value a Shuffle or a WarpShuffle gives to this one.
  int source_of(const Instruction& shuffle, int lane);

  int width() const { return registers.width(); }
  std::span<const std::byte> private_memory() const { return std::as_bytes(std::span(private_memory_)); }
  std::span<const std::byte> shared_memory() const { return std::as_bytes(std::span(shared_memory_)); }

  Registers registers;

 private:
  void run_function(const Instruction& function, Lanes& lanes, std::optional<Positions> positions);
  std::int64_t start_batch(std::int64_t first, std::int64_t end);
  void sort(Lanes& lanes);
  void split(int tested, Lanes& lanes, Lanes& others);
  void leave(const Instruction& exit, Lanes& lanes);
  void make_object(const Instruction& step, const Lanes& lanes);
  void take_ballot(const Instruction& step, const Lanes& lanes);
  void take_effect(const Instruction& step, Lanes& lanes);
  void merge(const std::vector<int>& to, const std::vector<int>& from, const Lanes& lanes);
  void move(const std::vector<int>& to, const std::vector<int>& from, const Lanes& lanes);
  void execute(const std::vector<Instruction>& region, Lanes& lanes, const Instruction& construct);
  void enter(const Instruction& construct, Lanes& lanes);
  void print(const Instruction& step, const Lanes& lanes);
  void record_fault(const Instruction& check, int lane);

  // operations.cpp
  void calculate(const Instruction& step, const Lanes& lanes);
  void access(const Instruction& step, const Lanes& lanes);
  void check(const Instruction& step, const Lanes& lanes);

  const Program& program_;
  ir::Coordinates blocks_;
  std::span<const std::int64_t> shape_;  ///< Of `blocks_`.
  std::vector<ir::Bits> announced_;      ///< For each lane, the operand of its last AtIndex.
  int last_lane_ = 0;                    ///< Of the batch.
  std::vector<std::max_align_t> private_memory_, shared_memory_;
  std::vector<Lanes> waiting_;             ///< At the end of each construct.
  std::vector<Lanes> others_;              ///< For the second arm of each if.
  std::vector<std::uint8_t> is_shuffled_;  ///< For each construct, whether those that wait may be out of order.
  std::vector<std::uint8_t> is_running_;
  std::vector<std::pair<std::size_t, int>> launch_indices_;  ///< Axes and their registers.
  Positions positions_;
  std::optional<ir::FaultRecord> fault_;
  std::unique_ptr<Watcher> watcher_;
};

/// What an atomic leaves in an element that held `old`.
ir::Bits updated(const ir::Node& atomic, ir::Bits old, ir::Bits a, ir::Bits b);

/// Runs a launch, whose slots hold host addresses, on the thread pool. Throws its fault, or what a Watcher threw.
void run(const Program& program, const Launch& launch, const MakeWatcher& make_watcher = {});

}  // namespace kc::runtime::interpreter
