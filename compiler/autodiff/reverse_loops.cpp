// Reverses a loop of any length in private memory of a fixed size. The state before each trip is found again from
// checkpoints, which are placed by Griewank's binomial rule.
#include "compiler/autodiff/reverse.hpp"

namespace kc::autodiff {

using namespace ir;
using enum Op;

namespace {

/// With s slots, t more runs of a loop reverse C(s - 1 + t, t) trips, so 256 slots take 32,896 trips in two.
constexpr std::int64_t checkpoint_bytes = 2048, fewest_slots = 6, most_slots = 1024;

/// Whether the value is the same on each trip of the loop.
bool is_invariant(const Node* value, const Node& loop) {
  return is_defined_before(value, loop) ||
         ((value->kind() == Kind::Pure || is_range_check(value->op)) &&
          std::ranges::all_of(value->operands, [&](const Node* operand) { return is_invariant(operand, loop); }));
}

/// Whether the offset differs on each trip: it is a counter, moved and scaled by constants and strides.
bool follows_counter(const Node* offset, const Node& loop) {
  if (offset->op == Parameter)
    return offset->owner == &loop && fixed_step(*offset) && fixed_step(*offset)->is_constant();
  if (offset->op == SExt || is_range_check(offset->op)) return follows_counter(offset->operand(0), loop);
  if (offset->op == Add && is_invariant(offset->operand(0), loop)) return follows_counter(offset->operand(1), loop);
  const bool is_scaled =
      offset->op == Mul && (offset->operand(1)->is_constant() || is_range_check(offset->operand(0)->op));
  return (is_scaled || offset->op == Add) && is_invariant(offset->operand(1), loop) &&
         follows_counter(offset->operand(0), loop);
}

}  // namespace

class Reverse::LoopReversal {
 public:
  LoopReversal(Reverse& owner, const Node& loop)
      : owner_(owner),
        b_(owner.builder()),
        loop_(loop),
        body_(loop.regions[0]),
        slices_(owner.slicer_.of_loop(loop)),
        starts_(owner.mapped(loop.operands)) {
    std::ranges::copy_if(loop.parameters, std::back_inserter(carried_),
                         [&](const Node* parameter) { return owner.activity_.is_active(parameter); });
    active_parameters_ = carried_.size();
    std::ranges::copy_if(owner.activity_.active_inputs(body_), std::back_inserter(carried_),
                         [&](const Node* value) { return value->owner != &loop; });
  }

  void write() {
    trips_ = count_trips();
    Checkpoints::Contents state = changes_of(slices_.advance);
    for (const Node* parameter : slices_.state) state.values.push_back(parameter->type);
    const bool last_needs_state =
        std::ranges::any_of(slices_.state, [&](const Node* parameter) { return slices_.last.has(parameter); }) ||
        (state.has_memory() && !slices_.last.first_reads.empty());
    if (!last_needs_state) reverse_last_pass({});
    if (state.bytes() == 0) {
      reverse_without_state();
    } else {
      reverse_from_checkpoints(state, last_needs_state);
    }
    for (std::size_t i = 0; i < loop_.parameters.size(); ++i)
      owner_.add(loop_.operand(i), owner_.take(loop_.parameters[i]));
  }

 private:
  Checkpoints::Contents changes_of(const Slice& slice) {
    return owner_.changes_in(body_, slice, [](const Node*) { return true; });
  }

  Node* count_trips() {
    if (const auto& counted = slices_.counted)
      return counted->trips(b_, starts_[index_in_owner(*counted->counter)], owner_.mapped(counted->bound));
    const Checkpoints::Contents changes = changes_of(slices_.count);
    const Checkpoints before(b_, changes, 1);
    before.save(b_.i64(0));
    Values initial = starts_;
    initial.push_back(b_.i64(0));
    Node* trips = b_.loop(initial, {Type::I64}, [&](Node* label) {
      Node* done = label->parameters.back();
      owner_.bind(loop_.parameters, Values(label->parameters.begin(), label->parameters.end() - 1));
      for (const Node* node : body_.first(body_.size() - 1))
        owner_.run(*node, slices_.count, changes.log, [&] { b_.exit(label, {done}); });
      Values following = owner_.mapped(body_.back()->operands);
      following.push_back(b_.add(done, b_.i64(1)));
      b_.next(following);
    })[0];
    before.restore(b_.i64(0));
    return trips;
  }

  /// Binds the parameters to what they are before that trip.
  void enter(Node* trip, const Values& state) {
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      const Node *parameter = loop_.parameters[i], *step = fixed_step(*parameter);
      owner_.bind(parameter,
                  step ? b_.add(starts_[i], b_.mul(b_.resize(trip, parameter->type, false), owner_.mapped(step)))
                       : b_.undefined(parameter->type));
    }
    for (std::size_t i = 0; i < state.size(); ++i) owner_.bind(slices_.state[i], state[i]);
  }

