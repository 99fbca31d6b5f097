#include "tests/runtime/devices/cuda/standin/ptx/running_warp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace kc::standin::ptx {

using Flow = Instruction::Flow;

RunningWarp::RunningWarp(const Program& program, const Launch& launch, std::span<std::byte> shared,
                         std::mt19937_64* random)
    : warp_{program, launch, shared,
            std::make_unique_for_overwrite<Lanes[]>(program.register_count),                // NOLINT(*-c-arrays)
            std::make_unique_for_overwrite<std::byte[]>(program.local_bytes * warp_size)},  // NOLINT(*-c-arrays)
      random_(random) {
  for (const auto& [number, value] : program.constants) warp_[number].fill(value);
}

void RunningWarp::start(const Triple& block, unsigned first_thread) {
  const Triple& threads = warp_.launch.threads;
  first_thread_ = first_thread;
  lanes_ = ~Mask{0} >> (warp_size - std::min<unsigned>(warp_size, threads[0] * threads[1] * threads[2] - first_thread));
  for (const auto& [kind, axis, number] : warp_.program.specials) {
    using enum Program::Special::Kind;
    Lanes& values = warp_[number];
    const unsigned inner = axis == 0 ? 1 : axis == 1 ? threads[0] : threads[0] * threads[1];
    if (kind == Threads || kind == Block || kind == Blocks) {
      values.fill((kind == Threads ? threads : kind == Block ? block : warp_.launch.blocks)[axis]);
      continue;
    }
    for (unsigned lane = 0; lane < warp_size; ++lane)
      values[lane] = kind == Thread ? (first_thread + lane) / inner % threads[axis]
                     : kind == Lane ? lane
                                    : (1U << lane) - 1;
  }
  release(warp_.program.start, lanes_);
}

Mask RunningWarp::votes(int predicate) const {
  const Lanes& values = warp_[predicate];
  Mask mask = 0;
  for (int lane = 0; lane < warp_size; ++lane) mask |= static_cast<Mask>(values[lane] & 1) << lane;
  return mask & lanes_;
}

void RunningWarp::add(Path path) {
  if (path.lanes == 0) return;
  if (path.status >= Status::AtWarpSync) path.team = 0;
  const auto place = std::ranges::lower_bound(paths_, Path{path.status, path.team, path.at, 0});
  if (place != paths_.end() && place->status == path.status && place->team == path.team && place->at == path.at) {
    place->lanes |= path.lanes;
  } else {
    paths_.insert(place, path);
  }
}

void RunningWarp::release(int at, Mask lanes) {
  const Mask behind = random_ ? static_cast<Mask>((*random_)()) : 0;
  add({Status::Ready, 0, at, lanes & ~behind});
  add({Status::Ready, 1, at, lanes & behind});
}

bool RunningWarp::run() {
  const auto has = [&](Status status) { return std::ranges::count(paths_, status, &Path::status) > 0; };
  if (has(Status::Polling))
    for (const Path& path : std::exchange(paths_, {}))
      add({path.status == Status::Polling ? Status::Ready : path.status, path.team, path.at, path.lanes});
  while (!paths_.empty() && paths_[0].status == Status::Ready) {
    const Path path = paths_[0];
    paths_.erase(paths_.begin());
    follow(path);
  }
  if (!paths_.empty() && paths_[0].status == Status::AtWarpSync) report_stuck(paths_[0]);
  return has(Status::Polling);
}

