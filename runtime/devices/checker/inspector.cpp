// KERNELC_CHECK=races, uninitialised and nan: see compile_inspected.
#include <algorithm>

#include "runtime/devices/checker/array_shadow.hpp"
#include "runtime/devices/checker/checker.hpp"
#include "runtime/devices/checker/findings.hpp"
#include "runtime/devices/interpreter/machine.hpp"

namespace kc::runtime::checker {
namespace {

using namespace ir;
using interpreter::Machine;
using View = WatchedLaunch::View;

/// What the machines of one launch share.
struct Inspection : WatchedLaunch {
  Inspection(const ProbedProgram& probed, const Launch& inspected) : WatchedLaunch(probed, inspected) {
    for (std::size_t span = 0; checks.races && span < spans.size(); ++span) accesses.emplace_back(*this, span);
    for (const View& view : views)
      if (checks.uninitialised)
        shadows.push_back(&ArrayShadow::of(*view.array->buffer, view.array->begin, view.array->end));
  }

  CheckSettings checks = settings();
  std::deque<LaunchAccesses> accesses;  ///< By span.
  std::vector<ArrayShadow*> shadows;    ///< By view.
};

class Inspector final : public interpreter::Watcher {
 public:
  Inspector(Inspection& launch, Machine& machine)
      : launch_(launch),
        machine_(machine),
        registers_(machine.registers),
        private_(machine.private_memory(), launch.code.local_granule),
        shared_(machine.shared_memory(), launch.code.local_granule),
        threads_(machine.width()),
        races_(launch, launch.accesses, threads_, shared_.granules()),
        copies_(machine.width()),
        touches_(threads_) {}

  void start_batch(std::optional<interpreter::Positions> positions) override {
    launch_.number_threads(positions, threads_);
    races_.start_batch();
    finds_races_ = launch_.checks.races && positions;
  }

  void end_batch() override {
    for (int lane = 0; has_copies_ && lane < registers_.width(); ++lane) end_copy(lane);
    has_copies_ = false;
  }

  void watch(const Instruction& probe, const Lanes& lanes) override {
    const Node& node = *probe.node;
    if (node.kind() == Kind::Pure) return compute(probe, lanes);
    if (node.accesses_memory()) return access(probe, lanes);
    if (node.kind() == Kind::Object) return make_object(probe, lanes);
    switch (node.op) {
      case Op::Barrier: return races_.pass_barrier(lanes);
      case Op::WarpBarrier: return races_.pass_warp_barrier(lanes);
      case Op::Shuffle:
      case Op::WarpShuffle:
        for (const int lane : lanes) set(probe.result, lane, get(probe.operands[0], machine_.source_of(probe, lane)));
        return;
      case Op::Ballot: require_defined(probe, probe.operands, lanes, "goes into a ballot"); return unmark(probe.result);
      case Op::If: return require_defined(probe, probe.operands, lanes, "decides a branch");
      case Op::Print: return require_defined(probe, probe.operands, lanes, "is printed");
      case Op::Require: return require_defined(probe, std::span(probe.operands).first(1), lanes, "is checked");
      default: return require_defined(probe, probe.operands, lanes, "is used as an index or a pointer");
    }
  }

 private:
  /// The stores with which one statement fills one element. Copying a struct that is partly uninitialised is no
  /// mistake, so they are judged together.
  struct PendingCopy {
    const View* view = nullptr;
    Bits element = 0;
    int site = 0;
    Origin origin{};  ///< Set while all that they stored is uninitialised.
  };

  /// The operands from which an operation made a NaN.
  struct Birth {
    Bits origin = 0;
    std::array<Bits, 3> operands{};
  };

  Marked get(int reg, int lane) const {
    const Origin origin(registers_.value(reg + 2, lane));
    return {registers_.value(reg, lane), origin ? registers_.value(reg + 1, lane) : 0, origin};
  }

  void set(int reg, int lane, const Marked& marked) const {
    registers_.overwrite(reg + 1)[lane] = marked.undefined;
    registers_.overwrite(reg + 2)[lane] = marked.origin.bits();
  }

