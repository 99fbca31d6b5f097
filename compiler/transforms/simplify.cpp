#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

std::size_t weight_of(const ir::Function& function) {
  std::size_t weight = 0;
  walk(function.region(), [&](const ir::Node& node) { weight += 1 + node.operands.size(); });
  return weight;
}

}  // namespace

void simplify(ir::Function& function) {
  simplify_watched(function, [] {});
}

void simplify_watched(ir::Function& function, const std::function<void()>& inspect) {
  if (promote_memory(function)) inspect();
  for (std::size_t before = SIZE_MAX;;) {
    forward_pointers(function);
    split_accesses(function);  // Like any copy, it also folds.
    remove_dead_code(function);
    const std::size_t weight = weight_of(function);
    if (promote_memory(function)) {
      inspect();
      before = SIZE_MAX;
    } else if (weight < before) {
      before = weight;
    } else {
      return;
    }
  }
}

}  // namespace kc::transforms
