#include <fmt/format.h>

#include <algorithm>

#include "compiler/analysis/warps.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::transforms {
namespace {

using namespace ir;

template <class Predicate>
void take_out(Region& region, Values& taken, const Predicate& chosen) {
  for (Node* node : region) {
    if (chosen(*node)) taken.push_back(node);
    for (Region& inner : node->regions) take_out(inner, taken, chosen);
  }
  std::erase_if(region, [&](const Node* node) { return chosen(*node); });
}

}  // namespace

void hoist_shared(Function& function) {
  Values objects;
  take_out(function.region(), objects,
           [](const Node& node) { return node.op == Op::Shared && node.operand(0)->is_constant(); });
  function.region().insert(function.region().begin(), objects.begin(), objects.end());
  if (!objects.empty()) simplify(function);  // Puts the ids back in program order.
}

void settle_group(Module& module) {
  Values shapes;
  take_out(module.entry().region(), shapes, [](const Node& node) { return node.op == Op::GroupShape; });
  if (shapes.empty()) return;
  for (const Node* extent : shapes[0]->operands) {
    KC_ASSERT(extent->is_constant());
    module.group.push_back(extent->integer());
  }
  const auto [least, greatest] = std::ranges::minmax(module.group);
  if (least < 1 || greatest > max_group_size || module.group_size() > max_group_size)
    throw Refusal(Refusal::Cause::Limit, module.location,
                  fmt::format("cannot launch groups of shape ({}): {}", fmt::join(module.group, ", "),
                              least < 1 ? "an extent is not positive"
                                        : fmt::format("a group has at most {} threads", max_group_size)));
  hoist_shared(module.entry());
  if (const auto parted = analysis::find_parted_warps(module); !parted.empty())
    throw Refusal(
        Refusal::Cause::Limit, parted[0].operation->location,
        fmt::format("in groups of shape ({}), {}", fmt::join(module.group, ", "), analysis::parted_warp_message));
}

}  // namespace kc::transforms
