#include "compiler/autodiff/footprints.hpp"

#include "compiler/autodiff/slice.hpp"

namespace kc::autodiff {
namespace {

using namespace ir;
using enum Op;

/// No array is this large, so a range is cut off here, and products of such numbers fit in 128 bits.
constexpr std::int64_t far = std::int64_t{1} << 56;

std::int64_t cut(__int128 value) { return static_cast<std::int64_t>(std::clamp<__int128>(value, -far, far)); }

Interval range_of(Type type) { return {cut(signed_min(type)), cut(signed_max(type))}; }
bool is_within(Interval inner, Interval outer) {
  return inner.low >= outer.low && inner.high <= outer.high && inner.low > -far && inner.high < far;
}

/// A constant and multiples of variables, which is right modulo the width of its type. The first variables are the
/// axes, and each node has one after those.
struct Sum {
  struct Part {
    std::size_t variable;
    std::int64_t factor;
  };

  std::span<const Part> parts() const { return {storage.data(), count}; }

  /// Adds `factor` times `other`. False if the result is too long or too large.
  bool add(const Sum& other, std::int64_t factor) {
    const auto add_to = [&](std::int64_t& total, std::int64_t more) {
      return std::abs(total = cut(total + static_cast<__int128>(more) * factor)) < far;
    };
    for (const Part& part : other.parts()) {
      const auto at = std::ranges::find(parts(), part.variable, &Part::variable) - parts().begin();
      if (at == std::ssize(storage)) return false;
      if (at == std::ssize(parts())) storage[count++] = {part.variable, 0};
      if (!add_to(storage[at].factor, part.factor)) return false;
      if (storage[at].factor == 0) storage[at] = storage[--count];
    }
    return add_to(constant, other.constant);
  }

  std::int64_t constant = 0;
  std::size_t count = 0;
  std::array<Part, 6> storage;
};

/// Goes through the code once. A branch or a check narrows the range of a variable for as long as it holds.
class Finder {
 public:
  Finder(const Module& module, std::span<const Bits> slots, std::span<const std::int64_t> shape)
      : found(module.arguments.size()),
        slots_(slots),
        sums_(module.entry()),
        ranges_(Footprint::axes + module.entry().id_limit(), Interval{0, 0}),
        loop_of_(ranges_.size()) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) ranges_[axis].high = cut(shape[axis] - 1);
    for (std::size_t axis = 0; axis < module.group.size(); ++axis)
      ranges_[max_launch_rank + axis].high = module.group[axis] - 1;
    visit(module.entry().region(), nullptr, false);
  }

  std::vector<std::vector<Footprint>> found;

 private:
  static Sum only(std::size_t variable) { return {0, 1, {{{variable, 1}}}}; }
  static Sum number(std::int64_t value) { return {value, 0, {}}; }

  Sum unknown(const Node& value, Interval range) {
    ranges_[Footprint::axes + value.id] = range;
    return only(Footprint::axes + value.id);
  }
  Sum unknown(const Node& value) { return unknown(value, range_of(value.type)); }

  Sum of(const Node* value) {
    if (value->kind() != Kind::Leaf) return sums_[value];
    if (value->op == LaunchIndex || value->op == ThreadIndex)
      return only(value->immediate + (value->op == ThreadIndex ? max_launch_rank : 0));
    const std::int64_t known =
        value->op == Argument ? as_signed(value->type, slots_[value->immediate]) : value->integer();
    return (value->op == Argument || value->is_constant()) && cut(known) > -far && cut(known) < far ? number(known)
                                                                                                    : unknown(*value);
  }

  Interval range(const Sum& sum) const {
    __int128 low = sum.constant, high = sum.constant;
    for (const auto [variable, factor] : sum.parts()) {
      const Interval own = ranges_[variable];
      if (own.low == -far || own.high == far) return {-far, far};
      low += static_cast<__int128>(factor) * (factor > 0 ? own.low : own.high);
      high += static_cast<__int128>(factor) * (factor > 0 ? own.high : own.low);
    }
    return {cut(low), cut(high)};
  }

  /// The range of the value itself, as a signed number.
  Interval range(const Node* value) {
    const Interval exact = range(of(value));
    return is_within(exact, range_of(value->type)) ? exact : range_of(value->type);
  }

