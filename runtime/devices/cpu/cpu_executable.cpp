#include "runtime/devices/cpu/cpu_executable.hpp"

#include <unistd.h>
#include <xmmintrin.h>

#include <fstream>

#include "compiler/analysis/privatisable.hpp"
#include "compiler/transforms/tuning.hpp"
#include "runtime/devices/cpu/boxes.hpp"
#include "runtime/devices/host/privatised_arrays.hpp"
#include "runtime/devices/host/reduction.hpp"

namespace kc::runtime::cpu {
namespace {

using native::Status;
using native::Style;
using native::Task;

/// Less work than this is not worth handing to another thread.
constexpr double task_nanoseconds = 4000;
constexpr Index tasks_per_thread = 32;

/// A launch with fewer indices, or less work, is not worth a body tuned to its shape.
constexpr Index large_launch = 1 << 15;
constexpr double long_nanoseconds = 200'000;

/// How many values one lane of a reduction adds up in a row, which bounds the error of a float sum.
constexpr Index longest_run = 256;

/// A reduction whose indices may each take long has at least this many tiles, for threads to share.
constexpr Index fewest_heavy_tiles = 64;

struct Body {
  Form form;
  const Image* image = nullptr;

  const native::ImageHeader& header() const { return image->header(); }

  bool guard_holds(const Launch& launch, const Box& box) const {
    return image->body()(launch.slots.data(), &box, nullptr, nullptr, nullptr, Task::Guard) == Status::Done;
  }

  double nanoseconds(const Launch& launch) const { return static_cast<double>(launch.count) * header().cost; }

  Index wanted_tasks(const Launch& launch) const {
    const double worth = nanoseconds(launch) / task_nanoseconds;
    return worth < 2 ? 1 : static_cast<Index>(std::min(worth, static_cast<double>(tasks_per_thread * thread_count())));
  }
};

/// One thread's calls to the bodies of a launch. Each gives false after a fault.
class Caller {
 public:
  Caller(Variants& bodies, const ir::Bits* slots, FirstFault& first)
      : variants_(bodies), slots_(slots), first_(first) {}

