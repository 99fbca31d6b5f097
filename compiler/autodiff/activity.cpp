#include "compiler/autodiff/activity.hpp"

#include "compiler/autodiff/rules.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::autodiff {
namespace {

using namespace ir;
using enum Op;

void for_each_flow(const Node& node, const auto& visit) {
  static const Module no_callees;
  ir::for_each_flow(no_callees, node, visit);
}

bool is_shuffle(const Node& node) { return node.op == Shuffle || node.op == WarpShuffle; }
bool only_reads(const Node& access) { return access.op == Load || access.op == AtomicLoad; }

analysis::Interval bounds_of(const Node& access) {
  return access.operand(0)->kind() == Kind::Object ? analysis::touched_bytes(access) : FloatBytes::anywhere;
}

/// Larger numbers are forgotten, so that no product overflows.
Places normalised(std::int64_t first, std::int64_t step) {
  constexpr std::int64_t largest = 1 << 30;
  if (step > 0) first %= step;
  return step > largest || first > largest || first < -largest ? Places{} : Places{first, step};
}

Places joined(Places a, Places b) { return normalised(a.first, std::gcd(std::gcd(a.step, b.step), a.first - b.first)); }

}  // namespace

void refuse(const Node& at, const std::string& why) {
  throw transforms::Refusal(transforms::Refusal::Cause::Derivative, at.location, why);
}

Activity::Activity(const Function& function, Code code, const std::vector<ArrayActivity>& arrays)
    : function_(function),
      places_(function),
      varied_(function),
      useful_(function),
      has_work_(function),
      first_id_(code.front()->id) {
  collect(code, false);
  find_objects(arrays);
  find_places();
  do {
    changed_ = false;
    for (const Node* node : nodes_) vary(*node);
  } while (changed_);
  do {
    changed_ = false;
    for (std::size_t i = nodes_.size(); i-- > 0;) use(*nodes_[i]);
  } while (changed_);
  for (const Node* node : code) find_work(*node);
}

void Activity::collect(Code code, bool is_in_rule) {
  find_rules(code);
  for (const Node* node : code) {
    if (!is_in_rule) nodes_.push_back(node);
    if (node->accesses_memory()) accesses_.push_back(node);
    if (is_in_rule && node->kind() == Kind::Write && node->operand(0)->op != Private)
      refuse(*node, "the gradient function of with_gradient cannot write to an array: return its result");
    for (const Region& region : node->regions)
      collect(region, is_in_rule || (rule_of(*node) && &region == node->regions.data()));
  }
}

void Activity::find_rules(Code code) {
  std::vector<CustomRule*> open;
  for (const Node* node : code) {
    if (is_mark(*node, Marker::OpenRule)) open.push_back(&rules_.emplace_back());
    if (open.empty()) continue;
    CustomRule& rule = *open.back();
    const auto note = [&](const Node* mark) {
      if (mark->op != Mark || mark->immediate < static_cast<Bits>(Marker::OpenRule)) return;
      rule.marks.push_back(mark);
      rule_of_[mark] = &rule;
      if (is_mark(*mark, Marker::Argument)) rule.arguments.push_back(mark);
      if (is_mark(*mark, Marker::Result)) rule.results.push_back(mark);
    };
    note(node);
    if (node->op != If || !is_mark(*node->operand(0), Marker::Wanted)) continue;
    rule_of_[rule.branch = node] = &rule;
    for (const Node* inner : node->regions[0]) {
      if (is_mark(*inner, Marker::Seed)) rule.seeds.push_back(inner);
      if (is_mark(*inner, Marker::Given)) rule.given.push_back(inner);
    }
    open.pop_back();
  }
}

void Activity::find_objects(const std::vector<ArrayActivity>& arrays) {
  std::map<std::size_t, const Node*> roots;
  for (const Node* access : accesses_) {
    const Node* node = access->operand(0);
    const Type type = access->accessed_type();
    const std::size_t size = node->kind() == Kind::Object ? node->operand(0)->immediate : 0;
    const auto [entry, is_new] = objects_.try_emplace(node, Object{FloatBytes(size), node, type});
    Object& object = entry->second;
    if (object.word != type) object.word = integer_of_size(std::min(size_of(type), size_of(object.word)));
    if (size % size_of(object.word) != 0) object.word = Type::I8;
    if (is_new && node->op == Argument) {
      const ArrayActivity& array = arrays[node->immediate];
      object.floats = array.floats;
      object.is_detached = array.is_detached;
      object.root = roots.try_emplace(array.group, node).first->second;
      objects_.at(object.root).is_useful |= array.is_useful;
    }
    objects_.at(object.root).is_written |= !only_reads(*access);
  }
}

