// What the source may assume about the memory that a module touches.
#pragma once
#include <map>
#include <unordered_map>

#include "compiler/analysis/alignment.hpp"
#include "compiler/analysis/provenance.hpp"

namespace kc::cuda {

class Memory {
 public:
  explicit Memory(const ir::Module& module);

  /// The type of every access to this object, or Void if they differ. The object is declared as an array of it.
  ir::Type element_type(const analysis::Origin& object) const;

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

}  // namespace kc::cuda