  /// A quick test for all the lanes at once, which may miss.
  bool is_unmarked(int reg) const { return registers_.is_zero(reg + 2); }
  void unmark(int reg) const {
    registers_.set(reg + 1, {});
    registers_.set(reg + 2, {});
  }

  void require_defined(const Instruction& probe, std::span<const int> registers, const Lanes& lanes,
                       const char* use) const {
    for (const int reg : registers) {
      if (is_unmarked(reg)) continue;
      const Bits* origins = registers_.read(reg + 2);
      for (const int lane : lanes)
        if (origins[lane] && get(reg, lane).undefined)
          report_uninitialised(launch_, Origin(origins[lane]), probe.site, threads_[lane], use);
    }
  }

  bool has_nan(Type type, int reg, const Lanes& lanes) const {
    if (!is_float(type)) return false;
    if (registers_.is_uniform(reg)) return is_nan(type, registers_.value(reg, 0));
    const Bits magnitude = mask_of(type) >> 1, infinity = real_bits(type, std::numeric_limits<double>::infinity()),
               *values = registers_.read(reg);
    Bits excess = 0;
    interpreter::for_each_lane(lanes, [&](std::int64_t lane) { excess |= infinity - (values[lane] & magnitude); });
    return excess >> 63;
  }

  void compute(const Instruction& probe, const Lanes& lanes) {
    const std::vector<int>& in = probe.operands;
    const Type type = launch_.checks.nans ? probe.node->type : Type::Void;
    if (std::ranges::all_of(in, [&](int reg) { return is_unmarked(reg); }) && !has_nan(type, probe.result, lanes))
      return unmark(probe.result);
    const Bits *a = registers_.read(in[0] + 2), *b = registers_.read(in[in.size() / 2] + 2),
               *c = registers_.read(in.back() + 2);
    const Bits* results = registers_.read(probe.result);
    Bits* origins = registers_.overwrite(probe.result + 2);
    for (const int lane : lanes) {
      origins[lane] = 0;
      if (!(a[lane] | b[lane] | c[lane]) && !is_nan(type, results[lane])) continue;
      std::array<Marked, 3> operands;
      for (std::size_t i = 0; i < in.size(); ++i) operands[i] = get(in[i], lane);
      const Marked result = mark_result(probe, std::span(operands).first(in.size()), results[lane], threads_[lane]);
      if (result.is_made_nan() && result.origin.site() == probe.site)
        birth_of(result.origin) = {result.origin.bits(), {operands[0].value, operands[1].value, operands[2].value}};
      set(probe.result, lane, result);
    }
  }

  /// Only recent ones are kept, since a kernel may make and discard any number of NaNs.
  Birth& birth_of(Origin origin) {
    constexpr std::size_t kept = 4096;
    births_.resize(kept);
    return births_[(origin.thread() + std::size_t{263} * origin.site()) % kept];
  }

  void make_object(const Instruction& probe, const Lanes& lanes) {
    LocalShadow& shadow = probe.node->op == Op::Shared ? shared_ : private_;
    Bits previous = 0;
    for (const int lane : lanes)
      if (const Bits address = registers_.value(probe.result, lane); std::exchange(previous, address) != address)
        shadow.reset(address, probe.node->operand(0)->immediate, launch_.checks.uninitialised);
  }

