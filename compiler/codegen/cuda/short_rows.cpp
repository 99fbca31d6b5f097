#include "compiler/codegen/cuda/tunings.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/tuning.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

constexpr std::int64_t max_extent = 16;
constexpr std::size_t max_nodes = 4000;

/// With fewer, the threads that remain would not fill a GPU.
constexpr std::int64_t min_rows = 1 << 14;

}  // namespace

Node* has_short_rows(const Module& module, Builder& guard) {
  if (module.rank() < 2 || module.is_reduction() || !module.group.empty() || module.functions.size() > 1 ||
      has_local_arrays(module) ||
      contains(module.entry().region(), [](const Node& node) { return transforms::can_fault(node.op); }) ||
      !transforms::last_index_steers(module))
    return nullptr;
  Node* extent = guard.add(guard.function().leaf(Op::BoxLast, Type::I64, module.rank() - 1), guard.i64(1));
  return guard.binary(Op::And, guard.compare(Op::SLe, extent, guard.i64(max_extent)),
                      guard.compare(Op::SLe, guard.mul(extent, guard.i64(min_rows)), count_indices(module, guard)));
}

void take_whole_rows(Module& module, Options& options, int extent) {
  Function single = copy_of(module.entry());
  transforms::unroll_last_axis(module, extent);
  transforms::simplify(module.entry());
  if (options.disjoint) transforms::reuse_loads(module);
  transforms::remove_dead_code(module.entry());
  if (count_nodes(module.entry().region()) > max_nodes) {
    module.entry() = std::move(single);
  } else {
    options.tuned.whole_row = static_cast<unsigned>(extent);
  }
}

}  // namespace kc::cuda
