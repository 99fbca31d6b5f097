// KERNELC_CHECK=compare: see compile_compared.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "runtime/devices/checker/checker.hpp"
#include "runtime/devices/checker/error_bound.hpp"
#include "runtime/devices/checker/sparse_table.hpp"
#include "runtime/devices/checker/watched_launch.hpp"

namespace kc::runtime::checker {
namespace {

using namespace ir;
using interpreter::Machine;
using View = WatchedLaunch::View;

enum class Store : std::uint8_t { None, Plain, Atomic };

/// What the interpreter last stored from a granule on.
struct Stored {
  std::atomic<Bits> event;
  std::atomic<double> error_bound;
};

Bits read_bits(Bits address, int size) {
  Bits bits = 0;
  std::memcpy(&bits, reinterpret_cast<const void*>(address), size);  // NOLINT(performance-no-int-to-ptr)
  return bits;
}

/// The interpreter's side of one launch. Spans that are written are copied.
struct ReferenceRun : WatchedLaunch {
  struct WrittenSpan {
    std::vector<std::max_align_t> memory;
    Bits shift = 0;  ///< From an address of the span to its copy's.
    SparseTable<Stored> stored;
  };

  ReferenceRun(const ProbedProgram& probed, const Launch& compared)
      : WatchedLaunch(probed, compared), copies(spans.size()), slots(launch.slots.begin(), launch.slots.end()) {
    for (std::size_t i = 0; i < spans.size(); ++i) {
      const AddressSpan& span = spans[i];
      if (!span.is_written) continue;
      WrittenSpan& copy = copies[i];
      copy.memory.resize((span.end - span.begin) / sizeof(std::max_align_t) + 2);
      std::byte* first = reinterpret_cast<std::byte*>(copy.memory.data()) + span.begin % sizeof(std::max_align_t);
      std::memcpy(first, reinterpret_cast<const void*>(span.begin), span.end - span.begin);  // NOLINT(*-no-int-to-ptr)
      copy.shift = reinterpret_cast<Bits>(first) - span.begin;
      copy.stored = SparseTable<Stored>(span.granules());
    }
    for (const View& view : views) slots[view.array->slot] += copies[view.span].shift;
  }

  /// Null unless the address is in a copy.
  Stored* stored_at(Bits address) const {
    for (std::size_t i = 0; i < spans.size(); ++i)
      if (const Bits real = address - copies[i].shift;
          spans[i].is_written && real >= spans[i].begin && real < spans[i].end)
        return &copies[i].stored[spans[i].granule_at(real)];
    return nullptr;
  }

  std::vector<WrittenSpan> copies;  ///< By span.
  std::vector<Bits> slots;

  /// Whether some thread may take another path on the device, and so write elsewhere.
  std::atomic<bool> has_strayed{false};
};

/// Keeps the error bound of each value in its one shadow.
class BoundWatcher final : public interpreter::Watcher {
 public:
  BoundWatcher(ReferenceRun& launch, Machine& machine, const std::vector<Freedom>& freedoms)
      : launch_(launch),
        machine_(machine),
        freedoms_(freedoms),
        memories_{machine.private_memory(), machine.shared_memory()},
        threads_(machine.width()),
        strayed_(machine.width()) {
    for (std::size_t i = 0; i < memories_.size(); ++i)
      bounds_[i].resize(memories_[i].size() >> launch.code.local_granule);
  }

  void start_batch(std::optional<interpreter::Positions> positions) override {
    launch_.number_threads(positions, threads_);
    strayed_.assign(strayed_.size(), !positions && launch_.has_strayed);
  }

  void watch(const Instruction& probe, const Lanes& lanes) override {
    const Node& node = *probe.node;
    const std::vector<int>& in = probe.operands;
    for (const int lane : lanes) {
      if (node.kind() == Kind::Pure) {
        std::array<Approximate, 3> operands;
        for (std::size_t i = 0; i < in.size(); ++i) operands[i] = get(in[i], lane);
        set(probe.result, lane,
            error_bound_of(node, std::span(operands).first(in.size()), machine_.registers.value(probe.result, lane),
                           freedoms_[probe.site]));
      } else if (node.accesses_memory()) {
        access(probe, lane);
      } else if (node.kind() == Kind::Object) {
        if (node.op == Op::Private || lane == first_of_group(lane))
          std::fill_n(local_bound(machine_.registers.value(probe.result, lane)),
                      node.operand(0)->immediate >> launch_.code.local_granule, unbounded);
      } else if (node.op == Op::Shuffle || node.op == Op::WarpShuffle) {
        set(probe.result, lane, get(in[0], machine_.source_of(probe, lane)).error_bound);
      } else if (node.op == Op::If || node.op == Op::Ballot || is_range_check(node.op)) {
        if (get(in[0], lane).error_bound != 0) stray(lane);
        if (node.op == Op::Ballot) set(probe.result, lane, 0);
      }
    }
  }

