#include "runtime/devices/interpreter/registers.hpp"

#include <algorithm>

namespace kc::runtime::interpreter {

void Registers::write_out(int reg) {
  const Line line = states_[reg].line;
  if (line.step == 0) {
    std::fill_n(start_of(reg), width_, line.base);
  } else {
    std::generate_n(start_of(reg), width_,
                    [value = line.base - line.step, line]() mutable { return value += line.step; });
  }
  states_[reg].has_lanes = true;
}

void Registers::copy(int to, int from, const Lanes& lanes) {
  if (to == from || lanes.empty()) return;
  if (const Line* source = line(from)) return set(to, *source);
  std::copy(start_of(from) + lanes.front(), start_of(from) + lanes.back() + 1, overwrite(to) + lanes.front());
}

void Registers::merge(int to, int from, const Lanes& lanes) {
  const Line *source = line(from), *held = line(to);
  if (source && held && source->base == held->base && source->step == held->step) return;
  ir::Bits* target = change(to);
  if (source)
    return for_each_lane(lanes, [target, line = *source](std::int64_t lane) { target[lane] = line.at(lane); });
  for_each_lane(lanes, [target, values = start_of(from)](std::int64_t lane) { target[lane] = values[lane]; });
}

}  // namespace kc::runtime::interpreter
