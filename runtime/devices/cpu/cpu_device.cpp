// Native SIMD code on the thread pool. A launch has run by the time it returns.
#include <fmt/core.h>

#include "compiler/schedule/cpu/thresholds.hpp"
#include "runtime/devices/cpu/boxes.hpp"
#include "runtime/devices/cpu/variants.hpp"
#include "runtime/devices/host/privatised_arrays.hpp"
#include "runtime/devices/host/reduction.hpp"
#include "runtime/system/machine.hpp"

namespace kc::runtime {
namespace cpu {
namespace {

using native::Status;
using native::Task;
using Limits = schedule::CpuThresholds;

struct Variant {
  Schedule schedule;
  const Image* image = nullptr;

  const native::ImageHeader& header() const { return image->header(); }

  /// The assumptions of its proof that fail somewhere in the box.
  ir::Bits doubts(const Launch& launch, const Box& box) const {
    ir::Bits found = 0;
    if (schedule.has(Step::Prove)) image->entry()(launch.slots.data(), &box, nullptr, nullptr, &found, Task::Guard);
    return found;
  }

  bool guard_holds(const Launch& launch, const Box& box) const { return doubts(launch, box) == 0; }

  /// `work` is the number of indices, times how much longer their loops are than the cost assumes.
  double nanoseconds(double work) const { return work * header().cost; }

  Index wanted_tasks(double work) const {
    const double worth = nanoseconds(work) / Limits::task_nanoseconds;
    if (worth < 2 || schedule.has_one_thread || thread_count() == 1) return 1;
    const Index threads = thread_count();
    const auto tasks = static_cast<Index>(std::min(worth, static_cast<double>(Limits::tasks_per_thread * threads)));
    return tasks < threads ? tasks : tasks - tasks % threads;  // One task more would keep all the others waiting.
  }
};

/// One thread's calls to the variants of a launch. Each gives false after a fault.
class Caller {
 public:
  Caller(Variants& variants, const ir::Bits* slots, FirstFault& first)
      : variants_(variants), slots_(slots), first_(first) {}

  bool operator()(const Variant& variant, Task task, const Box& box, ir::Bits* accumulators = nullptr) {
    std::array<CacheLine, 256> on_stack;  // To allocate would cost a short task several percent.
    const std::int64_t size = variant.header().scratch_size;
    const bool is_small = size < std::int64_t{sizeof on_stack};
    if (!is_small && size > scratch_size_) {
      scratch_ = std::make_unique_for_overwrite<CacheLine[]>(size / sizeof(CacheLine) + 1);
      scratch_size_ = size;
    }
    auto* const scratch = reinterpret_cast<std::byte*>(is_small ? on_stack.data() : scratch_.get());
    const Status status = variant.image->entry()(slots_, &box, scratch, &fault_, accumulators, task);
    if (variant.schedule.streamed) fence_streaming_stores();
    if (status == Status::Fault) first_.offer(variants_.module(variant.schedule), fault_);
    return status == Status::Done;
  }

 private:
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  Variants& variants_;
  const ir::Bits* slots_;
  FirstFault& first_;
  ir::FaultRecord fault_;
  std::unique_ptr<CacheLine[]> scratch_;  // NOLINT(*-c-arrays): not to be zeroed.
  std::int64_t scratch_size_ = 0;
};

/// See run_reduction.
class NativeReducer {
 public:
  /// `checked` has no image if the guard holds for the whole launch.
  NativeReducer(Caller caller, const Launch& launch, const Tiling& tiles, const Variant& proved, const Variant& checked)
      : call_(std::move(caller)), launch_(launch), tiles_(tiles), proved_(proved), checked_(checked) {}

  // A tile is never split around the guard's box, since the order of its sum would then depend on the arguments.
  bool reduce_tile(Index tile, ir::Bits* accumulator) {
    const Box box = tiles_[tile];
    return call_(!checked_.image || proved_.guard_holds(launch_, box) ? proved_ : checked_, Task::Run, box,
                 accumulator);
  }
  bool join(ir::Bits* accumulators) { return call_(proved_, Task::Join, nowhere, accumulators); }
  bool finish(ir::Bits* accumulator) { return call_(proved_, Task::Finish, nowhere, accumulator); }

 private:
  static constexpr Box nowhere{};