  void access(const Instruction& probe, const Lanes& lanes) {
    const Node& node = *probe.node;
    const AccessKind use = use_of(node.op);
    require_defined(probe, std::span(probe.operands).first(2), lanes, "is used as an index or a pointer");
    if (access_unmarked(probe, use, lanes)) return;
    const Bits *objects = registers_.read(probe.operands[0]), *offsets = registers_.read(probe.operands[1]);
    const int size = size_of(node.accessed_type());
    const View* named = launch_.argument_of(node);
    if (named && may_race_in(*named)) races_.add(probe, *named, find_touches(probe, *named, lanes));
    Bits origins = 0;
    for (const int lane : lanes) {
      const Bits address = objects[lane] + offsets[lane];
      LocalShadow* local = private_.holds(address) ? &private_ : shared_.holds(address) ? &shared_ : nullptr;
      const View* view = local ? nullptr : launch_.view_of(node, objects[lane], address);
      if (finds_races_ && local == &shared_)
        races_.add_shared(probe, lane, shared_.granule_at(address), size >> launch_.code.local_granule);
      if (view && !named && may_race_in(*view))
        races_.add(probe, *view, {objects[lane], Bits(size), {&offsets[lane], 1}, {&threads_[lane], 1}});

      Marked marked;
      if (use != AccessKind::Write) {
        if (local) marked = local->load(address, size);
        if (view && launch_.checks.uninitialised)
          marked.undefined = shadow_of(*view).load(Index(address - view->buffer), size);
        set(probe.result, lane, marked = as_loaded(probe, lane, marked));
        origins |= marked.origin.bits();
        if (use == AccessKind::Read) continue;
      }
      marked = use == AccessKind::Write ? get(probe.operands[2], lane) : update(probe, lane, marked);
      if (marked.undefined && node.accessed_type() == Type::I1) marked.undefined = 0xFF;
      if (local) local->store(address, size, marked);
      if (view) store_in_array(probe, lane, *view, address, marked);
    }
    if (use != AccessKind::Write && !origins) unmark(probe.result);
  }

  /// The common case: it reads from an array what is initialised, and writes whole elements without marks.
  bool access_unmarked(const Instruction& probe, AccessKind use, const Lanes& lanes) {
    const Node& node = *probe.node;
    const View* view = use == AccessKind::Atomic && is_float(node.type) ? nullptr : launch_.argument_of(node);
    if (!view) return false;
    const int size = size_of(node.accessed_type());
    const bool has_undefined = launch_.checks.uninitialised && shadow_of(*view).has_undefined();
    if (use != AccessKind::Read && (!is_unmarked(probe.operands[2]) || !is_unmarked(probe.operands.back()) ||
                                    size != view->argument->size || has_copies_))
      return false;
    ArrayShadow* shadow = has_undefined ? &shadow_of(*view) : nullptr;
    const bool may_race = may_race_in(*view);
    const AccessBatch batch = shadow || may_race ? find_touches(probe, *view, lanes) : AccessBatch();
    if (use != AccessKind::Write) {
      if (shadow && !shadow->is_defined(batch, view->buffer)) return false;
      unmark(probe.result);
    } else if (shadow) {
      shadow->define(batch, view->buffer);
    }
    if (may_race) races_.add(probe, *view, batch);
    return true;
  }

  AccessBatch find_touches(const Instruction& probe, const View& view, const Lanes& lanes) {
    return touches_.find(view, registers_.value(probe.operands[0], 0), registers_.read(probe.operands[1]),
                         size_of(probe.node->accessed_type()), lanes);
  }

  bool may_race_in(const View& view) const { return finds_races_ && launch_.spans[view.span].is_written; }
  ArrayShadow& shadow_of(const View& view) const { return *launch_.shadows[&view - launch_.views.data()]; }

  /// Memory that nobody has written has no origin, so the load becomes it.
  Marked as_loaded(const Instruction& probe, int lane, Marked held) const {
    held.value = registers_.value(probe.result, lane);
    held.undefined &= mask_of(probe.node->type);
    if (held.undefined && !held.origin.site()) held.origin = {Taint::Unset, probe.site, threads_[lane]};
    if (!held.undefined && !held.is_made_nan()) held.origin = {};
    return held;
  }

  /// What an atomic left where `old` was.
  Marked update(const Instruction& probe, int lane, const Marked& old) {
    const Node& node = *probe.node;
    const Marked a = get(probe.operands[2], lane), b = get(probe.operands.back(), lane);
    for (const Marked* used : {node.op == Op::AtomicSwap ? &a : &old, &a, &b})
      if (used->undefined)
        report_uninitialised(launch_, used->origin, probe.site, threads_[lane], "goes into an atomic update");
    const Bits value = interpreter::updated(node, old.value, a.value, b.value);
    if (!launch_.checks.nans || !is_nan(node.type, value)) return {value};
    if (is_nan(node.type, old.value) && (value == old.value || node.op == Op::AtomicAdd)) return {value, 0, old.origin};
    if (is_nan(node.type, b.value)) return {value, 0, b.origin};
    const Origin origin(Taint::Nan, probe.site, threads_[lane]);
    birth_of(origin) = {origin.bits(), {old.value, a.value}};
    return {value, 0, origin};
  }