  void reverse_last_pass(const Values& state) {
    enter(trips_, state);
    owner_.sweep({slices_.last_pass, slices_.last});
  }

  void reverse_trip(Node* trip, const Values& state) {
    enter(trip, state);
    Values adjoints;
    for (const Node* parameter : loop_.parameters) adjoints.push_back(owner_.take(parameter));
    for (std::size_t i = 0; i < adjoints.size(); ++i) owner_.add(body_.back()->operand(i), adjoints[i]);
    owner_.sweep({body_, slices_.trip, &loop_});
  }

  /// A loop that also carries the adjoints. `goes_on` and `body` get its own parameters, and `body` gives the next
  /// ones.
  void loop_with_adjoints(Values own, const std::function<Node*(const Values&)>& goes_on,
                          const std::function<Values(const Values&, Node* label)>& body) {
    const auto count = std::ssize(own);
    const Values adjoints = owner_.take_all(carried_);
    own.insert(own.end(), adjoints.begin(), adjoints.end());
    owner_.set_all(carried_, b_.loop(own, types_of(adjoints), [&](Node* label) {
      const Values parameters(label->parameters.begin(), label->parameters.begin() + count),
          held(label->parameters.begin() + count, label->parameters.end());
      b_.exit_unless(goes_on(parameters), label, held);
      owner_.set_all(carried_, held);
      Values following = body(parameters, label);
      std::ranges::copy(owner_.take_all(carried_), std::back_inserter(following));
      b_.next(following);
    }));
  }

  /// Whether no trip uses a place in a shadow that another clears.
  bool are_shadows_apart() const {
    std::map<const Node*, std::vector<const Node*>> accesses;
    bool waits = false;
    walk(loop_.regions[0], [&](const Node& node) {
      waits |= is_collective(node.op);
      if (node.accesses_memory() && owner_.activity_.uses_shadow(node) && is_defined_before(node.operand(0), loop_))
        accesses[owner_.activity_.root_of(node)].push_back(&node);
    });
    return !waits && std::ranges::all_of(accesses, [&](const auto& entry) {
      const std::vector<const Node*>& all = entry.second;
      const auto is_like_first = [&](const Node* access) {
        return access->operand(0) == all[0]->operand(0) && access->operand(1) == all[0]->operand(1);
      };
      return std::ranges::all_of(all,
                                 [&](const Node* access) { return access->op == all[0]->op && access->op != Store; }) ||
             (std::ranges::all_of(all, is_like_first) && follows_counter(all[0]->operand(1), loop_));
    });
  }

  /// If the trips turn out not to depend on each other, they keep their order, and so their way through memory.
  void reverse_without_state() {
    Node* ascends = mark(b_, Marker::Placeholder, b_.boolean(false));
    const auto goes_on = [&](const Values& own) { return b_.compare(SLt, own[0], trips_); };
    loop_with_adjoints({b_.i64(0)}, goes_on, [&](const Values& own, Node* label) {
      reverse_trip(b_.select(ascends, own[0], b_.sub(b_.add(trips_, b_.i64(-1)), own[0])), {});
      bool is_independent = are_shadows_apart();
      for (std::size_t i = 0; i < active_parameters_; ++i)
        is_independent &= owner_.adjoints_[carried_[i]] == label->parameters[1 + i];
      if (is_independent && ascends->op == Mark) ascends->operands[0] = b_.boolean(true);
      return Values{b_.add(own[0], b_.i64(1))};
    });
  }

  /// Where to put the next checkpoint in a run of `length` passes, which is more than `free` slots can hold.
  Node* stride_for(Node* length, Node* free) {
    return b_.loop({b_.i64(1), b_.add(free, b_.i64(1))}, {Type::I64}, [&](Node* label) {
      Node *runs = b_.add(label->parameters[0], b_.i64(1)), *reach = label->parameters[1];
      Node* further = b_.binary(UDiv, b_.mul(reach, b_.add(free, runs)), runs);
      b_.exit_unless(b_.compare(SLt, further, length), label, {reach});
      b_.next({runs, further});
    })[0];
  }

