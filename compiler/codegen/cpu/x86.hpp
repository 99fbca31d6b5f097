// All that the code generator knows of x86-64 by name. Another architecture would need this file again.
#pragma once
#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/Error.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/ir/assert.hpp"

namespace kc::native {

template <class T>
T or_throw(llvm::Expected<T> value) {
  if (!value) KC_UNREACHABLE(toString(value.takeError()));
  return std::move(*value);
}

/// For the CPU at hand, or the level that KERNELC_CPU names.
std::unique_ptr<llvm::TargetMachine> target_machine();

/// Whether its gather instructions beat a load for each lane, in LLVM's view.
bool has_fast_gathers(const llvm::TargetMachine& machine);

/// The machine's features, under which LLVM's vectorisers make no gather.
std::string features_without_gathers(const llvm::TargetMachine& machine);

/// Whether a vector of such elements can be loaded and stored under a mask.
inline bool has_masked_moves(int vector_bytes, std::uint64_t element_bytes) {
  return vector_bytes == 64 || (vector_bytes == 32 && element_bytes >= 4);
}

/// Gathers and permutes move 32-bit words. This takes a narrower element from each, at its byte offset modulo 4.
llvm::Value* shift_out_of_words(llvm::IRBuilder<>& b, llvm::Value* words, llvm::Value* offsets, llvm::Type* element);

/// The elements of one register of 32 or 64 bytes that start at these i32 offsets in it.
llvm::Value* permute(llvm::IRBuilder<>& b, llvm::Value* elements, llvm::Value* offsets);

// Each takes two registers, and gives one of i32 lanes.
llvm::Value* sums_of_products(llvm::IRBuilder<>& b, llvm::Value* x, llvm::Value* y);  ///< Of i16, two by two.
llvm::Value* sums_of_distances(llvm::IRBuilder<>& b, llvm::Value* x,
                               llvm::Value* y);  ///< Of unsigned bytes, by eights.

/// For one register of floats, with a relative error below 2^-11.
llvm::Value* estimate_inverse_root(llvm::IRBuilder<>& b, llvm::Value* x);

/// The symbol in libmvec that applies a maths function to `count` elements.
std::string vector_function_name(std::string_view name, std::size_t arity, unsigned count, int vector_bytes);

/// Whether a JITLink edge of this kind holds a whole address, which the loader must then fill in.
bool is_absolute_address(std::uint8_t edge_kind);

}  // namespace kc::native
