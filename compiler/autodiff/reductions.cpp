#include "compiler/autodiff/reductions.hpp"

#include "compiler/autodiff/adjoint.hpp"
#include "compiler/autodiff/prepare.hpp"
#include "compiler/ir/rewriter.hpp"

namespace kc::autodiff {
namespace {

using namespace ir;

Values write_phase(Builder& b, const Module& reduction, Phase phase, const Values& operands) {
  return Rewriter(reduction.functions[phase], b).write_inline(operands);
}

Values write_term(Builder& b, const Module& reduction) {
  return write_phase(b, reduction, step_phase, write_phase(b, reduction, start_phase, {}));
}

/// `model` has the declarations.
Module make_kernel(const Module& model, const std::function<void(Builder&)>& body) {
  Module module = model.blank();
  module.accumulator.clear();
  Builder b(module.functions.emplace_back(module.name, Types{}, Types{}));
  body(b);
  b.return_and_finish();
  transforms::simplify(module.entry());
  return module;
}

}  // namespace

std::optional<Module> as_terms(const Module& reduction) {
  const Function& combine = reduction.functions[combine_phase];
  const Values &parameters = combine.body().parameters, &results = combine.region().back()->operands;
  if (std::ranges::any_of(combine.region(),
                          [](const Node* node) { return node->op != Op::Add && node->op != Op::Exit; }))
    return std::nullopt;
  for (std::size_t i = 0; i < results.size(); ++i)
    if (!std::ranges::is_permutation(results[i]->operands, std::array{parameters[i], parameters[results.size() + i]}))
      return std::nullopt;
  Module terms =
      make_kernel(reduction, [&](Builder& b) { write_phase(b, reduction, finish_phase, write_term(b, reduction)); });
  prepare(terms);
  return terms;
}

std::size_t total_argument(const Module& reduction) {
  std::size_t found = 0;
  walk(reduction.functions[finish_phase].region(), [&](const Node& node) {
    if (node.op == Op::Store && node.operand(0)->op == Op::Argument) found = node.operand(0)->immediate;
  });
  return found;
}

ReductionTree::ReductionTree(const Module& reduction) {
  std::vector<std::int64_t> offsets;
  const auto align = [&](std::int64_t to) { return accumulator_size = (accumulator_size + to - 1) / to * to; };
  for (const Type type : reduction.accumulator)
    accumulator_size = offsets.emplace_back(align(size_of(type))) + size_of(type);
  align(size_of(std::ranges::max(reduction.accumulator, {}, size_of)));

  Module model = reduction.blank();
  const std::size_t from = add_argument(model, "totals", Role::Buffer, accumulator_size),
                    to = add_argument(model, "totals", Role::Buffer, accumulator_size);
  const std::size_t from_size = add_argument(model, "count", Role::Extent),
                    to_size = add_argument(model, "count", Role::Extent);
  for (int axis = 0; axis < reduction.rank(); ++axis) add_argument(model, "extent", Role::Extent);
  const auto argument = [&](Builder& b, std::size_t number) {
    return b.function().leaf(Op::Argument, model.arguments[number].type, number);
  };
  const auto place = [&](Builder& b, Node* index, std::size_t part) {
    return b.add(b.mul(index, b.i64(accumulator_size)), b.i64(offsets[part]));
  };
  const auto load = [&](Builder& b, Node* index) {
    Values parts;
    for (const Type type : reduction.accumulator)
      parts.push_back(b.load(type, argument(b, from), place(b, index, parts.size())));
    return parts;
  };
  const auto store = [&](Builder& b, Node* index, const Values& parts) {
    for (std::size_t i = 0; i < parts.size(); ++i) b.store(argument(b, to), place(b, index, i), parts[i]);
  };

  leaves = make_kernel(model, [&](Builder& b) {
    Node* index = b.i64(0);
    for (int axis = 0; axis < reduction.rank(); ++axis)
      index = b.add(b.mul(index, argument(b, to_size + 1 + axis)), b.on_axis(Op::LaunchIndex, axis));
    store(b, index, write_term(b, reduction));
  });
  model.index_limits = {INT64_MAX};
  merge = make_kernel(model, [&](Builder& b) {
    Node* own = b.on_axis(Op::LaunchIndex, 0);
    Values total = load(b, own);
    for (std::int64_t k = 1; k < fan_in; ++k) {
      Node* other = b.add(own, b.mul(argument(b, to_size), b.i64(k)));
      total = b.choose(b.compare(Op::SLt, other, argument(b, from_size)), reduction.accumulator, [&](bool is_there) {
        Values both = total;
        if (is_there) std::ranges::copy(load(b, other), std::back_inserter(both));
        return is_there ? write_phase(b, reduction, combine_phase, both) : total;
      });
    }
    store(b, own, total);
  });
  finish = make_kernel(model, [&](Builder& b) { write_phase(b, reduction, finish_phase, load(b, b.i64(0))); });
}

}  // namespace kc::autodiff
