// Runs a grid. Blocks and their warps take turns in an order that changes from one launch to the next, but is the same
// in each process.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <list>
#include <numeric>
#include <set>

#include "runtime/system/thread_environment.hpp"
#include "tests/runtime/devices/cuda/standin/ptx/running_warp.hpp"

namespace kc::standin::ptx {
namespace {

std::mt19937_64& random_bits() {
  static auto& generator = *new std::mt19937_64;  // Kernels run from exit handlers too.
  return generator;
}

/// Gives each number below a count once.
class RandomOrder {
 public:
  explicit RandomOrder(std::uint64_t count)
      : count_(count), left_(count), step_(random_bits()() % count), at_(random_bits()() % count) {
    while (std::gcd(step_, count) != 1) ++step_;
  }

  bool is_done() const { return left_ == 0; }

  std::uint64_t next() {
    --left_;
    return at_ = (at_ + step_) % count_;
  }

 private:
  std::uint64_t count_, left_, step_, at_;
};

std::uint64_t count_of(const Triple& size) { return std::uint64_t{size[0]} * size[1] * size[2]; }

class Block {
 public:
  Block(const Program& program, const Launch& launch)
      : program_(program), launch_(launch), shared_(program.shared_bytes) {
    const bool cooperates = program.has_barriers || program.has_fences || program.shared_bytes > 0;
    for (unsigned first = 0; first < count_of(launch.threads); first += warp_size)
      warps_.emplace_back(program, launch, shared_, cooperates && !launch.counts ? &random_bits() : nullptr);
  }

  void start(std::uint64_t number) {
    const Triple& size = launch_.blocks;
    place_ = {static_cast<unsigned>(number % size[0]), static_cast<unsigned>(number / size[0] % size[1]),
              static_cast<unsigned>(number / size[0] / size[1])};
    std::ranges::fill(shared_, std::byte{0xCD});
    for (std::size_t i = 0; i < warps_.size(); ++i) warps_[i].start(place_, i * warp_size);
  }

  /// Runs each warp as far as it can go, and then passes a barrier if all are there. Returns whether the block has
  /// ended.
  bool take_turn() {
    try {
      bool polls = false;
      for (RandomOrder order(warps_.size()); !order.is_done();) polls |= warps_[order.next()].run();
      return !polls && !pass_barrier();
    } catch (const Error& error) {
      throw Error(fmt::format("in block ({}), {}", fmt::join(place_, ", "), error.what()));
    }
  }

 private:
  bool pass_barrier() {
    const int at = warps_[0].common_barrier();
    if (at < -1 || std::ranges::any_of(warps_, [&](const RunningWarp& warp) { return warp.common_barrier() != at; }))
      report_divergence();
    if (at < 0) return false;
    const Instruction& barrier = program_.code[at];
    bool any = false, all = true;
    for (const RunningWarp& warp : warps_) {
      const Mask votes = barrier.operand < 0 ? 0 : warp.votes(barrier.operand);
      any |= votes != 0;
      all &= votes == warp.lanes();
    }
    for (RunningWarp& warp : warps_) warp.pass_barrier(barrier, barrier.needs_all_votes ? all : any);
    if (launch_.counts) ++launch_.counts->barriers;
    return true;
  }

  [[noreturn]] void report_divergence() const {
    const auto barrier_of = [&](int thread) { return warps_[thread / warp_size].barrier_of(thread % warp_size); };
    int waiting = 0, other = 0;
    while (barrier_of(waiting) < 0) ++waiting;
    while (barrier_of(other) == barrier_of(waiting)) ++other;
    throw Error(fmt::format("thread {} waits at a barrier, but thread {} {}", waiting, other,
                            barrier_of(other) < 0 ? "has ended" : "is somewhere else"));
  }

  const Program& program_;
  const Launch& launch_;
  std::vector<std::byte> shared_;
  std::deque<RunningWarp> warps_;
  Triple place_{};
};

/// Blocks that have fences may wait for each other, so several run at once. When those seem stuck, the lowest block
/// that has not started joins them, since a GPU would have started it first.
class Grid {
 public:
  Grid(const Program& program, const Launch& launch)
      : program_(program), launch_(launch), order_(count_of(launch.blocks)) {}

  void run() {
    constexpr std::size_t usually_at_once = 4, most_at_once = 64, patience = 64;
    for (std::size_t idle_turns = 0; !order_.is_done() || !running_.empty();) {
      while (!order_.is_done() && running_.size() < usually_at_once) start(order_.next());
      if (++idle_turns % patience == 0 && running_.size() < most_at_once) {
        while (started_.erase(lowest_)) ++lowest_;
        if (lowest_ < count_of(launch_.blocks)) start(lowest_);
      }
      const auto block = std::next(running_.begin(), static_cast<std::ptrdiff_t>(random_bits()() % running_.size()));
      if (!block->take_turn()) continue;
      spare_.splice(spare_.end(), running_, block);
      idle_turns = 0;
      while (running_.empty() && !order_.is_done()) start(order_.next());
    }
  }

 private:
  void start(std::uint64_t number) {
    if (number < lowest_ || !started_.insert(number).second) return;
    if (spare_.empty()) spare_.emplace_back(program_, launch_);
    running_.splice(running_.end(), spare_, spare_.begin());
    running_.back().start(number);
  }

  const Program& program_;
  const Launch& launch_;
  RandomOrder order_;
  std::list<Block> running_, spare_;
  std::uint64_t lowest_ = 0;         ///< All blocks below this have started,
  std::set<std::uint64_t> started_;  ///< and so have these.
};

}  // namespace

void run(const Program& program, const Launch& launch) {
  const runtime::DefaultFloatEnvironment environment;
  if (program.has_fences) return Grid(program, launch).run();
  Block block(program, launch);
  for (RandomOrder order(count_of(launch.blocks)); !order.is_done();)
    for (block.start(order.next()); !block.take_turn();) continue;
}

}  // namespace kc::standin::ptx
