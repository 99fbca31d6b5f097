// Loads, stores and atomics in CUDA C++, and what they may assume about the memory that a module touches.
#pragma once
#include <map>

#include "compiler/analysis/alignment.hpp"
#include "compiler/codegen/cuda/expression.hpp"

namespace kc::cuda {

class Memory {
 public:
  explicit Memory(const ir::Module& module);

  /// The type of every access to this object, or Void if they differ. The object is declared as an array of it.
  ir::Type element_type(const analysis::Origin& object) const {
    return find_or(element_types_, object, ir::Type::Void);
  }

  /// The same for a ptr value. Void, too, unless it is one known object.
  ir::Type element_type(const ir::Node* object) const;

  /// A GPU traps on a misaligned access, and the members of packed structs are misaligned.
  int alignment(const ir::Node& access) const { return alignment_.of_access(access, provenance_); }

  bool may_be_private(const ir::Node& access) const;

 private:
  analysis::Provenance provenance_;
  analysis::Alignment alignment_;
  std::map<analysis::Origin, ir::Type> element_types_;
};

/// The expression that carries out `node`. If `indexed`, the first two operands are an array and an index into it;
/// otherwise they are a `char*` and a byte offset.
Expression access(const ir::Node& node, const std::vector<Expression>& operands, bool indexed, const Memory& memory,
                  Prelude& prelude);

}  // namespace kc::cuda
