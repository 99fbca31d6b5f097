// A loop whose loads walk along rows becomes:
//
//   for (each 32 trips) {
//     for (row in the warp's 32 indices) tile[row][lane] = array[row][first trip + lane]
//     for (each of those trips) { the body, with tile[lane][trip] in place of the load }
//   }
//
// Stores go the other way, after the body. A lane past the end of the launch repeats the last index, and stores
// nothing.
#include <utility>

#include "compiler/analysis/loop_counter.hpp"
#include "compiler/analysis/provenance.hpp"
#include "compiler/analysis/ranges.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// One more than the lanes, so that the elements of a column lie in different banks.
constexpr std::int64_t pitch = warp_size + 1;

struct StagedAccess {
  const Node* access;
  std::int64_t rows;  ///< 1 if all the indices load the same.

  std::int64_t size() const { return size_of(access->accessed_type()); }
  std::int64_t bytes() const { return rows * pitch * size(); }
};

struct StagedLoop {
  CountedLoop counted;
  std::vector<StagedAccess> accesses = {};
};

using StagedLoops = std::map<const Node*, StagedLoop>;

/// Whether another lane can compute the value, from leaves and the loop's counter.
bool is_formula(const Node* value, const Node* counter, int depth = 12) {
  if (value->kind() == Kind::Leaf || value == counter) return true;
  return depth > 0 && value->kind() == Kind::Pure && std::ranges::all_of(value->operands, [&](const Node* operand) {
           return is_formula(operand, counter, depth - 1);
         });
}

std::vector<StagedAccess> accesses_to_stage(const Module& module, const Node& loop, const Node* counter,
                                            const Uniformity& across) {
  const Uniformity along(
      module, [&](const Node& node) { return &node == counter ? std::optional(Variation::linear(1)) : std::nullopt; });
  std::vector<StagedAccess> found;
  for (const Node* node : loop.regions[0]) {
    if (!node->is_load_or_store() || node->operand(0)->op != Op::Argument) continue;
    const auto conflicts = [&](const Node& other) {
      return &other != node && other.accesses_memory() && (other.op == Op::Store || node->op == Op::Store) &&
             (other.operand(0) == node->operand(0) ||
              (other.operand(0)->kind() != Kind::Leaf && other.operand(0)->kind() != Kind::Object));
    };
    const Node* offset = node->operand(1);
    const int size = size_of(node->accessed_type());
    const Variation step = across.of(offset);
    const bool is_coalesced = step.form == Variation::Form::Linear && std::abs(step.step) <= size;
    if (size < 4 || is_coalesced || !along.of(offset).is_linear(size) || !is_formula(offset, counter) ||
        (step.is_uniform() && node->op == Op::Store) || contains(loop.regions[0], conflicts))
      continue;
    found.push_back({node, step.is_uniform() ? 1 : warp_size});
  }
  return std::ranges::count(found, warp_size, &StagedAccess::rows) > 0 ? found : std::vector<StagedAccess>();
}

/// The accesses in loops whose lanes lie a row apart.
std::ptrdiff_t count_strided(const Module& module) {
  const Uniformity across(module, Uniformity::along_axis(module.rank() - 1));
  std::ptrdiff_t count = 0;
  for (const Node* loop : module.entry().region()) {
    if (loop->op != Op::Loop) continue;
    walk(loop->regions[0], [&](const Node& node) {
      count += node.is_load_or_store() && across.of(node.operand(1)).form == Variation::Form::Strided;
    });
  }
  return count;
}

/// The loops that every index runs, with the same trips.
StagedLoops find_loops(const Module& module, std::int64_t room) {
  const Uniformity across(module, Uniformity::along_axis(module.rank() - 1));
  StagedLoops loops;
  for (const Node* loop : module.entry().region()) {
    const auto counted = loop->op == Op::Loop ? CountedLoop::of(*loop) : std::nullopt;
    if (!counted || counted->step != 1 || across.diverges(*loop) || !across.of(counted->counter).is_uniform()) continue;
    StagedLoop staged{*counted, accesses_to_stage(module, *loop, counted->counter, across)};
    std::erase_if(staged.accesses,
                  [&](const StagedAccess& access) { return access.bytes() > room || (room -= access.bytes()) < 0; });
    if (!staged.accesses.empty()) loops.emplace(loop, std::move(staged));
  }
  return loops;
}