  Sum derive(const Node& node) {
    if (node.kind() != Kind::Pure ||
        !std::ranges::all_of(node.operands, [](const Node* operand) { return is_integer(operand->type); }))
      return unknown(node);
    Sum a = of(node.operand(0)), b = of(node.operands.back()), total = number(0);
    switch (node.op) {
      case Add:
      case Sub: return a.add(b, node.op == Add ? 1 : -1) ? a : unknown(node);
      case Mul:
        return (a.count == 0 ? total.add(b, a.constant) : b.count == 0 && total.add(a, b.constant)) ? total
                                                                                                    : unknown(node);
      case Trunc: return a;
      case SExt:
      case ZExt: {
        const Type from = node.operand(0)->type;
        if (is_within(range(a), {node.op == SExt ? range_of(from).low : 0, range_of(from).high})) return a;
        return unknown(node, node.op == SExt ? range_of(from) : Interval{0, cut(mask_of(from))});
      }
      default: break;
    }
    const Interval x = range(node.operand(0)), y = range(node.operands.back());
    if (node.op == SMin) return unknown(node, {std::min(x.low, y.low), std::min(x.high, y.high)});
    if (node.op == SMax) return unknown(node, {std::max(x.low, y.low), std::max(x.high, y.high)});
    if (!std::ranges::all_of(node.operands,
                             [&](const Node* operand) { return range(operand).low == range(operand).high; }))
      return unknown(node);
    std::size_t i = 0;
    std::array<Bits, 3> bits{};
    for (const Node* operand : node.operands) bits[i++] = range(operand).low & mask_of(operand->type);
    const std::int64_t value = as_signed(node.type, evaluate(node, bits));
    return std::abs(cut(value)) < far ? number(value) : unknown(node);
  }

  /// Assumes that the sum is not negative.
  void narrow(const Sum& sum) {
    is_dead_ |= range(sum).high < 0;
    if (sum.count != 1) return;
    const auto [variable, factor] = sum.storage[0];
    const std::int64_t size = std::abs(factor), bound = sum.constant / size - (sum.constant % size < 0);
    Interval& own = ranges_[variable];
    trail_.emplace_back(variable, own);
    own = factor > 0 ? Interval{std::max(own.low, -bound), own.high} : Interval{own.low, std::min(own.high, bound)};
  }

  /// Assumes `less + gap <= greater`, as signed numbers.
  void assume_order(const Node* less, const Node* greater, std::int64_t gap) {
    for (const Node* bound : greater->op == SMin ? greater->operands : Values{}) assume_order(less, bound, gap);
    Sum distance = of(greater);
    if (is_exact(less) && is_exact(greater) && distance.add(of(less), -1) && distance.add(number(gap), -1))
      narrow(distance);
  }

  /// Whether the sum has not wrapped. One that is a single variable cannot have.
  bool is_exact(const Node* value) {
    const Sum sum = of(value);
    const bool is_variable =
        sum.constant == 0 && sum.count == 1 && sum.storage[0].factor == 1 && value->type == Type::I64;
    return is_variable || is_within(range(sum), range_of(value->type));
  }

  void assume_index(const Node* index, const Node* extent) {
    if (range(extent).low < 0) return;
    assume_order(index, extent, 1);
    if (is_exact(index)) narrow(of(index));
  }

  /// The test may be an integer that is made of tests, as `&` makes one of bools.
  void assume(const Node* test, bool holds) {
    if (test->op == ZExt) return assume(test->operand(0), holds);
    if ((test->op == Eq || test->op == Ne) && test->operand(1)->is(0))
      assume(test->operand(0), holds == (test->op == Ne));
    if (test->kind() != Kind::Pure || test->operands.size() != 2 || !is_integer(test->operand(0)->type)) return;
    const Node *a = test->operand(0), *b = test->operand(1);
    if (test->op == (holds ? And : Or)) {
      assume(a, holds);
      assume(b, holds);
    } else if (test->op == Xor && b->is(1) && test->type == Type::I1) {
      assume(a, !holds);
    } else if (test->op == SLt || test->op == SLe) {
      assume_order(holds ? a : b, holds ? b : a, holds == (test->op == SLt));
    } else if (test->op == ULt && holds) {
      assume_index(a, b);
    } else if (test->op == (holds ? Eq : Ne) && a->type != Type::I1) {
      assume_order(a, b, 0);
      assume_order(b, a, 0);
    } else if ((test->op == Eq || test->op == Ne) && a->type != Type::I1) {
      if (range(a).low >= range(b).high) assume_order(b, a, 1);
      if (range(a).high <= range(b).low) assume_order(a, b, 1);
    }
  }

