#include "compiler/analysis/provenance.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::transforms {
namespace {

using namespace analysis;
using namespace ir;

class LoadReuser : public Rewriter {
 public:
  LoadReuser(const Function& source, Builder& builder, const std::vector<Use>& uses)
      : Rewriter(source, builder), uses_(uses) {}

 private:
  // Only a load at the top level is sure to be visible from all that follows.
  void rewrite(const Node& node) override {
    if (node.op != Op::Load || node.operand(0)->op != Op::Argument || uses_[node.operand(0)->immediate].writes)
      return Rewriter::rewrite(node);
    const auto place = std::tuple(node.operand(0), mapped(node.operand(1)), node.type);
    if (const auto found = loaded_.find(place); found != loaded_.end()) return bind(&node, found->second);
    Rewriter::rewrite(node);
    if (builder().depth() == 0) loaded_[place] = mapped(&node);
  }

  const std::vector<Use>& uses_;
  std::map<std::tuple<const Node*, const Node*, Type>, Node*> loaded_;
};

}  // namespace

void reuse_loads(Module& module) { rewrite_with<LoadReuser>(module.entry(), argument_uses(module)); }

}  // namespace kc::transforms
