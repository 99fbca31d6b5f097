// Where the lanes of a warp are in the program. Those that are at one instruction run it together.
#pragma once
#include <random>

#include "tests/runtime/devices/cuda/standin/ptx/program.hpp"

namespace kc::standin::ptx {

class RunningWarp {
 public:
  /// With `random`, the lanes split into two teams at the start and after each synchronisation, and one team runs ahead
  /// of the other.
  RunningWarp(const Program& program, const Launch& launch, std::span<std::byte> shared, std::mt19937_64* random);

  void start(const Triple& block, unsigned first_thread);

  /// Runs until each lane has ended, is at a barrier, or has gone once round a loop that may wait for another thread.
  /// Returns whether some have done the last.
  bool run();

  /// For when run() has returned false: the instruction at which a lane waits for the block, or -1 if it has ended.
  int barrier_of(int lane) const;

  /// The one at which all lanes wait, -1 if all have ended, and otherwise -2.
  int common_barrier() const;

  Mask lanes() const { return lanes_; }
  Mask votes(int predicate) const;
  void pass_barrier(const Instruction& barrier, bool vote);

 private:
  enum class Status : std::uint8_t { Ready, Polling, AtWarpSync, AtBarrier };

  struct Path {
    Status status;
    int team, at;
    Mask lanes;
    auto operator<=>(const Path&) const = default;
  };

  void add(Path path);
  void release(int at, Mask lanes);
  void follow(Path path);
  void jump(Path path, const Instruction& instruction, Mask taking);
  void meet(int at);
  [[noreturn]] void report_stuck(const Path& waiting) const;

  Warp warp_;
  std::mt19937_64* random_;
  unsigned first_thread_ = 0;
  Mask lanes_ = 0;
  Mask have_polled_ = 0;
  std::vector<Path>
      paths_;  ///< In order, so the first is the one to run. The lowest instruction first joins them soonest.
};

}  // namespace kc::standin::ptx
