// What the source may assume about the memory that a module touches.
#pragma once
#include <map>
#include <unordered_map>

#include "compiler/analysis/provenance.hpp"

namespace kc::cuda {

/// What generated code takes the address of an array's first element to be a multiple of.
constexpr std::int64_t assumed_alignment(std::int64_t element_size) {
  return std::min<std::int64_t>(element_size & -element_size, 8);
}

class Memory {
 public:
  explicit Memory(const ir::Module& module);

  /// The type of every access to this object, or Void if they differ. The object is declared as an array of it.
  ir::Type element_type(const analysis::Origin& object) const;

  /// The same for a ptr value. Void, too, unless it is one known object.
  ir::Type element_type(const ir::Node* object) const;

  /// What the address of an access is known to be a multiple of, up to its size. A GPU traps on a misaligned access,
  /// and the members of packed structs are misaligned.
  int alignment(const ir::Node& access) const;

  bool may_be_private(const ir::Node& access) const;

 private:
  void find_element_types();
  int zero_bits(const ir::Node* value) const;
  int zero_bits_of_result(const ir::Node& node) const;
  bool lower(const ir::Node* value, int bits);
  bool flow(const ir::Values& from, const ir::Values& to);
  bool propagate(const ir::Node& node);

  const ir::Module& module_;
  analysis::Provenance provenance_;
  std::map<analysis::Origin, ir::Type> element_types_;
  std::unordered_map<const ir::Node*, int> zero_bits_;  ///< How many of an integer's lowest bits are always 0.
};

}  // namespace kc::cuda
