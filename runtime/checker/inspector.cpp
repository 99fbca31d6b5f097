#include "runtime/checker/inspector.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/checker/array_shadow.hpp"
#include "runtime/checker/checker.hpp"
#include "runtime/checker/findings.hpp"
#include "runtime/interpreter/run.hpp"

namespace kc::runtime::checker {
namespace {

using namespace ir;
using interpreter::Machine;
using View = WatchedLaunch::View;

/// What the machines of one launch share.
struct Inspection : WatchedLaunch {
  Inspection(const ProbedProgram& probed, const Launch& inspected) : WatchedLaunch(probed, inspected) {
    for (const Span& span : spans)
      accesses.push_back(span.is_written && checks.races ? LaunchAccesses(span.granules(), group_shift)
                                                         : LaunchAccesses());
    for (const View& view : views)
      if (checks.uninitialised)
        shadows.push_back(&ArrayShadow::of(*view.array->buffer, view.array->begin, view.array->end));
  }

  Settings checks = settings();
  std::vector<LaunchAccesses> accesses;  ///< By span.
  std::vector<ArrayShadow*> shadows;     ///< By view.
};

/// The marks of what a machine's private or shared memory holds.
class LocalShadow {
 public:
  LocalShadow(std::span<const std::byte> memory, int granule)
      : begin_(reinterpret_cast<Bits>(memory.data())),
        granule_(granule),
        undefined_(memory.size()),
        origins_(memory.size() >> granule) {}

  bool holds(Bits address) const { return address - begin_ < undefined_.size(); }
  std::size_t granules() const { return origins_.size(); }
  std::size_t granule_at(Bits address) const { return (address - begin_) >> granule_; }

  void reset(Bits address, std::size_t size, bool undefined) {
    std::fill_n(&undefined_[address - begin_], size, undefined ? 0xFF : 0);
    std::fill_n(&origins_[granule_at(address)], size >> granule_, Origin());
  }

  Marked load(Bits address, int size) const {
    Marked marked;
    for (int i = 0; i < size; ++i) marked.undefined |= Bits{undefined_[address - begin_ + i]} << 8 * i;
    marked.origin = origins_[granule_at(address + (marked.undefined ? std::countr_zero(marked.undefined) / 8 : 0))];
    return marked;
  }

  void store(Bits address, int size, const Marked& marked) {
    for (int i = 0; i < size; ++i)
      undefined_[address - begin_ + i] = static_cast<std::uint8_t>(marked.undefined >> 8 * i);
    std::fill_n(&origins_[granule_at(address)], size >> granule_, marked.origin);
  }

 private:
  Bits begin_;
  int granule_;
  std::vector<std::uint8_t> undefined_;
  std::vector<Origin> origins_;
};

class Inspector final : public interpreter::Watcher {
 public:
  Inspector(Inspection& launch, Machine& machine)
      : launch_(launch),
        machine_(machine),
        private_(machine.private_memory(), launch.code.local_granule),
        shared_(machine.shared_memory(), launch.code.local_granule),
        shared_accesses_(shared_.granules()),
        threads_(machine.width()),
        epochs_(machine.width()),
        copies_(machine.width()) {}

  void start_batch(std::optional<std::int64_t> first) override {
    launch_.number_threads(first, threads_);
    std::ranges::fill(epochs_, ++epoch_);
    finds_races_ = launch_.checks.races && first;
  }

  void end_batch() override {
    for (int lane = 0; lane < machine_.width(); ++lane) end_copy(lane);
  }

  void watch(const Step& probe, const Lanes& lanes) override {
    const Node& node = *probe.node;
    if (node.kind() == Kind::Pure) return compute(probe, lanes);
    if (node.accesses_memory()) return access(probe, lanes);
    if (node.kind() == Kind::Object) return make_object(probe, lanes);
    switch (node.op) {
      case Op::Barrier:
        ++epoch_;
        for (const int lane : lanes) epochs_[lane] = epoch_;
        return;
      case Op::Shuffle:
        for (const int lane : lanes) {
          const int first = lane - lane % launch_.code.program.group_size;
          set(probe.result, lane,
              get(probe.operands[0], first + static_cast<int>(machine_.at(probe.operands[1])[lane])));
        }
        return;
      case Op::If: return require_defined(probe, probe.operands, lanes, "decides a branch");
      case Op::Print: return require_defined(probe, probe.operands, lanes, "is printed");
      case Op::Require: return require_defined(probe, std::span(probe.operands).first(1), lanes, "is checked");
      default: return require_defined(probe, probe.operands, lanes, "is used as an index or a pointer");
    }
  }

