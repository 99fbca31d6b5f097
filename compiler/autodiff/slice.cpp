#include "compiler/autodiff/slice.hpp"

#include "compiler/autodiff/rules.hpp"

namespace kc::autodiff {

using namespace ir;
using enum Op;

namespace {

[[noreturn]] void refuse_atomic(const Node& atomic) {
  refuse(atomic,
         "the derivative needs the outcome of this atomic, which depends on the order of the threads and so cannot be "
         "computed again: store it in an earlier launch");
}

void need(const Node& value, Slice& slice) {
  if (value.kind() == Kind::Write && value.op != AtomicLoad) refuse_atomic(value);
  slice.nodes.insert(&value);
}

}  // namespace

bool escapes(const Node& node) {
  return node.op != Exit &&
         is_or_contains(node, [&](const Node& exit) { return exit.op == Exit && exit.owner->id < node.id; });
}

const Node* fixed_step(const Node& value) {
  const Node* step = analysis::counter_step(value);
  return step && is_defined_before(step, *value.owner) ? step : nullptr;
}

void Slicer::add_read(const Node& load, Slice& slice) const {
  const Node*& first = slice.first_reads[activity_.root_of(load)];
  if (!first || load.id < first->id) first = &load;
}

void Slicer::add_outer_part(const Slice& inner, const Node& construct, Slice& slice) const {
  for (const Node* value : inner.nodes)
    if (is_defined_before(value, construct)) slice.nodes.insert(value);
  for (const auto& [object, load] : inner.first_reads)
    if (is_defined_before(object, construct)) add_read(*load, slice);
}

void Slicer::add_rule(const CustomRule& rule, Slice& slice) {
  walk(rule.branch->regions[0], [&](const Node& node) {
    slice.nodes.insert(&node);
    slice.nodes.insert(node.operands.begin(), node.operands.end());
    if (node.accesses_memory() && node.op != Store) add_read(node, slice);
  });
}

bool Slicer::must_run(const Node& node, const Slice& slice) const {
  if (slice.has(&node) || std::ranges::any_of(node.results, [&](const Node* result) { return slice.has(result); }))
    return true;
  if (const CustomRule* rule = activity_.rule_of(node))  // A copy keeps its rule, in case it is differentiated in turn.
    return std::ranges::any_of(rule->results, [&](const Node* result) { return slice.has(result); });
  const auto is_exchanged = [&](const auto& read) {
    return read.first->op != Private && activity_.object(read.first).is_written;
  };
  return node.kind() == Kind::Terminator || escapes(node) || is_or_contains(node, [&](const Node& inner) {
           if (inner.op == Barrier || inner.op == WarpBarrier)
             return std::ranges::any_of(slice.first_reads, is_exchanged);
           return inner.kind() == Kind::Write && inner.op != AtomicLoad &&
                  slice.first_reads.contains(activity_.root_of(inner));
         });
}

void Slicer::run(const Node& node, Slice& slice) {
  if (!must_run(node, slice)) return;
  slice.nodes.insert(&node);
  if (node.op == Exit || node.op == Loop) {
    if (node.op == Loop) run_trips(node, slice, false);
    const Values& targets = node.op == Exit ? node.owner->results : node.parameters;
    for (std::size_t i = 0; i < targets.size(); ++i)
      if (slice.has(targets[i])) need(*node.operand(i), slice);
    return;
  }
  if (node.op == Next) return;
  if (node.op == Load || (node.op == AtomicLoad && !activity_.object(activity_.root_of(node)).is_written)) {
    add_read(node, slice);
  } else if (node.kind() == Kind::Write) {
    if (node.op != Store && node.op != AtomicAdd) refuse_atomic(node);
    if (node.operand(0)->op != Private) replayed_.insert(activity_.root_of(node));
  }
  for (const Node* operand : node.operands) need(*operand, slice);
  const CustomRule* rule = activity_.rule_of(node);
  if (rule && rule->branch == &node) {
    slice.nodes.insert(rule->marks.begin(), rule->marks.end());
    add_rule(*rule, slice);
  }
  for (const Region& region : node.regions) run_all(region, slice, nullptr);
}

void Slicer::run_all(Code code, Slice& slice, const Node* loop) {
  for (std::size_t i = code.size(); i-- > 0;)
    if (!only_leaves(*code[i], loop)) run(*code[i], slice);
}

void Slicer::run_trips(const Node& loop, Slice& slice, bool are_complete) {
  const Node* next = next_of(loop);
  for (std::size_t known = SIZE_MAX; known != slice.nodes.size() + slice.first_reads.size();) {
    known = slice.nodes.size() + slice.first_reads.size();
    for (std::size_t i = 0; next && i < loop.parameters.size(); ++i) {
      const Node* step = are_complete ? fixed_step(*loop.parameters[i]) : nullptr;
      if (slice.has(loop.parameters[i])) need(step ? *step : *next->operand(i), slice);
    }
    run_all(loop.regions[0], slice, are_complete ? &loop : nullptr);
  }
}

void Slicer::add_reversal(const Node& node, Slice& slice) {
  if (const CustomRule* rule = activity_.rule_of(node)) {
    Slice inner;
    add_rule(*rule, inner);
    add_outer_part(inner, node, slice);
  } else if (node.op == Loop) {
    const LoopSlices& slices = of_loop(node);
    for (const Slice* inner : {&slices.count, &slices.trip, &slices.last, &slices.advance}) {
      add_outer_part(*inner, node, slice);
      for (std::size_t i = 0; i < node.parameters.size(); ++i)
        if (inner->has(node.parameters[i])) need(*node.operand(i), slice);
    }
  } else if (node.kind() == Kind::Construct) {
    if (node.op == If) need(*node.operand(0), slice);
    for (const Region& region : node.regions) add_outer_part(to_reverse(region), node, slice);
  } else if (node.accesses_memory() || node.op == Shuffle || node.op == WarpShuffle) {
    need(*node.operand(1), slice);
  } else if (node.kind() == Kind::Pure) {
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      if (activity_.is_active(node.operand(i)) && follows(node, i))
        for (const Node* value : values_in_rule(node, i)) need(*value, slice);
  }
}

const Slice& Slicer::to_reverse(Code code, const Node* loop) {
  const std::tuple key{code.front(), code.size(), loop};
  if (const auto found = slices_.find(key); found != slices_.end()) return found->second;
  Slice slice;
  bool rest_has_work = false;
  for (std::size_t i = code.size(); i-- > 0;) {
    const Node& node = *code[i];
    if (only_leaves(node, loop)) continue;
    // A rule may read its own result, but a construct is reversed from its start, whatever it has then done.
    const bool has_work = activity_.has_work(node), is_construct = node.kind() == Kind::Construct;
    if (has_work && !is_construct) add_reversal(node, slice);
    if (rest_has_work || (node.kind() != Kind::Terminator && !is_construct)) run(node, slice);
    if (has_work && is_construct) add_reversal(node, slice);
    rest_has_work |= has_work;
  }
  return slices_[key] = std::move(slice);
}

const LoopSlices& Slicer::of_loop(const Node& loop) {
  if (const auto found = loops_.find(&loop); found != loops_.end()) return found->second;
  const Region& body = loop.regions[0];
  LoopSlices slices;
  slices.counted = analysis::CountedLoop::of(loop);
  if (slices.counted) {
    slices.count.nodes = {slices.counted->counter, slices.counted->bound};
  } else {
    run_trips(loop, slices.count, false);
  }
  const auto last_exit = std::find_if(body.rbegin(), body.rend(), [](const Node* node) { return escapes(*node); });
  slices.last_pass.assign(body.begin(), std::max(last_exit.base(), body.begin() + 1));
  if (const Node* guard = slices.last_pass.back(); leaving_arm(*guard)) {
    slices.last_pass.pop_back();
    std::ranges::copy(guard->regions[*leaving_arm(*guard)], std::back_inserter(slices.last_pass));
  }
  slices.last = to_reverse(slices.last_pass);
  slices.trip = to_reverse(body, &loop);
  for (const Slice* reversed : {&slices.last, &slices.trip}) {
    add_outer_part(*reversed, loop, slices.advance);
    for (const Node* parameter : loop.parameters)
      if (reversed->has(parameter)) slices.advance.nodes.insert(parameter);
  }
  run_trips(loop, slices.advance, true);
  std::ranges::copy_if(loop.parameters, std::back_inserter(slices.state),
                       [&](const Node* parameter) { return slices.advance.has(parameter) && !fixed_step(*parameter); });
  return loops_[&loop] = std::move(slices);
}

Slice Slicer::for_replayed_writes(Code code) {
  Slice slice;
  for (const Node* root : replayed_) slice.first_reads[root] = code.back();
  run_all(code, slice, nullptr);
  return slice;
}

}  // namespace kc::autodiff
