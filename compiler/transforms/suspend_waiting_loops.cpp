// In lockstep, the lane that has taken a spin lock stands at the end of the loop until the other lanes leave it too,
// which they never do. So a lane that has spun for long saves its place and leaves, the others go on, and an outer loop
// then resumes it:
//
//   resume = 0
//   loop {
//     block suspend {
//       if (resume == 0) { the code before the waiting loop }
//       loop { resume = 0; ...; if (++trips > patience) { resume = 1; exit suspend } }
//       the code after it
//       exit the outer loop
//     }
//     pause
//   }
//
// The constructs around a waiting loop are "resumable". The straight code between them is a "segment", and a value that
// outlives its segment is kept in a slot of private memory.

#include "compiler/analysis/waiting_loops.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

/// A lock-free retry loop lets at least one lane through on each trip, so this many trips are enough for the widest
/// vector. Its lanes then stay in step.
constexpr int patience = 64;

/// In `resume`, a thread of a group that has come to the end.
constexpr int finished = -1;

/// Whether the threads of a group meet in it, so that one of them cannot be suspended there alone.
bool is_for_whole_group(const Node& node) {
  return is_or_contains(node, [](const Node& inner) { return is_collective(inner.op) || inner.op == Op::EachThread; });
}

std::map<const Node*, int> count_uses(const Region& region) {
  std::map<const Node*, int> uses;
  walk(region, [&](const Node& node) {
    for (const Node* operand : node.operands) ++uses[operand];
  });
  return uses;
}

class Suspender : public Rewriter {
 public:
  Suspender(const Function& source, Builder& builder, const std::set<const Node*>& waiting)
      : Rewriter(source, builder), b_(builder), waiting_(waiting), uses_(count_uses(source.region())) {
    survey(source.body());
  }

 private:
  /// Finds the longest runs of code that hold a waiting loop and no meeting of the group.
  void survey(const Node& construct) {
    for (const Region& region : construct.regions) {
      if (waiting_.contains(&construct)) group_waits_at_.insert(region.front());
      Region run;
      for (Node* node : region) {
        if (node != region.back() && !is_for_whole_group(*node)) {
          run.push_back(node);
          continue;
        }
        if (number_loops(run)) {
          in_runs_.insert(run.begin(), run.end());
          runs_[run.front()] = run;
        }
        run.clear();
        if (node->op != Op::EachThread) {
          survey(*node);
        } else if (number_loops(node->regions[0])) {
          last_number_[node] = numbers_.size();
        }
      }
    }
  }

  /// Numbers the waiting loops in program order, from 1. Returns whether there were any.
  bool number_loops(const Region& region) {
    const std::size_t before_region = numbers_.size();
    for (const Node* node : region) {
      const std::size_t before = numbers_.size();
      if (waiting_.contains(node)) numbers_.emplace(node, before + 1);
      for (const Region& inner : node->regions) number_loops(inner);
      if (numbers_.size() > before) last_number_[node] = numbers_.size();
    }
    return numbers_.size() > before_region;
  }

  bool is_resumable(const Node* node) const { return last_number_.contains(node); }

  Node* number(std::int64_t value) const { return b_.constant(Type::I32, value); }
  Node* new_slot(Op op, Type type) { return b_.emit_outside(0, op, Type::Ptr, {b_.i64(size_of(type))}, size_of(type)); }
  Node* load(Node* slot) { return b_.load(Type::I32, slot, b_.i64(0)); }
  void store(Node* slot, Node* value) { b_.store(slot, b_.i64(0), value); }

  Node* slot_of(const Node* value, Type type) {
    Node*& slot = slots_[value];
    if (!slot) slot = new_slot(Op::Private, type);
    return slot;
  }

  void save(const Node* value, Node* content) { store(slot_of(value, value->type), content); }
  Node* trips_of(const Node* loop) { return slot_of(loop, Type::I32); }

  /// Binds the value to what its slot holds, if it has one.
  void restore(const Node* value) {
    if (const auto slot = slots_.find(value); slot != slots_.end())
      bind(value, b_.load(value->type, slot->second, b_.i64(0)));
  }

  void pause() { b_.emit(Op::Pause, Type::Void, {}); }

  void rewrite(const Node& node) override {
    if (suspend_) return rewrite_in_segment(node);
    if (group_waits_at_.contains(&node)) pause();
    if (const auto run = runs_.find(&node); run != runs_.end()) return write_run(run->second);
    if (in_runs_.contains(&node)) return;
    if (is_resumable(&node)) return write_each_thread(node);
    Rewriter::rewrite(node);
  }

  void rewrite_in_segment(const Node& node) {
    if (node.op != Op::Exit || !is_resumable(node.owner)) return Rewriter::rewrite(node);
    pass(node.operands, node.owner->results);
    b_.exit(mapped(node.owner));
  }

  void pass(const Values& operands, const Values& region_values) {
    for (std::size_t i = 0; i < region_values.size(); ++i) save(region_values[i], mapped(operands[i]));
  }

  /// `body` ends by leaving further out. Only a suspended lane comes past this.
  void write_suspendable(const std::function<void()>& body) {
    b_.block({}, [&](Node* label) {
      suspend_ = label;
      body();
      suspend_ = nullptr;
    });
  }

  void write_run(const Region& run) {
    resume_ = new_slot(Op::Private, Type::I32);
    store(resume_, number(0));
    b_.loop({}, {}, [&](Node* outer) {
      write_suspendable([&] {
        write_region(run, nullptr);
        b_.exit(outer);
      });
      pause();
      b_.next({});
    });
    for (const Node* node : run) {
      if (node->type != Type::Void) restore(node);
      for (const Node* result : node->results) restore(result);
    }
    slots_.clear();
  }