class Stager : public Rewriter {
 public:
  Stager(const Function& source, Builder& builder, int axis, const StagedLoops& loops)
      : Rewriter(source, builder),
        b_(builder),
        axis_(axis),
        loops_(loops),
        lane_(b_.on_axis(Op::ThreadIndex, 0)),
        last_row_(b_.sub(b_.sub(b_.on_axis(Op::LaunchExtent, axis), b_.i64(1)), b_.on_axis(Op::LaunchIndex, axis))),
        own_index_(index_of(lane_)) {}

 private:
  Node* index_of(Node* row) { return b_.add(b_.on_axis(Op::LaunchIndex, axis_), b_.binary(Op::SMin, row, last_row_)); }
  bool is_index(const Node& leaf) const { return leaf.op == Op::LaunchIndex && std::cmp_equal(leaf.immediate, axis_); }
  Node* rewrite_leaf(const Node& leaf) override { return is_index(leaf) ? own_index_ : Rewriter::rewrite_leaf(leaf); }
  void barrier() { b_.emit(Op::Barrier, Type::Void, {}); }

  void rewrite(const Node& node) override {
    if (const auto loop = loops_.find(&node); loop != loops_.end()) return write_loop(node, loop->second);
    if (const auto place = places_.find(&node); place != places_.end()) {
      const auto [tile, offset] = place->second;
      return node.op == Op::Load ? bind(&node, b_.load(node.type, tile, offset))
                                 : b_.store(tile, offset, mapped(node.operand(2)));
    }
    if (node.op != Op::Store || node.operand(0)->op == Op::Private) return Rewriter::rewrite(node);
    b_.when(b_.compare(Op::SLe, lane_, last_row_), [&] { Rewriter::rewrite(node); });
  }

  /// A formula's value for another index and another trip.
  Node* value_for(const Node* value, Node* index, const Node* counter, Node* trip) {
    if (value == counter) return trip;
    if (value->kind() == Kind::Leaf) return is_index(*value) ? index : Rewriter::rewrite_leaf(*value);
    Values operands;
    for (const Node* operand : value->operands) operands.push_back(value_for(operand, index, counter, trip));
    return b_.emit(value->op, value->type, operands, value->immediate);
  }

  Node* offset_in_tile(const StagedAccess& staged, Node* row, Node* column) {
    return b_.mul(b_.add(b_.mul(row, b_.i64(staged.rows > 1 ? pitch : 0)), column), b_.i64(staged.size()));
  }

  /// Moves the tiles of the loads or of the stores, for `count` trips from the counter's value `first`.
  void move_tiles(Op op, const StagedLoop& loop, const Values& tiles, Node* first, Node* count) {
    Node* column = b_.binary(Op::SMin, lane_, b_.sub(count, b_.i64(1)));
    Node* trip = b_.add(first, b_.resize(column, first->type, true));
    for (std::size_t i = 0; i < tiles.size(); ++i) {
      const Node& access = *loop.accesses[i].access;
      if (access.op != op) continue;
      b_.location = access.location;
      b_.repeat(b_.i64(loop.accesses[i].rows), [&](Node* row) {
        Node *array = mapped(access.operand(0)), *in_tile = offset_in_tile(loop.accesses[i], row, lane_);
        Node* offset = value_for(access.operand(1), index_of(row), loop.counted.counter, trip);
        if (op == Op::Load) return b_.store(tiles[i], in_tile, b_.load(access.type, array, offset));
        b_.when(b_.both(b_.compare(Op::SLt, lane_, count), b_.compare(Op::SLe, row, last_row_)),
                [&] { b_.store(array, offset, b_.load(access.accessed_type(), tiles[i], in_tile)); });
      });
    }
  }

  /// Runs `count` trips from these values of the loop's parameters, and gives their next values.
  Values write_trips(const Node& loop, const StagedLoop& staged, const Values& tiles, Values values, Node* count) {
    values.push_back(b_.i64(0));
    return b_.loop(values, types_of(loop.parameters), [&](Node* label) {
      Node* column = label->parameters.back();
      const Values own(label->parameters.begin(), label->parameters.end() - 1);
      b_.exit_unless(b_.compare(Op::SLt, column, count), label, own);
      bind(loop.parameters, own);
      for (std::size_t i = 0; i < tiles.size(); ++i)
        places_[staged.accesses[i].access] = {tiles[i], offset_in_tile(staged.accesses[i], lane_, column)};
      for (Node* node : loop.regions[0])
        if (node != staged.counted.test && node->op != Op::Next) rewrite_region({node});
      Values following = mapped(next_of(loop)->operands);
      following.push_back(b_.add(column, b_.i64(1)));
      b_.next(following);
    });
  }

