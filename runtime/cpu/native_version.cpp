#include "runtime/cpu/native_version.hpp"

#include "compiler/ir/text.hpp"
#include "runtime/reduction.hpp"

namespace kc::runtime::cpu {
namespace {

using native::Status;
using native::Task;

constexpr auto proof = passes::Proof::Interior;

/// Less work than this is not worth handing to another thread.
constexpr double task_nanoseconds = 4000;
constexpr Index tasks_per_thread = 32;

/// How many values one lane of a reduction adds up in a row, which bounds the error of a float sum.
constexpr Index longest_run = 128;

/// A reduction whose indices may each take long has at least this many tiles, for threads to share.
constexpr Index fewest_heavy_tiles = 64;

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

bool is_light(const ir::Module& source) {
  return source.functions.size() == 1 &&
         !contains(source.entry().region(), [](const ir::Node& node) { return node.op == ir::Op::Loop; });
}

}  // namespace

LaneChoice LaneChoice::of(std::span<const Index> shape) {
  constexpr Index fewest_lanes = 8, short_axis = 32;
  if (shape.size() == 1) return {};
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;)
    if (shape[axis] >= fewest_lanes) return {axis, shape[axis] < short_axis};
  return {static_cast<int>(shape.size() - 1), true};
}

/// One thread's part in a launch.
class NativeVersion::Worker final : public Reducer {
 public:
  Worker(NativeVersion& version, const Launch& launch, FirstFault& first, const Tiling& tiles, bool all_proved)
      : version_(version), launch_(launch), first_(first), tiles_(tiles), all_proved_(all_proved) {}

  bool call(Body body, Task task, const Box& box, ir::Bits* totals = nullptr) {
    const Image& image = version_.image(body);
    if (const std::int64_t size = image.header().scratch_size; size > scratch_size_) {
      scratch_.reset(new CacheLine[size / sizeof(CacheLine) + 1]);
      scratch_size_ = size;
    }
    if (image.body()(launch_.slots.data(), &box, reinterpret_cast<std::byte*>(scratch_.get()), &fault_, totals, task) ==
        Status::Done)
      return true;
    first_.offer(version_.module(body), fault_);
    return false;
  }

  // A tile is never split around the guard's box, since the order of its sum would then depend on the arguments.
  bool reduce_tile(Index tile, ir::Bits* total) override {
    const Box box = tiles_[tile];
    return call(all_proved_ || version_.guard_holds(launch_, box) ? proved_body : checked_body, Task::Run, box, total);
  }
  bool join(ir::Bits* totals) override { return call(proved_body, Task::Join, nowhere, totals); }
  bool finish(ir::Bits* total) override { return call(proved_body, Task::Finish, nowhere, total); }

 private:
  static constexpr Box nowhere{};

  NativeVersion& version_;
  const Launch& launch_;
  FirstFault& first_;
  const Tiling& tiles_;
  bool all_proved_;
  ir::FaultRecord fault_;
  std::unique_ptr<CacheLine[]> scratch_;  // NOLINT(*-c-arrays): not to be zeroed.
  std::int64_t scratch_size_ = 0;
};

NativeVersion::NativeVersion(const NativeLibrary& library, std::shared_ptr<const Specialisation> specialisation)
    : library_(library),
      specialisation_(std::move(specialisation)),
      lanes_(LaneChoice::from(specialisation_->choices().shape_class)),
      is_light_(is_light(specialisation_->source())),
      proved_(load(proved_body)) {}

Image NativeVersion::load(Body body) {
  const bool proved = body == proved_body;
  const auto built = specialisation_->fetch(library_.target() + (proved ? " proved" : " checked"), [&] {
    const Choices& choices = specialisation_->choices();
    const std::string text = ir::print(module(body));
    const std::string guard = proved ? ir::print(specialisation_->proved(proof).guard) : "";
    return library_.compile({text.c_str(), proved ? guard.c_str() : nullptr, lanes_.axis, lanes_.is_short, is_light_,
                             choices.fast_math, choices.disjoint, nullptr, nullptr});
  });
  if (proved) specialisation_->log("cpu", built.cached);
  return Image(built.bytes);
}

const Image& NativeVersion::image(Body body) {
  if (body == proved_body) return proved_;
  if (!has_checked_.load(std::memory_order_acquire)) {
    const std::lock_guard lock(mutex_);
    if (!checked_) checked_.emplace(load(checked_body));
    has_checked_.store(true, std::memory_order_release);
  }
  return *checked_;  // NOLINT(bugprone-unchecked-optional-access)
}

const ir::Module& NativeVersion::module(Body body) {
  const ir::Module& whole = body == proved_body ? specialisation_->proved(proof).body : specialisation_->checked();
  if (whole.group.empty()) return whole;
  const std::lock_guard lock(mutex_);
  std::optional<ir::Module>& split = without_barriers_[body];
  if (!split) split = passes::without_barriers(whole);
  return *split;
}

bool NativeVersion::guard_holds(const Launch& launch, const Box& box) const {
  return proved_.body()(launch.slots.data(), &box, nullptr, nullptr, nullptr, Task::Guard) == Status::Done;
}

Index NativeVersion::wanted_tasks(const Launch& launch) const {
  const double worth = static_cast<double>(launch.count) * proved_.header().cost / task_nanoseconds;
  return worth < 2 ? 1 : static_cast<Index>(std::min(worth, static_cast<double>(tasks_per_thread * thread_count())));
}

void NativeVersion::run(const Launch& launch) {
  launch.use_host_memory();
  FirstFault first;
  specialisation_->source().is_reduction() ? reduce(launch, first) : run_each(launch, first);
  first.throw_if_any(launch.name, launch.origin);
}

void NativeVersion::run_each(const Launch& launch, FirstFault& first) {
  const std::size_t rank = launch.shape.size();
  const Box whole = whole_box(launch.shape);
  const bool all_proved = guard_holds(launch, whole);
  const Box interior =
      all_proved ? whole : find_interior(whole, rank, [&](const Box& box) { return guard_holds(launch, box); });
  if (!all_proved) image(checked_body);  // Compiled here, where no worker waits for it.

  const Tiling tiles(launch.shape, wanted_tasks(launch), lanes_.axis, proved_.header().lanes);
  if (all_proved && tiles.count() == 1) {
    Worker(*this, launch, first, tiles, true).call(proved_body, Task::Run, whole);
    return;
  }
  run_tasks(tiles.count(), [&](Index tile) {
    return first.attempt([&] {
      Worker worker(*this, launch, first, tiles, all_proved);
      return split_around(tiles[tile], interior, rank, [&](const Box& box, bool inside) {
        return worker.call(inside ? proved_body : checked_body, Task::Run, box);
      });
    });
  });
}

void NativeVersion::reduce(const Launch& launch, FirstFault& first) {
  const bool all_proved = guard_holds(launch, whole_box(launch.shape));
  if (!all_proved) image(checked_body);
  const Index lanes = proved_.header().lanes;
  const Index tile_size =
      std::clamp(is_light_ ? launch.count : launch.count / fewest_heavy_tiles, lanes, longest_run * lanes);
  const Tiling tiles(launch.shape, detail::divide_up(launch.count, tile_size), lanes_.axis, lanes);
  run_reduction(tiles.count(), wanted_tasks(launch), specialisation_->source().total.size(), first,
                [&] { return Worker(*this, launch, first, tiles, all_proved); });
}

}  // namespace kc::runtime::cpu