  void store_in_array(const Instruction& probe, int lane, const View& view, Bits address, const Marked& marked) {
    const Type type = probe.node->accessed_type();
    const int size = size_of(type);
    const bool is_narrow_nan = type == Type::I16 && (marked.value & 0x7FFF) > 0x7C00;
    if (marked.is_made_nan() && (is_nan(type, marked.value) || is_narrow_nan)) {
      const Birth& birth = birth_of(marked.origin);
      report_nan(launch_, marked.origin, std::span(birth.operands).first(birth.origin == marked.origin.bits() ? 3 : 0),
                 probe.site, WatchedLaunch::describe_element(view, address));
    }
    if (!launch_.checks.uninitialised) return;
    // A copy moves a bit-field by computing with its byte.
    if (marked.origin.kind() == Taint::Derived && size > 1)
      report_stored(lane, {&view, address, probe.site, marked.origin});
    shadow_of(view).store(Index(address - view.buffer), size, marked.undefined);

    const Bits all = mask_of(integer_of_size(size)), bytes = view.argument->size;
    const bool is_unset = (marked.undefined & all) == all;
    const auto& sites = launch_.code.sites;
    if (PendingCopy& copy = copies_[lane];
        address - copy.element < bytes && sites[copy.site].statement == sites[probe.site].statement) {
      if (!is_unset) copy.origin = {};
    } else if (is_unset || Bits(size) < bytes) {
      end_copy(lane);
      has_copies_ = true;
      copy = {&view, address - (address - view.buffer) % bytes, probe.site, is_unset ? marked.origin : Origin()};
    }
  }

  void end_copy(int lane) {
    if (const PendingCopy copy = std::exchange(copies_[lane], {}); copy.origin) report_stored(lane, copy);
  }

  [[noreturn]] void report_stored(int lane, const PendingCopy& copy) const {
    report_uninitialised(launch_, copy.origin, copy.site, threads_[lane],
                         "is stored in " + WatchedLaunch::describe_element(*copy.view, copy.element));
  }

  Inspection& launch_;
  Machine& machine_;
  interpreter::Registers& registers_;
  LocalShadow private_, shared_;
  std::vector<Bits> threads_;  ///< By lane.
  RaceFinder races_;
  std::vector<PendingCopy> copies_;  ///< By lane.
  AccessBatcher touches_;
  std::vector<Birth> births_;
  bool finds_races_ = false, has_copies_ = false;
};

/// The shadows of a variable that was never set.
std::array<Bits, 2> unset_variable() {
  if (!settings().uninitialised) return {};
  return {~Bits{0}, Origin(Taint::Unset, 0, 0).bits()};
}

/// Replaces use_host_memory(), whose write access would look like the host's own. Only an array that the program's own
/// CUDA code shares is on a GPU.
void take_back_from_gpu(const ArrayArgument& array) {
  std::unique_lock lock(array.buffer->mutex);
  if (!array.buffer->mirror) return;
  lock.unlock();
  acquire_on_host(*array.buffer, array.use.writes ? detail::Access::Write : detail::Access::Read);
}

class InspectedExecutable : public Executable {
 public:
  explicit InspectedExecutable(const Specialisation& specialisation)
      : code_(checked_module(specialisation, true), unset_variable(), true) {}

  void run(const Launch& launch) override {
    for (const ArrayArgument& array : launch.arrays) {
      if (!array.buffer) continue;
      take_back_from_gpu(array);
      array.buffer->has_silent_writes = true;
      launch.slots[array.slot] = reinterpret_cast<Bits>(array.buffer->host + array.offset);
    }
    Inspection inspection(code_, launch);
    interpreter::run(code_.program, launch,
                     [&](Machine& machine) { return std::make_unique<Inspector>(inspection, machine); });
  }

 private:
  ProbedProgram code_;
};

}  // namespace

std::unique_ptr<Executable> compile_inspected(const Specialisation& specialisation) {
  return std::make_unique<InspectedExecutable>(specialisation);
}

}  // namespace kc::runtime::checker