  bool operator()(const Body& body, Task task, const Box& box, ir::Bits* accumulators = nullptr) {
    if (const std::int64_t size = body.header().scratch_size; size > scratch_size_) {
      scratch_ = std::make_unique_for_overwrite<CacheLine[]>(size / sizeof(CacheLine) + 1);
      scratch_size_ = size;
    }
    const Status status =
        body.image->body()(slots_, &box, reinterpret_cast<std::byte*>(scratch_.get()), &fault_, accumulators, task);
    if (body.form.streamed) _mm_sfence();
    if (status == Status::Fault) first_.offer(variants_.module(body.form), fault_);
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

class NativeReducer final : public Reducer {
 public:
  /// `checked` has no image if the guard holds for the whole launch.
  NativeReducer(Caller caller, const Launch& launch, const Tiling& tiles, const Body& proved, const Body& checked)
      : call_(std::move(caller)), launch_(launch), tiles_(tiles), proved_(proved), checked_(checked) {}

  // A tile is never split around the guard's box, since the order of its sum would then depend on the arguments.
  bool reduce_tile(Index tile, ir::Bits* accumulator) override {
    const Box box = tiles_[tile];
    return call_(!checked_.image || proved_.guard_holds(launch_, box) ? proved_ : checked_, Task::Run, box,
                 accumulator);
  }
  bool join(ir::Bits* accumulators) override { return call_(proved_, Task::Join, nowhere, accumulators); }
  bool finish(ir::Bits* accumulator) override { return call_(proved_, Task::Finish, nowhere, accumulator); }

 private:
  static constexpr Box nowhere{};

  Caller call_;
  const Launch& launch_;
  const Tiling& tiles_;
  const Body &proved_, &checked_;
};

/// What one core can use. On a CPU made of several dies, sysconf gives the sum of theirs.
Index last_cache_bytes() {
  Index kibibytes = 0;
  std::ifstream file("/sys/devices/system/cpu/cpu0/cache/index3/size");
  file.imbue(std::locale::classic());
  file >> kibibytes;
  return kibibytes > 0 ? kibibytes << 10 : sysconf(_SC_LEVEL3_CACHE_SIZE);
}

/// The part of `box`, from its first corner, that a body which takes only whole blocks can run.
Box whole_blocks(Box box, const Body& body) {
  const auto round_down = [&](int axis, Index unit) { box.end[axis] -= (box.end[axis] - box.first[axis]) % unit; };
  round_down(body.form.lane_axis, body.header().lanes);
  round_down(body.header().block.axis, body.header().block.count);
  return box;
}

}  // namespace

CpuExecutable::CpuExecutable(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation)
    : variants_(library, std::move(specialisation)),
      source_(variants_.specialisation().source()),
      plain_{.lane_axis = LaneChoice::from(variants_.specialisation().choices().shape_class).axis},
      summed_(analysis::privatisable_arguments(source_)),
      has_groups_(source_.has_groups()),
      last_index_steers_(source_.rank() > 1 && transforms::last_index_steers(source_)) {
  if (!variants_.specialisation().choices().disjoint ||
      std::ranges::count(summed_, ir::Type::Void) == std::ssize(summed_))
    summed_.clear();
}

void CpuExecutable::run(const Launch& launch) {
  launch.use_host_memory();
  FirstFault first;
  if (source_.is_reduction()) {
    reduce(launch, first);
  } else {
    run_each(launch, first);
  }
  first.throw_if_any(launch.name, launch.origin);
}

/// Those that the launch fills row by row, and that would not stay in the cache anyway, since other things need some
/// too.
native::ArgumentSet CpuExecutable::streamed_arrays(const Launch& launch) const {
  static const Index cache_bytes = std::clamp(last_cache_bytes(), Index{8} << 20, Index{64} << 20);
  constexpr Index long_row = 256, most_bytes_per_index = 128;
  Index touched = 0;
  for (const ArrayArgument& array : launch.arrays) touched += array.end - array.begin;
  native::ArgumentSet chosen = 0;
  for (const ArrayArgument& array : launch.arrays) {
    const Index bytes = array.end - array.begin;
    if (!array.use.reads && bytes >= cache_bytes / 4 && touched >= cache_bytes / 4 * 3 &&
        launch.shape.back() >= long_row && bytes / most_bytes_per_index <= launch.count)
      chosen |= native::set_of(array.slot);
  }
  return chosen;
}

Form CpuExecutable::main_form(const Launch& launch) {
  Form form = plain_;
  form.summed = PrivatisedArrays::choose(launch, summed_);
  if (launch.count < large_launch || has_groups_) return form;
  constexpr Index too_short_for_lanes = 7, longest_unrolled = 16;
  const Index last = launch.shape.back();
  if (last > 1 && last <= (last_index_steers_ ? longest_unrolled : too_short_for_lanes)) {
    Form unrolled = form;
    unrolled.style = Style::Unrolled;
    unrolled.unrolled = static_cast<int>(last);
    for (std::size_t i = 0; i < launch.slots.size(); ++i)
      if (source_.arguments[i].role == ir::Role::Stride && launch.slots[i] == static_cast<ir::Bits>(last))
        unrolled.packed |= native::set_of(i);
    unrolled.lane_axis = LaneChoice::of(launch.shape.first(launch.shape.size() - 1)).axis;
    if (launch.shape[unrolled.lane_axis] >= 4 * longest_unrolled && variants_.find(unrolled)) return unrolled;
  }
  form.streamed = streamed_arrays(launch);
  return form;
}

void CpuExecutable::run_each(const Launch& launch, FirstFault& first) {
  const auto body_of = [&](const Form& form) { return Body{form, variants_.find(form)}; };
  const std::size_t rank = launch.shape.size();
  const Body main = body_of(main_form(launch));
  const Box whole = whole_box(launch.shape);
  const bool all_proved = main.guard_holds(launch, whole);
  Index wanted = main.wanted_tasks(launch);
  if (all_proved && wanted == 1 && main.form == plain_) {
    Caller(variants_, launch.slots.data(), first)(main, Task::Run, whole);
    return;
  }
  const Box interior =
      all_proved ? whole : find_interior(whole, rank, [&](const Box& box) { return main.guard_holds(launch, box); });

  // Whole blocks go to `blocked`, the rest of the interior to `rest`, and what is outside it to `checked`.
  Body blocked = main.form.style == Style::Unrolled ? main : Body{}, rest = main, checked;
  const native::Block jam = main.header().jam;
  if (jam.count > 1 && main.nanoseconds(launch) > long_nanoseconds &&
      interior.end[jam.axis] - interior.first[jam.axis] >= Index{2} * jam.count * thread_count()) {
    Form form = main.form;
    form.style = Style::Jammed;
    form.streamed = 0;  // Its rows would each leave a line half filled.
    blocked = body_of(form);
  }
  if (!all_proved || (main.form.style == Style::Unrolled && whole_blocks(whole, main) != whole)) {
    constexpr Index thin = 32;
    Form form = plain_;
    form.checked = true;
    form.summed = main.form.summed;
    if (launch.count - count_of(interior, rank) < launch.count / thin) form.style = Style::Edge;
    checked = body_of(form);
  }
  if (main.form.style == Style::Unrolled) rest = checked;

  if (main.form.summed) wanted = std::min(wanted, PrivatisedArrays::most_tasks(launch, summed_, main.form.summed));
  const bool is_jammed = blocked.form.style == Style::Jammed;
  const Tiling tiles(launch.shape, wanted, is_jammed ? jam.axis : main.form.lane_axis,
                     is_jammed ? jam.count : main.header().lanes);
  run_tasks(tiles.count(), [&](Index tile) {
    return first.attempt([&] {
      const PrivatisedArrays sums(launch, summed_, main.form.summed);
      Caller call(variants_, sums.slots(), first);
      const bool done = split_around(tiles[tile], interior, rank, [&](const Box& box, bool inside) {
        if (!inside || !blocked.image) return call(inside ? rest : checked, Task::Run, box);
        return split_around(box, whole_blocks(box, blocked), rank, [&](const Box& part, bool is_whole) {
          return call(is_whole ? blocked : rest, Task::Run, part);
        });
      });
      sums.hand_over();
      return done;
    });
  });
}

void CpuExecutable::reduce(const Launch& launch, FirstFault& first) {
  const Body proved{plain_, variants_.find(plain_)};
  Body checked{plain_};
  checked.form.checked = true;
  if (!proved.guard_holds(launch, whole_box(launch.shape))) checked.image = variants_.find(checked.form);
  const Index lanes = proved.header().lanes;
  const Index tile_size = std::clamp(variants_.is_loop_free() ? launch.count : launch.count / fewest_heavy_tiles, lanes,
                                     longest_run * lanes);
  const Tiling tiles(launch.shape, detail::divide_up(launch.count, tile_size), plain_.lane_axis, lanes);
  run_reduction(tiles.count(), proved.wanted_tasks(launch), source_.accumulator.size(), first,
                [&] { return NativeReducer({variants_, launch.slots.data(), first}, launch, tiles, proved, checked); });
}

}  // namespace kc::runtime::cpu