  void write_loop(const Node& loop, const StagedLoop& staged) {
    const std::size_t counter = index_in_owner(*staged.counted.counter);
    Values tiles, initial = mapped(loop.operands);
    for (const StagedAccess& access : staged.accesses)
      tiles.push_back(b_.emit(Op::Shared, Type::Ptr, {b_.i64(access.bytes())}, access.size(), "tile"));
    initial.push_back(staged.counted.trips(b_, initial[counter], mapped(staged.counted.bound)));
    bind(loop.parameters, b_.loop(initial, types_of(loop.parameters), [&](Node* label) {
      Node* left = label->parameters.back();
      Values values(label->parameters.begin(), label->parameters.end() - 1);
      barrier();
      b_.exit_unless(b_.compare(Op::SLt, b_.i64(0), left), label, values);
      Node *first = values[counter], *count = b_.binary(Op::SMin, left, b_.i64(warp_size));
      move_tiles(Op::Load, staged, tiles, first, count);
      barrier();
      values = write_trips(loop, staged, tiles, values, count);
      if (std::ranges::any_of(staged.accesses, [](const StagedAccess& each) { return each.access->op == Op::Store; }))
        barrier();
      move_tiles(Op::Store, staged, tiles, first, count);
      values.push_back(b_.sub(left, count));
      b_.next(values);
    }));
    bind(loop.results, mapped(staged.counted.exit->operands));
  }

  Builder& b_;
  int axis_;
  const StagedLoops& loops_;
  Node *lane_, *last_row_, *own_index_;
  std::map<const Node*, std::pair<Node*, Node*>> places_;  ///< In a tile, for each staged access.
};

/// The entry in a loop over up to 32 indices on `axis`.
Function looping_over(const Function& entry, int axis) {
  Function looping = entry.blank();
  Builder b(looping);
  Node* first = b.on_axis(Op::LaunchIndex, axis);
  b.repeat(b.binary(Op::SMin, b.sub(b.on_axis(Op::LaunchExtent, axis), first), b.i64(warp_size)),
           [&](Node* row) { IndexBinder(entry, b, axis, b.add(first, row)).write_inline({}); });
  b.exit(&looping.body());
  return copy_of(looping);
}

/// Whether all the lanes come to each of the entry's loops, and one may repeat another's index without effect.
bool can_share(const Function& entry) {
  return !contains(entry.region(), [&](const Node& node) {
    const bool returns_early = node.op == Op::Exit && node.owner == &entry.body() && &node != entry.region().back();
    const bool stores_anywhere =
        node.op == Op::Store && node.operand(0)->op != Op::Private && node.operand(0)->op != Op::Argument;
    return returns_early || stores_anywhere || node.kind() == Kind::Check || is_fence(node);
  });
}

}  // namespace

Node* stage_rows(Module& module, std::int64_t shared_bytes, bool fast_math, Builder& guard) {
  if (module.is_reduction() || !module.group.empty() || !can_share(module.entry())) return nullptr;
  const int last = module.rank() - 1;
  Module staged = copy_of(module);
  StagedLoops loops = find_loops(staged, shared_bytes);
  Node* length = guard.i64(INT32_MAX);
  if (!loops.empty()) {
    const auto& [loop, first] = *std::ranges::min_element(loops, {}, [](const auto& entry) { return entry.first->id; });
    const Node *start = analysis::start_value(*first.counted.counter), *end = first.counted.bound;
    // Staging costs instructions, so it must take in most of the uncoalesced accesses.
    std::ptrdiff_t count = 0;
    for (const auto& entry : loops) count += std::ranges::count(entry.second.accesses, warp_size, &StagedAccess::rows);
    if (2 * count <= count_strided(staged)) return nullptr;
    Invariants invariants(staged, staged.entry(), guard, fast_math);
    if (invariants.holds_for(start) && invariants.holds_for(end))
      length = first.counted.trips(guard, invariants.in_guard(start), invariants.in_guard(end));
  } else if (last > 0 && !contains(module.entry().region(), [](const Node& node) { return node.op == Op::Loop; })) {
    staged.entry() = looping_over(module.entry(), last - 1);
    staged.threads.is_square = true;
    loops = find_loops(staged, shared_bytes);
    length = guard.add(guard.on_axis(Op::BoxLast, last - 1), guard.i64(1));
  }
  if (loops.empty()) return nullptr;
  rewrite_with<Stager>(staged.entry(), last, loops);
  remove_dead_code(staged.entry());
  staged.threads.coarsening = {last, warp_size};
  staged.threads.threads_per_index = warp_size;
  module = std::move(staged);
  return length;
}

}  // namespace kc::transforms
