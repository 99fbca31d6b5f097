#include "compiler/analysis/uniformity.hpp"
#include "compiler/codegen/cuda/memory.hpp"
#include "compiler/codegen/cuda/tunings.hpp"
#include "compiler/analysis/privatisable.hpp"
#include "compiler/transforms/tuning.hpp"

namespace kc::cuda {

using namespace ir;

std::vector<std::size_t> find_bins(const Module& module, const Options& options) {
  const auto adds = [](const Node& node) { return node.op == Op::AtomicAdd; };
  if (!contains(module.entry().region(), adds) || !options.disjoint || module.is_reduction() || !module.group.empty())
    return {};
  const Memory memory(module);
  const analysis::Uniformity lanes(module, analysis::Uniformity::along_axis(module.rank() - 1));
  const auto is_worthwhile = [&](const Node& add) {
    const analysis::Variation place = lanes.of(add.operand(1));
    // In shared memory only 32-bit integers have an instruction. The rest retry, which a whole warp on one bin would
    // do.
    if (place.is_uniform()) return add.type == Type::I32;
    return place.is_varying() || module.rank() > 1;
  };
  const std::vector<Type> summed = analysis::privatisable_arguments(module);
  std::set<std::size_t> wanted, misaligned;
  walk(module, [&](const Node& add) {
    if (add.op != Op::AtomicAdd || add.operand(0)->op != Op::Argument) return;
    const std::size_t array = add.operand(0)->immediate;
    if (summed[array] != Type::Void && width_of(add.type) >= 32 && is_worthwhile(add)) wanted.insert(array);
    if (memory.alignment(add) != size_of(add.type)) misaligned.insert(array);
  });
  std::vector<std::size_t> bins;
  for (const std::size_t array : wanted)
    if (!misaligned.contains(array) && bins.size() < LaunchParameter().bins.size()) bins.push_back(array);
  return bins;
}

}  // namespace kc::cuda