 private:
  Approximate get(int reg, int lane) const {
    return {machine_.registers.value(reg, lane), as_f64(machine_.registers.value(reg + 1, lane))};
  }
  void set(int reg, int lane, double error_bound) const {
    machine_.registers.change(reg + 1)[lane] = bits_of(std::isnan(error_bound) ? unbounded : error_bound);
  }
  int first_of_group(int lane) const { return lane - lane % launch_.code.program.group_size; }

  /// The whole group goes with the thread, since it may read what the thread leaves in shared memory.
  void stray(int lane) {
    if (strayed_[lane]) return;
    std::fill_n(strayed_.begin() + first_of_group(lane), launch_.code.program.group_size, true);
    launch_.has_strayed = true;
  }

  double* local_bound(Bits address) {
    for (std::size_t i = 0; i < memories_.size(); ++i)
      if (const Bits offset = address - reinterpret_cast<Bits>(memories_[i].data()); offset < memories_[i].size())
        return &bounds_[i][offset >> launch_.code.local_granule];
    return nullptr;
  }

  /// What an atomic adds to the error bound of its element.
  double error_of_update(const Instruction& probe, int lane) const {
    const Node& node = *probe.node;
    const Approximate operand = get(probe.operands[2], lane);
    if (node.op == Op::AtomicSwap || node.op == Op::AtomicCas) return unbounded;
    if (!is_float(node.type)) return operand.error_bound;
    const double order = error_of_reordering(node.type, machine_.registers.value(probe.result, lane), operand.value);
    return std::isnan(order) ? unbounded : operand.error_bound + (node.op == Op::AtomicAdd ? order : 0x1p-1074);
  }

  void access(const Instruction& probe, int lane) {
    const Node& node = *probe.node;
    const Approximate object = get(probe.operands[0], lane), offset = get(probe.operands[1], lane);
    if (object.error_bound != 0 || offset.error_bound != 0) stray(lane);
    const Bits address = object.value + offset.value;
    double* local = local_bound(address);
    Stored* stored = local ? nullptr : launch_.stored_at(address);
    const int granules = std::max(size_of(node.accessed_type()) >> launch_.code.local_granule, 1);
    if (node.op == Op::Load) {
      const double error_bound = local    ? *std::max_element(local, local + granules)
                                 : stored ? stored->error_bound.load()
                                          : 0;
      return set(probe.result, lane, error_bound == 0 || is_float(node.type) ? error_bound : unbounded);
    }
    const bool is_plain = node.op == Op::Store;
    const double error_bound = strayed_[lane] ? unbounded
                               : is_plain     ? get(probe.operands[2], lane).error_bound
                                              : error_of_update(probe, lane);
    if (!is_plain) set(probe.result, lane, unbounded);  // The old value depends on who came first.
    if (local) std::fill_n(local, granules, is_plain ? error_bound : *local + error_bound);
    if (!stored) return;
    stored->event.store(Event(is_plain ? Store::Plain : Store::Atomic, probe.site, threads_[lane]).bits(),
                        std::memory_order_relaxed);
    if (is_plain) {
      stored->error_bound.store(error_bound, std::memory_order_relaxed);
    } else {
      stored->error_bound += error_bound;
    }
  }