  Caller call_;
  const Launch& launch_;
  const Tiling& tiles_;
  const Variant &proved_, &checked_;
};

/// The part of `box`, from its first corner, that a variant which takes only whole blocks can run.
Box whole_blocks(Box box, const Variant& variant) {
  const auto round_down = [&](int axis, Index unit) { box.end[axis] -= (box.end[axis] - box.first[axis]) % unit; };
  const int axis = variant.schedule.vector_axis.axis;
  if (!variant.header().overlaps_tail || box.end[axis] - box.first[axis] < variant.header().lanes)
    round_down(axis, variant.header().lanes);
  round_down(variant.header().block.axis, variant.header().block.count);
  return box;
}

/// Whether so much of the launch lies inside its outermost indices that it could have a large enough interior.
bool is_mostly_inside(const Launch& launch) {
  double share = 1;
  for (const Index extent : launch.shape) share *= extent > 4 ? 1 - 2 / static_cast<double>(extent) : 1;
  return share >= Limits::least_interior;
}

/// Remembers the variant for the first few shapes that ran in one call, since choosing it again would take longer than
/// such a launch. Any variant that was legal for a shape stays so, as long as no array is huge.
class SmallLaunches {
 public:
  const Variant* find(const Box& whole) const {
    const std::span known(entries_.data(), count_.load(std::memory_order_acquire));
    const auto found = std::ranges::find(known, whole.end, &Entry::shape);
    return found == known.end() ? nullptr : &found->variant;
  }

  void remember(const Box& whole, const Variant& variant) {
    if (count_ == entries_.size()) return;
    const std::lock_guard lock(mutex_);
    if (count_ == entries_.size() || find(whole)) return;
    entries_[count_] = {whole.end, variant};
    ++count_;
  }

 private:
  struct Entry {
    decltype(Box::end) shape;
    Variant variant;
  };

  std::array<Entry, 8> entries_;
  std::atomic<std::size_t> count_ = 0;
  std::mutex mutex_;
};

/// How most of a launch runs.
struct MainPart {
  Schedule chosen;
  Variant variant;  ///< For `chosen`, without coarsening.
  Box interior;     ///< Where the variant's guard holds.
};

/// One specialisation: which variants run which part of a launch, and how threads share it.
class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation)
      : specialisation_(std::move(specialisation)),
        scheduler_(*specialisation_, host_target(DeviceKind::Cpu)),
        variants_(library, *specialisation_, scheduler_.target()),
        is_loop_free_(schedule::is_loop_free(specialisation_->source())) {}

  void run(const Launch& launch) override {
    launch.use_host_memory();
    FirstFault first;
    if (specialisation_->source().is_reduction()) {
      reduce(launch, first);
    } else if (!run_as_before(launch, first)) {
      run_each(launch, first);
    }
    first.throw_if_any(launch.name, launch.origin);
  }

 private:
  Variant variant_of(const Schedule& schedule) { return {schedule, variants_.find(schedule)}; }
  double work_of(const Launch& launch) const {
    return static_cast<double>(launch.count) *
           schedule::loop_stretch(specialisation_->source(), scheduler_.conditions(), launch.facts());
  }
  MainPart choose_main(const Launch& launch);
  bool run_as_before(const Launch& launch, FirstFault& first);
  void run_each(const Launch& launch, FirstFault& first);
  void reduce(const Launch& launch, FirstFault& first);