 private:
  /// The stores with which one statement fills one element. Copying a struct that is partly uninitialised is no
  /// mistake, so they are judged together.
  struct Copy {
    const View* view = nullptr;
    Bits element = 0;
    int site = 0;
    Origin origin{};  ///< Set while all that they stored is uninitialised.
  };

  struct Birth {
    Bits origin = 0;
    std::array<Bits, 3> operands{};
  };

  Marked get(int reg, int lane) const {
    const Origin origin(machine_.at(reg + 2)[lane]);
    return {machine_.at(reg)[lane], origin ? machine_.at(reg + 1)[lane] : 0, origin};
  }

  void set(int reg, int lane, const Marked& marked) const {
    machine_.at(reg + 1)[lane] = marked.undefined;
    machine_.at(reg + 2)[lane] = marked.origin.bits();
  }

  void require_defined(const Step& probe, std::span<const int> registers, const Lanes& lanes, const char* use) const {
    for (const int reg : registers) {
      const Bits* origins = machine_.at(reg + 2);
      for (const int lane : lanes)
        if (origins[lane] && get(reg, lane).undefined)
          report_uninitialised(launch_, Origin(origins[lane]), probe.site, threads_[lane], use);
    }
  }

  void compute(const Step& probe, const Lanes& lanes) {
    const std::vector<int>& in = probe.operands;
    const Bits *a = machine_.at(in[0] + 2), *b = machine_.at(in[in.size() / 2] + 2), *c = machine_.at(in.back() + 2);
    const Bits* results = machine_.at(probe.result);
    Bits* origins = machine_.at(probe.result + 2);
    const Type type = launch_.checks.nans ? probe.node->type : Type::Void;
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

  void make_object(const Step& probe, const Lanes& lanes) {
    LocalShadow& shadow = probe.node->op == Op::Shared ? shared_ : private_;
    Bits previous = 0;
    for (const int lane : lanes)
      if (const Bits address = machine_.at(probe.result)[lane]; std::exchange(previous, address) != address)
        shadow.reset(address, probe.node->operand(0)->immediate, launch_.checks.uninitialised);
  }

  void access(const Step& probe, const Lanes& lanes) {
    const Node& node = *probe.node;
    const Use use = node.op == Op::Load ? Use::Read : node.op == Op::Store ? Use::Write : Use::Atomic;
    require_defined(probe, std::span(probe.operands).first(2), lanes, "is used as an index or a pointer");
    const Bits *objects = machine_.at(probe.operands[0]), *offsets = machine_.at(probe.operands[1]);
    const int size = size_of(node.accessed_type());
    for (const int lane : lanes) {
      const Bits address = objects[lane] + offsets[lane];
      LocalShadow* local = private_.holds(address) ? &private_ : shared_.holds(address) ? &shared_ : nullptr;
      const View* view = local ? nullptr : launch_.view_of(node, objects[lane], address);
      if (finds_races_ && (view ? launch_.spans[view->span].is_written : local == &shared_))
        add_access(node, view, address, Access(use, probe.site, threads_[lane]), epochs_[lane]);

      Marked marked;
      if (use != Use::Write) {
        if (local) marked = local->load(address, size);
        if (view && launch_.checks.uninitialised)
          marked.undefined = shadow_of(*view).load(Index(address - view->buffer), size);
        set(probe.result, lane, marked = as_loaded(probe, lane, marked));
        if (use == Use::Read) continue;
      }
      marked = use == Use::Write ? get(probe.operands[2], lane) : update(probe, lane, marked);
      if (marked.undefined && node.accessed_type() == Type::I1) marked.undefined = 0xFF;
      if (local) local->store(address, size, marked);
      if (view) store_in_array(probe, lane, *view, address, marked);
    }
  }

  ArrayShadow& shadow_of(const View& view) const { return *launch_.shadows[&view - launch_.views.data()]; }

  void add_access(const Node& node, const View* view, Bits address, Access access, std::uint32_t epoch) {
    const int granule = view ? launch_.spans[view->span].granule : launch_.code.local_granule;
    const std::size_t first = view ? launch_.spans[view->span].granule_at(address) : shared_.granule_at(address);
    for (std::size_t i = first; i < first + (size_of(node.accessed_type()) >> granule); ++i) {
      const Access other = view ? launch_.accesses[view->span].add(i, access, epoch)
                                : add_within_group(shared_accesses_[i], access, epoch, launch_.group_shift);
      if (other)
        report_race(launch_, view ? WatchedLaunch::describe_element(*view, address) : describe_object(launch_, node),
                    other, access);
    }
  }

  /// Memory that nobody has written has no origin, so the load becomes it.
  Marked as_loaded(const Step& probe, int lane, Marked held) const {
    held.value = machine_.at(probe.result)[lane];
    held.undefined &= mask_of(probe.node->type);
    if (held.undefined && !held.origin.site()) held.origin = {Taint::Unset, probe.site, threads_[lane]};
    if (!held.undefined && !held.is_made_nan()) held.origin = {};
    return held;
  }

  /// What an atomic left where `old` was.
  Marked update(const Step& probe, int lane, const Marked& old) {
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

  void store_in_array(const Step& probe, int lane, const View& view, Bits address, const Marked& marked) {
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
    if (Copy& copy = copies_[lane];
        address - copy.element < bytes && sites[copy.site].statement == sites[probe.site].statement) {
      if (!is_unset) copy.origin = {};
    } else if (is_unset || Bits(size) < bytes) {
      end_copy(lane);
      copy = {&view, address - (address - view.buffer) % bytes, probe.site, is_unset ? marked.origin : Origin()};
    }
  }

  void end_copy(int lane) {
    if (const Copy copy = std::exchange(copies_[lane], {}); copy.origin) report_stored(lane, copy);
  }

  [[noreturn]] void report_stored(int lane, const Copy& copy) const {
    report_uninitialised(launch_, copy.origin, copy.site, threads_[lane],
                         "is stored in " + WatchedLaunch::describe_element(*copy.view, copy.element));
  }

  Inspection& launch_;
  Machine& machine_;
  LocalShadow private_, shared_;
  std::vector<BetweenBarriers> shared_accesses_;
  std::vector<Bits> threads_;  ///< This and the next two are by lane.
  std::vector<std::uint32_t> epochs_;
  std::vector<Copy> copies_;
  std::vector<Birth> births_;
  std::uint32_t epoch_ = 0;
  bool finds_races_ = false;
};

/// The shadows of a variable that was never set.
std::array<Bits, 2> unset_variable() {
  if (!settings().uninitialised) return {};
  return {~Bits{0}, Origin(Taint::Unset, 0, 0).bits()};
}

class InspectedVersion : public Version {
 public:
  explicit InspectedVersion(const Specialisation& specialisation)
      : code_(checked_body(specialisation, true), unset_variable(), true) {}

  // Not use_host_memory(), whose write access would pass for the host's own. No device holds a copy to outdate.
  void run(const Launch& launch) override {
    for (const ArrayArgument& array : launch.arrays)
      if (array.buffer) launch.slots[array.slot] = reinterpret_cast<Bits>(array.buffer->host + array.offset);
    Inspection inspection(code_, launch);
    interpreter::run(code_.program, launch,
                     [&](Machine& machine) { return std::make_unique<Inspector>(inspection, machine); });
  }

 private:
  ProbedProgram code_;
};

}  // namespace

std::unique_ptr<Version> compile_inspected(const Specialisation& specialisation) {
  return std::make_unique<InspectedVersion>(specialisation);
}

}  // namespace kc::runtime::checker