  ReferenceRun& launch_;
  Machine& machine_;
  const std::vector<Freedom>& freedoms_;
  std::array<std::span<const std::byte>, 2> memories_;
  std::array<std::vector<double>, 2> bounds_;
  std::vector<Bits> threads_;
  std::vector<bool> strayed_;
};

std::string spell_value(Type type, Bits bits) {
  return type == Type::F32   ? fmt::to_string(as_f32(bits))
         : type == Type::F64 ? fmt::to_string(as_f64(bits))
                             : fmt::to_string(type == Type::I1 ? Index(bits) : as_signed(type, bits));
}

/// Adds the values of `region` that depend on one of `partial`.
void add_dependents(const Region& region, std::set<const Node*>& partial) {
  walk(region, [&](const Node& node) {
    if (std::ranges::none_of(node.operands, [&](const Node* operand) { return partial.contains(operand); })) return;
    partial.insert(&node);
    for (const Node* holder : {&node, static_cast<const Node*>(node.owner)})
      if (holder) partial.insert(holder->results.begin(), holder->results.end());
  });
}

std::vector<Freedom> freedoms_of(const ProbedProgram& code, bool fast_math) {
  std::set<const Node*> partial;  // The values that depend on an accumulator.
  for (std::size_t phase = step_phase; code.module().is_reduction() && phase <= combine_phase; ++phase) {
    const Function& function = code.module().functions[phase];
    partial.insert(function.body().parameters.begin(), function.body().parameters.end());
    add_dependents(function.region(), partial);
  }
  std::vector<Freedom> freedoms;
  for (const ProbedProgram::ProbeSite& site : code.sites)
    freedoms.push_back(fast_math ? Freedom::FastMath : partial.contains(site.node) ? Freedom::Order : Freedom::None);
  return freedoms;
}

class ComparedExecutable : public Executable {
 public:
  ComparedExecutable(Device& device, const std::shared_ptr<const Specialisation>& specialisation)
      : device_(device),
        executable_(device.compile(specialisation)),
        code_(checked_module(*specialisation, false), std::array{bits_of(unbounded)}, false),
        freedoms_(freedoms_of(code_, specialisation->assumptions().fast_math)) {}

  void run(const Launch& launch) override {
    launch.use_host_memory();
    ReferenceRun reference(code_, launch);
    Launch on_copies = launch;
    on_copies.slots = reference.slots;
    interpreter::run(code_.program, on_copies,
                     [&](Machine& machine) { return std::make_unique<BoundWatcher>(reference, machine, freedoms_); });
    executable_->run(launch);
    for (const View& view : reference.views) acquire_on_host(*view.array->buffer, detail::Access::Read);
    for (std::size_t span = 0; span < reference.spans.size(); ++span)
      if (reference.spans[span].is_written) compare(reference, span);
  }

 private:
  void compare(const ReferenceRun& reference, std::size_t number) const {
    const WatchedLaunch::AddressSpan& span = reference.spans[number];
    const ReferenceRun::WrittenSpan& copy = reference.copies[number];
    for (Bits address = span.begin; address < span.end;) {
      const Stored& stored = copy.stored[span.granule_at(address)];
      const Event<Store> event(stored.event);
      const Node* store = code_.sites[event.site()].node;
      const Type type = store ? store->accessed_type() : Type::I8;
      const Approximate expected{read_bits(address + copy.shift, size_of(type)), stored.error_bound};
      const Bits found = read_bits(address, size_of(type));
      const bool is_known = !reference.has_strayed || event.kind() == Store::Plain;
      if (is_known && !agrees(type, expected, found)) report(reference, address, event, type, expected, found);
      address += size_of(type);
    }
  }

  [[noreturn]] void report(const ReferenceRun& reference, Bits address, Event<Store> event, Type type,
                           Approximate expected, Bits found) const {
    const auto holds = [&](const View& view) {
      return view.array->use.writes && address >= view.begin && address < view.end;
    };
    const auto view = std::ranges::find_if(reference.views, holds);
    const std::string place =
        view == reference.views.end() ? "an array" : WatchedLaunch::describe_element(*view, address);
    const std::string start =
        fmt::format("{}: kernel '{}' leaves {}", code_.place_of(event.site()), reference.launch.name, place);
    if (!event) throw CheckError(fmt::format("{} changed on {}, but not on the interpreter", start, device_.name()));
    throw CheckError(
        fmt::format("{} as {} on {}, but as {}{} on the interpreter, where {} stores it", start,
                    spell_value(type, found), device_.name(), spell_value(type, expected.value),
                    expected.error_bound == 0 ? "" : fmt::format(", give or take {:.2g},", expected.error_bound),
                    reference.describe_thread(event.thread())));
  }

  Device& device_;
  std::unique_ptr<Executable> executable_;
  ProbedProgram code_;
  std::vector<Freedom> freedoms_;  ///< By site.
};

}  // namespace

std::unique_ptr<Executable> compile_compared(Device& device,
                                             const std::shared_ptr<const Specialisation>& specialisation) {
  return std::make_unique<ComparedExecutable>(device, specialisation);
}

}  // namespace kc::runtime::checker