  std::shared_ptr<const Specialisation> specialisation_;
  Scheduler scheduler_;
  Variants variants_;
  SmallLaunches small_launches_;
  bool is_loop_free_;
};

/// If the guard holds in too small a box, the assumptions that fail are given up: first those that fail in the middle,
/// and then those that fail anywhere.
MainPart CpuExecutable::choose_main(const Launch& launch) {
  const std::size_t rank = launch.shape.size();
  const Box whole = whole_box(launch.shape);
  for (Schedule chosen = scheduler_.choose(launch.facts());;) {
    Schedule uncoarsened = chosen;
    uncoarsened.steps = chosen.steps.without(Step::Coarsen);
    uncoarsened.coarsening = {};
    const Variant main = variant_of(uncoarsened);
    ir::Bits doubts = main.image ? main.doubts(launch, whole) : 0;
    if (main.image && doubts == 0) return {chosen, main, whole};
    if (main.image && main.nanoseconds(work_of(launch)) < Limits::tiny_nanoseconds) {
      const Schedule checked = checked_schedule(chosen, launch.facts(), launch.count);
      return {checked, variant_of(checked), whole};
    }
    if (main.image && is_mostly_inside(launch)) {
      const Box interior = find_interior(whole, rank, [&](const Box& box) { return main.guard_holds(launch, box); });
      if (static_cast<double>(count_of(interior, rank)) >= Limits::least_interior * static_cast<double>(launch.count))
        return {chosen, main, interior};
      if (interior == Box()) doubts = main.doubts(launch, middle_of(whole, rank));
    }
    if (chosen.has(Step::Unroll)) {
      chosen = scheduler_.choose(launch.facts(), StepSet::all().without(Step::Unroll));
    } else {
      chosen.doubts |= doubts;
    }
  }
}

bool CpuExecutable::run_as_before(const Launch& launch, FirstFault& first) {
  const Box whole = whole_box(launch.shape);
  const Variant* variant = small_launches_.find(whole);
  if (!variant || launch.facts().has_huge_array() || !variant->guard_holds(launch, whole)) return false;
  if (!is_loop_free_ && variant->nanoseconds(work_of(launch)) >= 2 * Limits::task_nanoseconds) return false;
  Caller(variants_, launch.slots.data(), first)(*variant, Task::Run, whole);
  return true;
}

void CpuExecutable::run_each(const Launch& launch, FirstFault& first) {
  const auto [chosen, main, interior] = choose_main(launch);
  const Box whole = whole_box(launch.shape);
  const std::size_t rank = launch.shape.size();
  const bool all_proved = interior == whole, is_unrolled = chosen.has(Step::Unroll);
  const Index wanted = main.wanted_tasks(work_of(launch));
  if (all_proved && wanted == 1 && !is_unrolled && !chosen.has(Step::Coarsen)) {
    if (chosen.doubts == 0 && !chosen.has_huge_array) small_launches_.remember(whole, main);
    Caller(variants_, launch.slots.data(), first)(main, Task::Run, whole);
    return;
  }

  // Whole blocks go to `blocked`, the rest of the interior to `rest`, and what is outside it to `checked`.
  const auto [block_axis, block_count] = chosen.coarsening;
  const bool is_coarsened = block_count > 1 && interior.end[block_axis] - interior.first[block_axis] >= block_count;
  const Variant blocked = is_coarsened ? variant_of(chosen) : is_unrolled ? main : Variant{};
  Variant checked;
  const Tiling tiles(launch.shape, wanted, is_coarsened ? block_axis : chosen.vector_axis.axis,
                     is_coarsened ? block_count : main.header().lanes);
  if (const Box last = tiles[tiles.count() - 1]; !all_proved || (is_unrolled && whole_blocks(last, main) != last))
    checked = variant_of(checked_schedule(chosen, launch.facts(), launch.count - count_of(interior, rank)));
  const Variant& rest = is_unrolled ? checked : main;

  PrivatisedArrays copies(launch, scheduler_.conditions().privatisable, tiles.count() > 1 ? chosen.privatised : 0);
  run_tasks(tiles.count(), [&](Index tile) {
    return first.attempt([&] {
      Caller call(variants_, copies.slots(), first);
      if (all_proved && !blocked.image) return call(rest, Task::Run, tiles[tile]);
      return split_around(tiles[tile], interior, rank, [&](const Box& box, bool inside) {
        if (!inside || !blocked.image) return call(inside ? rest : checked, Task::Run, box);
        return split_around(box, whole_blocks(box, blocked), rank, [&](const Box& part, bool is_whole) {
          return call(is_whole ? blocked : rest, Task::Run, part);
        });
      });
    });
  });
  copies.merge();
}

void CpuExecutable::reduce(const Launch& launch, FirstFault& first) {
  const auto [chosen, proved, interior] = choose_main(launch);
  Variant checked;
  if (interior != whole_box(launch.shape)) checked = variant_of(checked_schedule(chosen, launch.facts(), launch.count));

  const Index lanes = proved.header().lanes;
  const Index tile_size = std::clamp(is_loop_free_ ? launch.count : launch.count / Limits::fewest_heavy_tiles, lanes,
                                     Limits::longest_run * lanes);
  const Tiling tiles(launch.shape, detail::divide_up(launch.count, tile_size), chosen.vector_axis.axis, lanes);
  run_reduction(tiles.count(), proved.wanted_tasks(work_of(launch)), specialisation_->source().accumulator.size(),
                first,
                [&] { return NativeReducer({variants_, launch.slots.data(), first}, launch, tiles, proved, checked); });
}

class CpuDevice : public Device {
 public:
  std::string name() const override { return "cpu"; }
  DeviceKind kind() const override { return DeviceKind::Cpu; }
  std::string description() const override { return fmt::format("{}, {} threads", cpu_name(), thread_count()); }

  int shape_class(std::span<const Index> shape) const override { return schedule::VectorAxis::of(shape).number(); }

  std::unique_ptr<Executable> compile(std::shared_ptr<const Specialisation> specialisation) override {
    return std::make_unique<CpuExecutable>(library_, std::move(specialisation));
  }

 private:
  NativeLibrary library_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Device> open_cpu_device() { return std::make_unique<cpu::CpuDevice>(); }

}  // namespace kc::runtime