  /// The passes before `end` remain, and the slots up to `top` are filled. Gives the pass whose state the top one
  /// holds, and how far ahead the next checkpoint goes, which is 0 if all that remain from there have a slot. These
  /// follow from the counts alone, so lanes that agree on those stay together.
  Values find_run(Node* passes, Node* slots, Node* end, Node* top) {
    return b_.loop({b_.i64(0), passes, b_.i64(0)}, {Type::I64, Type::I64}, [&](Node* label) {
      Node *first = label->parameters[0], *length = label->parameters[1], *slot = label->parameters[2],
           *room = b_.sub(slots, slot);
      b_.exit_unless(b_.compare(SLt, room, length), label, {first, b_.i64(0)});
      Node *stride = stride_for(length, b_.add(room, b_.i64(-1))),
           *is_later = b_.compare(SLt, b_.add(first, stride), end);
      b_.exit_unless(b_.negate(b_.both(is_later, b_.compare(Eq, slot, top))), label, {first, stride});
      b_.next({b_.select(is_later, b_.add(first, stride), first), b_.select(is_later, b_.sub(length, stride), stride),
               b_.add(slot, b_.resize(is_later, Type::I64, false))});
    });
  }

  /// Runs `count` trips from the state in slot `top`. Saves the state after each in the slots above, or only the last.
  void advance(const Checkpoints& saved, bool is_logged, Node* top, Node* first, Node* count, Node* saves_each) {
    Values initial = saved.restore(top);
    initial.push_back(b_.i64(0));
    b_.loop(initial, {}, [&](Node* label) {
      Node *done = label->parameters.back(), *more = b_.add(done, b_.i64(1));
      b_.exit_unless(b_.compare(SLt, done, count), label);
      enter(b_.add(first, done), Values(label->parameters.begin(), label->parameters.end() - 1));
      for (const Node* node : body_.first(body_.size() - 1))
        if (!only_leaves(*node, &loop_)) owner_.run(*node, slices_.advance, is_logged, [&] { b_.unreachable(); });
      Values following;
      for (const Node* parameter : slices_.state)
        following.push_back(owner_.mapped(body_.back()->operand(index_in_owner(*parameter))));
      b_.when(b_.binary(Or, saves_each, b_.compare(Eq, more, count)),
              [&] { saved.save(b_.add(top, b_.select(saves_each, more, b_.i64(1))), following); });
      following.push_back(more);
      b_.next(following);
    });
  }

  void reverse_from_checkpoints(const Checkpoints::Contents& state, bool has_last_pass) {
    Node *passes = b_.add(trips_, b_.i64(has_last_pass)), *zero = b_.i64(0), *one = b_.i64(1);
    std::int64_t slots =
        std::clamp((checkpoint_bytes + owner_.spare_bytes / 3) / state.bytes(), fewest_slots, most_slots);
    const bool all_fit = passes->is_constant() && passes->integer() <= slots;
    if (all_fit) slots = std::max<std::int64_t>(passes->integer(), 1);
    owner_.spare_bytes -= std::min(owner_.spare_bytes, slots * state.bytes());
    const Checkpoints saved(b_, state, slots);
    Values initial;
    for (const Node* parameter : slices_.state) initial.push_back(starts_[index_in_owner(*parameter)]);
    saved.save(zero, initial);

    const auto reverse_run = [&](Node* top, Node* first, Node* length) {
      loop_with_adjoints(
          {length}, [&](const Values& own) { return b_.compare(SLt, zero, own[0]); },
          [&](const Values& own, Node*) {
            Node *place = b_.sub(own[0], one), *pass = b_.add(first, place);
            const Values values = saved.restore(b_.add(top, place));
            owner_.branch(has_last_pass ? b_.compare(Eq, pass, trips_) : b_.boolean(false), carried_,
                          [&](bool is_last) { is_last ? reverse_last_pass(values) : reverse_trip(pass, values); });
            return Values{place};
          });
    };
    if (all_fit) {
      advance(saved, state.log, zero, zero, b_.sub(passes, one), b_.boolean(true));
      return reverse_run(zero, zero, passes);
    }
    loop_with_adjoints(
        {passes, zero}, [&](const Values& own) { return b_.compare(SLt, zero, own[0]); },
        [&](const Values& own, Node*) {
          Node *end = own[0], *top = own[1];
          const Values run = find_run(passes, b_.i64(slots), end, top);
          Node *first = run[0], *fits = b_.compare(Eq, run[1], zero), *length = b_.sub(end, first);
          advance(saved, state.log, top, first, b_.select(fits, b_.sub(length, one), run[1]), fits);
          reverse_run(top, first, b_.select(fits, length, zero));
          return Values{b_.select(fits, first, end), b_.add(top, b_.select(fits, b_.i64(-1), one))};
        });
  }

  Reverse& owner_;
  Builder& b_;
  const Node& loop_;
  Code body_;
  const LoopSlices& slices_;
  Values starts_;
  std::vector<const Node*> carried_;  ///< The active parameters, and then the active values from outside.
  std::size_t active_parameters_;
  Node* trips_ = nullptr;
};

void Reverse::reverse_loop(const Node& loop) { LoopReversal(*this, loop).write(); }

}  // namespace kc::autodiff
