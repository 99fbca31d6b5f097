// Forward mode. Each active value gets a tangent for each variable, computed beside it.
#pragma once
#include "compiler/autodiff/memory.hpp"
#include "compiler/ir/rewriter.hpp"

namespace kc::autodiff {

/// A call of grad or jacobian.
struct GradientCall {
  Code code;  ///< From its Open to its last Output.
  std::vector<const ir::Node*> variables, outputs, derivatives;
  const ir::Node* close;

  bool has_mark(const ir::Node& node) const {
    return node.op == ir::Op::Mark && node.immediate <= static_cast<ir::Bits>(ir::Marker::Close) &&
           node.id >= code.front()->id && node.id <= close->id;
  }
};

/// Writes the function with the call's derivatives in place of its marks.
void differentiate_forward(ir::Function& function, const GradientCall& call, const Activity& activity);

}  // namespace kc::autodiff
