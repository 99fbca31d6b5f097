// Sums of narrow integers, for which x86 has instructions that also add up neighbouring lanes.
#pragma once
#include <llvm/IR/IRBuilder.h>

#include "compiler/ir/function.hpp"

namespace kc::native {

inline unsigned lanes_of(const llvm::Type* type) { return llvm::cast<llvm::FixedVectorType>(type)->getNumElements(); }

/// `count` lanes from `first` on. Those past the end are 0.
llvm::Value* lanes_or_zeros(llvm::IRBuilder<>& b, llvm::Value* all, unsigned first, unsigned count);

/// A 32-bit term of a sum.
struct NarrowTerm {
  /// What each trip adds to a parameter of a loop, if it is of this kind.
  static std::optional<NarrowTerm> added_to(const ir::Node& total);

  /// The lanes in what `partial_sums` gives.
  unsigned lanes_of_sums(unsigned lanes) const { return std::max(lanes / (is_product ? 2 : 4), 4U); }

  /// Fewer lanes with the same total. `vector_of` gives the lanes of a value. `mask` may be null.
  llvm::Value* partial_sums(llvm::IRBuilder<>& b, llvm::function_ref<llvm::Value*(const ir::Node*)> vector_of,
                            llvm::Value* mask, int vector_bytes) const;

  bool is_product;               ///< Of two values that fit in 16 bits. Otherwise the distance between two bytes.
  const ir::Node *left, *right;  ///< As 32-bit values. Without `right`, the term is the byte itself.
};

}  // namespace kc::native