void Activity::find_places() {
  const auto of = [&](const Node* value) -> std::optional<Places> {
    if (value->is_constant()) return normalised(value->integer(), 0);
    return value->kind() == Kind::Leaf ? Places{} : places_[value];
  };
  const auto join = [&](const Node* to, std::optional<Places> more) {
    if (more && places_[to]) more = joined(*more, *places_[to]);
    if (more) changed_ |= std::exchange(places_[to], more) != more;
  };
  const auto derive = [&](const Node& node) -> std::optional<Places> {
    if (is_range_check(node.op)) return of(node.operand(0));
    if (node.op != Add && node.op != Sub && node.op != Mul && node.op != Select) return Places{};
    const std::optional<Places> a = of(node.operands.end()[-2]), b = of(node.operands.back());
    if (!a || !b) return std::nullopt;
    if (node.op == Select) return joined(*a, *b);
    if (node.op != Mul)
      return normalised(node.op == Add ? a->first + b->first : a->first - b->first, std::gcd(a->step, b->step));
    return normalised(a->first * b->first,
                      std::gcd(std::gcd(a->first * b->step, b->first * a->step), a->step * b->step));
  };
  do {
    changed_ = false;
    walk(function_.region(), [&](const Node& node) {
      if (node.type == Type::I64) join(&node, derive(node));
      for_each_flow(node, [&](const Node* from, const Node* to) {
        if (to->type == Type::I64) join(to, of(from));
      });
    });
  } while (changed_);
}

// Of an offset that is not known, assume that it is aligned.
Places Activity::places_of(const Node& access) const {
  const Node* offset = access.operand(1);
  const Places places = offset->is_constant() ? Places{offset->integer(), 0} : places_[offset].value_or(Places{});
  return places.step == 1 ? Places{0, size_of(access.accessed_type())} : places;
}

std::uint8_t Activity::floats_at(const Node& access) const {
  return object(access.operand(0)).floats.at(places_of(access), size_of(access.accessed_type()), bounds_of(access));
}

void Activity::vary(const Node& node) {
  for_each_flow(node, [&](const Node* from, const Node* to) {
    if (varied_[from] && to->owner->id >= first_id_) raise(varied_, to);
  });
  const auto is_varied = [&](const Node* value) { return varied_[value]; };
  bool varies = false;
  if (node.accesses_memory()) {
    Object& object = objects_.at(node.operand(0));
    const Type type = node.accessed_type();
    if (object.is_detached || type == Type::Ptr || type == Type::I1) return;
    if (!only_reads(node) && varied_[node.operands.back()]) {
      objects_.at(object.root).gets_derivative = true;
      changed_ |= object.floats.add(places_of(node), size_of(type), size_of(type), bounds_of(node));
    }
    varies = node.op != Store && !varied_[&node] && floats_at(node);
  } else if (is_mark(node, Marker::Result)) {
    varies = varied_[node.operand(0)] || std::ranges::any_of(rule_of(node)->arguments, [&](const Node* mark) {
               return is_varied(mark->operand(0));
             });
  } else if (node.op == Mark || is_shuffle(node) || is_range_check(node.op)) {
    varies = is_mark(node, Marker::Variable) || (!is_mark(node, Marker::Argument) && varied_[node.operand(0)]);
  } else if (node.kind() == Kind::Pure) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) varies |= varied_[node.operand(i)] && follows(node, i);
  }
  if (varies) raise(varied_, &node);
}

void Activity::use(const Node& node) {
  for_each_flow(node, [&](const Node* from, const Node* to) {
    if (useful_[to]) raise(useful_, from);
  });
  if (is_mark(node, Marker::Output)) raise(useful_, &node);
  if (node.accesses_memory()) {
    Object& root = objects_.at(root_of(node));
    if (is_active(&node)) changed_ |= !std::exchange(root.is_useful, true);
    if (!only_reads(node) && root.is_useful && !object(node.operand(0)).is_detached)
      raise(useful_, node.operands.back());
  } else if (!useful_[&node] || is_mark(node, Marker::Variable)) {
    return;
  } else if (is_mark(node, Marker::Result)) {
    for (const Node* mark : rule_of(node)->arguments) raise(useful_, mark->operand(0));
  } else {
    for (std::size_t i = 0; i < node.operands.size(); ++i)
      if (node.kind() == Kind::Pure ? follows(node, i) : i == 0) raise(useful_, node.operand(i));
  }
}

