// What a GPU would pay for a workload, as the stand-in driver's PTX executor counts it.
#include <fmt/core.h>

#include "tests/bench/measure.hpp"
#include "tests/bench/peers.hpp"
#include "tests/runtime/devices/cuda/standin/control.hpp"

namespace kc::bench {

void print_counts_heading() {
  if (!is_on_standin()) throw Error("--count needs the stand-in driver: run it through ./dev bench");
  fmt::print(
      "Counts from the PTX executor, not speeds. Ratios are over the hand-written CUDA. Local bytes include "
      "spills.\n\n");
  fmt::print("{:<18}{:<14}{:>13}{:>6}{:>6}{:>12}{:>6}{:>9}{:>11}{:>10}{:>9}{:>6}{:>7}{:>6}\n", "workload", "",
             "instructions", "ratio", "FMAs", "sectors", "ratio", "MiB", "conflicts", "barriers", "launches", "regs",
             "spills", "local");
}

bool report_counts(std::string_view name, const Workload& workload) {
  std::vector<standin::Counts> all(workload.contenders.size());
  const standin::Counts* peer = nullptr;
  bool all_right = true;
  for (std::size_t who = 0; who < all.size(); ++who) {
    Contender counted = workload.contenders[who];
    counted.run = [&] {
      sync();
      standin::find_control()->counts = &all[who];
      workload.contenders[who].run();
      counted.wait();
      standin::find_control()->counts = nullptr;
    };
    if (counted.name == hand_written) peer = &all[who];
    if (check(workload, counted) <= workload.tolerance) continue;
    fmt::print("{:<18}{:<14}WRONG\n", name, counted.name);
    all_right = false;
  }
  for (std::size_t who = 0; who < all.size(); ++who) {
    const standin::Counts& own = all[who];
    const auto ratio = [&](long standin::Counts::* count) {
      return peer && peer != &own
                 ? fmt::format("{:.2f}", static_cast<double>(own.*count) / static_cast<double>(peer->*count))
                 : "";
    };
    fmt::print("{:<18}{:<14}{:>13}{:>6}{:>5}%{:>12}{:>6}{:>9.1f}{:>11}{:>10}{:>9}{:>6}{:>7}{:>6}\n", who ? "" : name,
               workload.contenders[who].name, own.instructions, ratio(&standin::Counts::instructions),
               100 * own.fmas / std::max(own.instructions, 1L), own.sectors, ratio(&standin::Counts::sectors),
               static_cast<double>(own.bytes) * 0x1p-20, own.bank_conflicts, own.barriers, own.launches, own.registers,
               own.spilled, own.local);
  }
  std::fflush(stdout);
  return all_right;
}

}  // namespace kc::bench