  /// A counter of 32 bits or more is taken not to wrap.
  void enter(const Node& loop) {
    const std::size_t trip = Footprint::axes + loop.id;
    loop_of_[trip] = &loop;
    ranges_[trip] = {0, far - 1};
    for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
      const Node &parameter = *loop.parameters[i], *step = fixed_step(parameter);
      if (!is_integer(parameter.type)) continue;
      Sum value = of(loop.operand(i));
      const Interval start = range(value), limit = range_of(parameter.type);
      const std::int64_t amount = step && width_of(parameter.type) >= 32 && of(step).count == 0 ? of(step).constant : 0;
      const bool counts = amount != 0 && is_within(start, {limit.low / 2, limit.high / 2}) &&
                          std::abs(amount) < 1 << 20 && value.add(only(trip), amount);
      if (counts)
        ranges_[trip].high =
            std::min(ranges_[trip].high, (amount > 0 ? limit.high - start.high : limit.low - start.low) / amount - 2);
      sums_[&parameter] = counts ? value : unknown(parameter);
    }
  }

  void record(const Node& access) {
    const Sum offset = of(access.operand(1));
    Footprint print{&access, offset.constant, {}, {}, {}, path_, loops_, range(offset)};
    print.bytes.high += size_of(access.accessed_type()) - 1;
    std::copy_n(ranges_.begin(), Footprint::axes, print.indices.begin());
    for (const auto [variable, factor] : offset.parts()) {
      if (variable < Footprint::axes) {
        print.steps[variable] = factor;
        continue;
      }
      const Interval own = ranges_[variable];
      print.constant = cut(print.constant + static_cast<__int128>(factor) * (factor > 0 ? own.low : own.high));
      print.terms.push_back({std::abs(factor), own.high - own.low, loop_of_[variable]});
    }
    found[access.operand(0)->immediate].push_back(std::move(print));
  }

  void visit(const Node& node) {
    if (is_range_check(node.op)) {
      sums_[&node] = of(node.operand(0));
      assume_index(node.operand(0), node.operand(1));
      const Interval inside{0, range(node.operand(1)).high - 1};
      const bool has_axis =
          std::ranges::any_of(sums_[&node].parts(), [](Sum::Part part) { return part.variable < Footprint::axes; });
      if (!has_axis && !is_within(range(&node), inside) && !is_empty(inside)) sums_[&node] = unknown(node, inside);
    } else if (is_integer(node.type) && node.type != Type::I1) {
      sums_[&node] = derive(node);
    } else if (node.type == Type::I1) {
      sums_[&node] = unknown(node);
    }
    if (node.accesses_memory() && node.operand(0)->op == Argument) record(node);
    if (node.op == Loop) enter(node);
    loops_ += node.op == Loop;
    for (std::size_t arm = 0; arm < node.regions.size(); ++arm)
      visit(node.regions[arm], node.op == If ? &node : nullptr, arm == 0);
    loops_ -= node.op == Loop;
    for (const Node* result : node.results)
      if (is_integer(result->type)) sums_[result] = unknown(*result);
    if (const auto arm = leaving_arm(node)) take(node, *arm == 1);
  }

  void take(const Node& branch, bool outcome) {
    path_.emplace_back(&branch, outcome);
    assume(branch.operand(0), outcome);
  }

  void visit(const Region& region, const Node* branch, bool outcome) {
    const std::size_t trail = trail_.size(), path = path_.size();
    if (branch) take(*branch, outcome);
    for (std::size_t i = 0; i < region.size() && !is_dead_; ++i) visit(*region[i]);
    for (; trail_.size() > trail; trail_.pop_back()) ranges_[trail_.back().first] = trail_.back().second;
    path_.resize(path);
    is_dead_ = false;
  }

  std::span<const Bits> slots_;
  NodeMap<Sum> sums_;
  std::vector<Interval> ranges_;
  std::vector<const Node*> loop_of_;
  std::vector<std::pair<std::size_t, Interval>> trail_;  ///< The ranges that variables had before they were narrowed.
  std::vector<std::pair<const Node*, bool>> path_;
  std::size_t loops_ = 0;
  bool is_dead_ = false;  ///< No thread gets to the rest of this region.
};

}  // namespace

std::vector<std::vector<Footprint>> find_footprints(const Module& module, std::span<const Bits> slots,
                                                    std::span<const std::int64_t> shape) {
  return std::move(Finder(module, slots, shape).found);
}

}  // namespace kc::autodiff
