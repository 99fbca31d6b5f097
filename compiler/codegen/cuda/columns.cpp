#include <utility>

#include "compiler/codegen/cuda/tunings.hpp"
#include "compiler/transforms/tuning.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

constexpr int rows_at_once = 4;
constexpr std::size_t max_nodes = 600;

/// With fewer, the threads that remain would not fill a GPU.
constexpr std::int64_t min_indices = 1 << 18;

/// One in a loop counts as many.
std::int64_t count_loads(const Region& region) {
  std::int64_t count = 0;
  for (const Node* node : region) {
    count += node->op == Op::Load ? 1 : 0;
    for (const Region& inner : node->regions) count += (node->op == Op::Loop ? 8 : 1) * count_loads(inner);
  }
  return std::min<std::int64_t>(count, INT32_MAX);
}

}  // namespace

Node* take_columns(Module& module, Options& options, Builder& guard) {
  if (module.rank() < 2 || module.is_reduction() || has_local_arrays(module) ||
      count_nodes(module.entry().region()) > max_nodes)
    return nullptr;
  const int axis = module.rank() - 2;
  std::optional<Module> jammed = transforms::jam(module, axis, rows_at_once);
  if (!jammed) return nullptr;
  if (options.disjoint) transforms::reuse_loads(*jammed);
  transforms::remove_dead_code(jammed->entry());
  // A kernel with few loads is better off with wide ones.
  const std::int64_t before = rows_at_once * count_loads(module.entry().region());
  const std::int64_t saved = before - count_loads(jammed->entry().region());
  if (saved < 3 * std::int64_t{rows_at_once} || 4 * saved < before) return nullptr;

  options.tuned.rows = rows_at_once;
  options.tuned.single_row = module.functions.size();
  module.functions.push_back(std::exchange(module.entry(), std::move(jammed->entry())));
  Node* last_row = guard.function().leaf(Op::BoxLast, Type::I64, axis);
  return guard.binary(Op::And, guard.compare(Op::SLe, guard.i64(min_indices), count_indices(module, guard)),
                      guard.compare(Op::SLe, guard.i64(4 * std::int64_t{rows_at_once}), last_row));
}

}  // namespace kc::cuda