bool Activity::uses_shadow(const Node& access) const {
  return only_reads(access) ? is_active(&access)
                            : has_shadow(access.operand(0)) && floats_at(access) &&
                                  (access.op != AtomicAdd || stores_derivative(access));
}

bool Activity::stores_derivative(const Node& write) const {
  return !only_reads(write) && has_shadow(write.operand(0)) && !object(write.operand(0)).is_detached &&
         varied_[write.operands.back()];
}

bool Activity::is_active(const CustomRule& rule) const {
  return std::ranges::any_of(rule.results, [&](const Node* result) { return is_active(result); });
}

bool Activity::find_work(const Node& node) {
  const CustomRule* rule = rule_of(node);
  if (rule) return has_work_[&node] = &node == rule->branch && is_active(*rule);
  bool works =
      node.accesses_memory() ? uses_shadow(node) : is_active(&node) || node.op == Barrier || node.op == WarpBarrier;
  for_each_flow(node, [&](const Node* from, const Node* to) { works |= is_active(from) && is_active(to); });
  for (const Region& region : node.regions)
    for (const Node* inner : region) works |= find_work(*inner);
  return has_work_[&node] = works;
}

std::vector<const Node*> Activity::active_inputs(Code code) const {
  NodeSet found;
  walk(Region(code.begin(), code.end()), [&](const Node& node) {
    for (const Node* operand : node.operands)
      if (is_active(operand) && is_defined_before(operand, *code.front())) found.insert(operand);
  });
  return {found.begin(), found.end()};
}

// The way back cannot repeat the order in which threads took a lock.
void Activity::check_waiting() const {
  const auto stores = [](const Node& node) { return node.op == Store && node.operand(0)->op != Private; };
  if (std::ranges::none_of(nodes_, [&](const Node* node) { return stores(*node) && uses_shadow(*node); })) return;
  for (const Node* loop : nodes_) {
    if (loop->op != Loop || is_or_contains(*loop, stores)) continue;
    walk(loop->regions[0], [&](const Node& user) {
      for (const Node* value : user.operands)
        if (value->accesses_memory() && !value->is_load_or_store() && value->id > loop->id)
          refuse(*value,
                 "this loop waits for other threads, whose order a derivative cannot follow: use atomic_add, or wait "
                 "in a launch that stores no value with a derivative");
    });
  }
}

void Activity::check() const {
  const std::string bits =
      "this takes a float apart or holds it in a type without a derivative, such as long double, so its derivative "
      "would be lost: compute in float or double, turn off a library's own SIMD code, as -DEIGEN_DONT_VECTORIZE does, "
      "or give the derivative with kc::with_gradient";
  check_waiting();
  for (const Node* each : nodes_) {
    const Node& node = *each;
    if (node.kind() == Kind::Pure && is_active(&node) && !has_rule(node)) refuse(node, bits);
    if (is_mark(node, Marker::Result) && is_active(&node) && varied_[node.operand(0)])
      refuse(node,
             "the function of with_gradient captures a value that has a derivative, which would be lost: pass it as an "
             "argument");
    if (!node.accesses_memory()) continue;
    const bool is_plain = node.is_load_or_store() || (node.op == AtomicLoad && !object(root_of(node)).is_written);
    if (!is_plain && is_active(&node))
      refuse(node,
             "the value that this atomic returns depends on the order of the threads, so it has no derivative: read "
             "the array in a later launch");
    if (!is_plain && node.op != AtomicAdd && uses_shadow(node))
      refuse(node,
             "of the atomics only atomic_add of a float or a double has a derivative: use that, a plain store or "
             "kc::reduce, or kc::detach the array");
    const int size = size_of(node.accessed_type());
    const bool is_whole = floats_at(node) == size && size > 1 && (node.op != AtomicAdd || is_float(node.type));
    if ((is_active(&node) || stores_derivative(node)) && !is_whole) refuse(node, bits);
  }
}

}  // namespace kc::autodiff