  /// The threads take turns, until a round in which none is suspended.
  void write_each_thread(const Node& node) {
    resume_ = new_slot(Op::Private, Type::I32);
    Node* any_suspended = new_slot(Op::Shared, Type::I32);
    b_.each_thread([&](Node* thread) {
      store(resume_, number(0));
      b_.exit(thread);
    });
    const auto run_to_end = [&](Node* end) {
      bind(&node, end);
      write_region(node.regions[0], &node);
    };
    b_.loop({}, {}, [&](Node* outer) {
      store(any_suspended, number(0));
      b_.each_thread([&](Node* thread) {
        b_.when(b_.compare(Op::Eq, load(resume_), number(finished)), [&] { b_.exit(thread); });
        write_suspendable([&] {
          b_.block({}, run_to_end);
          store(resume_, number(finished));
          b_.exit(thread);
        });
        store(any_suspended, number(1));
        b_.exit(thread);
      });
      b_.when(b_.compare(Op::Eq, load(any_suspended), number(0)), [&] { b_.exit(outer); });
      pause();
      b_.next({});
    });
  }

  void write_region(const Region& region, const Node* parent) {
    Region segment;
    for (Node* node : region) {
      if (node->kind() == Kind::Object) {
        bind(node, b_.emit_outside(0, node->op, node->type, mapped(node->operands), node->immediate));
      } else if (!is_resumable(node)) {
        segment.push_back(node);
      } else {
        b_.when(b_.compare(Op::Eq, load(resume_), number(0)), [&] {
          write_segment(segment, parent);
          if (node->op == Op::Loop) start_loop(*node);
        });
        segment.clear();
        b_.when(b_.compare(Op::SLe, load(resume_), number(last_number_[node])), [&] { write_resumable(*node); });
      }
    }
    write_segment(segment, parent);  // A lane that was suspended in this region has been resumed by now.
  }

  void write_segment(const Region& segment, const Node* parent) {
    walk(segment, [&](const Node& node) {
      for (const Node* operand : node.operands) restore(operand);
    });
    std::map<const Node*, int> own_uses = count_uses(segment);
    const auto save_if_used_later = [&](const Node* value) {
      if (uses_[value] > own_uses[value]) save(value, b_.reachable() ? mapped(value) : b_.undefined(value->type));
    };
    for (Node* node : segment) {
      if (node->op == Op::Next && b_.reachable()) return write_next(*node, *parent);
      rewrite_region({node});
      if (node->type != Type::Void) save_if_used_later(node);
      for (const Node* result : node->results) save_if_used_later(result);
    }
  }

  void start_loop(const Node& loop) {
    for (const Node* operand : loop.operands) restore(operand);
    pass(loop.operands, loop.parameters);
    if (numbers_.contains(&loop)) store(trips_of(&loop), number(0));
  }

  void write_next(const Node& next, const Node& loop) {
    pass(next.operands, loop.parameters);
    if (numbers_.contains(&loop)) {
      Node* trips = load(trips_of(&loop));
      b_.when(b_.compare(Op::Eq, trips, number(patience)), [&] {
        store(resume_, number(numbers_[&loop]));
        b_.exit(suspend_);
      });
      store(trips_of(&loop), b_.add(trips, number(1)));
    }
    b_.next({});
  }

  void write_resumable(const Node& construct) {
    const auto arm = [&](std::size_t region) {
      return [&, region](Node* label) {
        bind(&construct, label);
        if (numbers_.contains(&construct)) {
          Node* place = load(resume_);
          store(resume_, b_.select(b_.compare(Op::Eq, place, number(numbers_[&construct])), number(0), place));
        }
        write_region(construct.regions[region], &construct);
      };
    };
    b_.location = construct.location;
    for (const Node* result : construct.results) slot_of(result, result->type);
    if (construct.op == Op::Loop) {
      b_.loop({}, {}, arm(0));
    } else if (construct.op == Op::Block) {
      b_.block({}, arm(0));
    } else {
      restore(construct.operand(0));
      b_.branch(mapped(construct.operand(0)), {}, arm(0), arm(1));
    }
  }

  Builder& b_;
  const std::set<const Node*>& waiting_;
  std::map<const Node*, int> uses_;
  std::map<const Node*, Region> runs_;  ///< By their first nodes.
  std::set<const Node*> in_runs_;
  std::set<const Node*> group_waits_at_;             ///< The first nodes of the waiting loops in which a group meets.
  std::map<const Node*, std::int64_t> numbers_;      ///< Of the waiting loops that can be suspended.
  std::map<const Node*, std::int64_t> last_number_;  ///< For each resumable construct, the greatest that it holds.
  std::map<const Node*, Node*> slots_;
  Node* resume_ = nullptr;   ///< The slot for the number of the loop at which a lane is suspended, or 0.
  Node* suspend_ = nullptr;  ///< The block that such a lane leaves. Null outside one.
};

}  // namespace

void suspend_waiting_loops(Module& module) {
  const std::set<const Node*> waiting = find_waiting_loops(module);
  for (Function& function : module.functions) {
    if (!contains(function.region(), [&](const Node& node) { return waiting.contains(&node); })) continue;
    rewrite_with<Suspender>(function, waiting);
    // Across an each_thread, promote_memory would take a thread's memory for the group's.
    if (!contains(function.region(), [](const Node& node) { return node.op == Op::EachThread; })) simplify(function);
  }
}

}  // namespace kc::transforms
