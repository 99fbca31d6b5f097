// The values of a batch. Most of a kernel's arithmetic is on addresses, which go up evenly from lane to lane or not at
// all, so such a register is kept as two numbers, and is written out only for an operation that needs each lane.
#pragma once
#include <vector>

#include "compiler/ir/type.hpp"

namespace kc::runtime::interpreter {

using Lanes = std::vector<int>;  ///< Those that are running, in order.

inline bool has_gaps(const Lanes& lanes) { return lanes.back() - lanes.front() >= std::ssize(lanes); }

/// Most often the lanes are a range, which makes for a faster loop.
template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(const Lanes& lanes, const Visit& visit) {
  if (lanes.empty() || has_gaps(lanes)) {
    for (const int lane : lanes) visit(lane);
  } else {
    for (std::int64_t lane = lanes.front(), last = lanes.back(); lane <= last; ++lane) visit(lane);
  }
}

/// A linear value. It must give the exact bits of every lane, so a narrow integer that wraps in the batch is not one.
struct Line {
  ir::Bits base = 0, step = 0;
  ir::Bits at(std::int64_t lane) const { return base + step * lane; }
};

/// All start as zero.
class Registers {
 public:
  Registers(int count, int width) : width_(width), states_(count), lanes_(static_cast<std::size_t>(count) * width) {}

  int width() const { return width_; }

  /// Null if the register has a value of its own for each lane.
  const Line* line(int reg) const { return states_[reg].is_line ? &states_[reg].line : nullptr; }
  bool is_uniform(int reg) const { return states_[reg].is_line && states_[reg].line.step == 0; }
  bool is_zero(int reg) const { return is_uniform(reg) && states_[reg].line.base == 0; }
  ir::Bits value(int reg, int lane) { return states_[reg].is_line ? states_[reg].line.at(lane) : start_of(reg)[lane]; }

  const ir::Bits* read(int reg) {
    if (!states_[reg].has_lanes) write_out(reg);
    return start_of(reg);
  }

  /// To write to some lanes, and keep the others.
  ir::Bits* change(int reg) {
    read(reg);
    return overwrite(reg);
  }

  /// To write to some lanes, when the others no longer matter.
  ir::Bits* overwrite(int reg) {
    states_[reg].is_line = false;
    states_[reg].has_lanes = true;
    return start_of(reg);
  }

  void set(int reg, Line line) {
    Contents& state = states_[reg];
    state.has_lanes &= state.is_line && state.line.base == line.base && state.line.step == line.step;
    state.is_line = true;
    state.line = line;
  }

  /// Afterwards the other lanes of `to` are unspecified.
  void copy(int to, int from, const Lanes& lanes);

  /// The other lanes of `to` keep their values.
  void merge(int to, int from, const Lanes& lanes);

 private:
  struct Contents {
    Line line;
    bool is_line = true, has_lanes = true;
  };

  ir::Bits* start_of(int reg) { return &lanes_[static_cast<std::size_t>(reg) * width_]; }
  void write_out(int reg);

  int width_;
  std::vector<Contents> states_;
  std::vector<ir::Bits> lanes_;
};

}  // namespace kc::runtime::interpreter