// Stops at a jump, and where it catches up with another path of its team.
void RunningWarp::follow(Path path) {
  const bool has_rival = !paths_.empty() && paths_[0].status == Status::Ready && paths_[0].team == path.team;
  const int rival = has_rival ? paths_[0].at : -1;
  Counts* const counts = warp_.launch.counts;
  for (; path.at != rival; ++path.at) {
    const Instruction& instruction = warp_.program.code[path.at];
    Mask taking = path.lanes;
    if (instruction.guard >= 0)
      taking &= instruction.guard_value ? votes(instruction.guard) : ~votes(instruction.guard);
    if (counts) counts->instructions += !instruction.is_free, counts->fmas += instruction.is_fma;
    if (taking == 0) continue;
    if (instruction.polls) have_polled_ |= taking;
    try {
      if (instruction.action && instruction.flow != Flow::WarpSync) instruction.action(warp_, taking);
    } catch (const Error& error) {
      throw Error(fmt::format("in the warp of thread {}, '{}': {}", first_thread_, instruction.text, error.what()));
    }
    if (instruction.flow == Flow::Next) continue;
    add({Status::Ready, path.team, path.at + 1, path.lanes & ~taking});
    if (instruction.flow == Flow::Jump) jump(path, instruction, taking);
    if (instruction.flow == Flow::Barrier) add({Status::AtBarrier, 0, path.at, taking});
    if (instruction.flow == Flow::WarpSync) {
      add({Status::AtWarpSync, 0, path.at, taking});
      meet(path.at);
    }
    return;
  }
  add(path);
}

void RunningWarp::jump(Path path, const Instruction& instruction, Mask taking) {
  const auto go = [&](int target, Mask lanes) {
    const bool gives_way = target <= path.at && (have_polled_ & lanes);
    if (gives_way) have_polled_ &= ~lanes;
    add({gives_way ? Status::Polling : Status::Ready, path.team, target, lanes});
  };
  if (instruction.operand < 0) return go(instruction.targets[0], taking);
  for_each_lane(taking, [&](int lane) {
    go(instruction.targets.at(static_cast<std::uint32_t>(warp_[instruction.operand][lane])), Mask{1} << lane);
  });
}

// Lets go of each set of lanes that has come in full.
void RunningWarp::meet(int at) {
  const Instruction& instruction = warp_.program.code[at];
  const auto place = std::ranges::lower_bound(paths_, Path{Status::AtWarpSync, 0, at, 0});
  Mask waiting = place->lanes;
  paths_.erase(place);
  const auto mask_of = [&](int lane) { return static_cast<Mask>(warp_[instruction.operand][lane]); };
  const auto refuse = [&](int lane, std::string_view what) {
    throw Error(fmt::format("thread {} {}, at '{}'", first_thread_ + lane, what, instruction.text));
  };
  for (Mask left = waiting; left != 0;) {
    const int first = std::countr_zero(left);
    const Mask members = mask_of(first);
    if (!(members >> first & 1)) refuse(first, "is not in the mask of its own shuffle");
    if (members & ~lanes_) refuse(first, "shuffles with a lane that the block does not have");
    for_each_lane(members & left, [&](int lane) {
      if (mask_of(lane) != members) refuse(lane, "shuffles with another mask than its warp");
    });
    left &= ~members;
    if (members & ~waiting) continue;
    if (instruction.action) instruction.action(warp_, members);
    waiting &= ~members;
    release(at + 1, members);
  }
  add({Status::AtWarpSync, 0, at, waiting});
}

void RunningWarp::report_stuck(const Path& waiting) const {
  const int lane = std::countr_zero(waiting.lanes);
  const Instruction& instruction = warp_.program.code[waiting.at];
  const int other = std::countr_zero(static_cast<Mask>(warp_[instruction.operand][lane]) & ~waiting.lanes);
  throw Error(fmt::format("thread {} waits at a shuffle, but thread {} {}: '{}'", first_thread_ + lane,
                          first_thread_ + other, barrier_of(other) < 0 ? "has ended" : "is somewhere else",
                          instruction.text));
}

int RunningWarp::barrier_of(int lane) const {
  const auto found = std::ranges::find_if(paths_, [&](const Path& path) { return path.lanes >> lane & 1; });
  return found == paths_.end() ? -1 : found->at;
}

int RunningWarp::common_barrier() const { return paths_.empty() ? -1 : paths_[0].lanes == lanes_ ? paths_[0].at : -2; }

void RunningWarp::pass_barrier(const Instruction& barrier, bool vote) {
  if (barrier.vote_result >= 0) warp_[barrier.vote_result].fill(vote);
  const int at = paths_[0].at;
  paths_.clear();
  release(at + 1, lanes_);
}

}  // namespace kc::standin::ptx
