// How a kernel is mapped onto the CPU's vectors.
#pragma once
#include "compiler/native/interface.hpp"
#include "compiler/passes/uniformity.hpp"

namespace kc::native {

struct Plan {
  int lane_axis = 0;      ///< Of the launch, or of the group if there is one.
  int lanes = 1;          ///< Launch indices at a time. With 1, LLVM may widen inner loops instead.
  int vector_bytes = 16;  ///< Of the CPU's registers.
  bool fast_math = false, disjoint = false;
  bool unmasked_main = false;  ///< Whole vectors get a copy of the body that needs no mask.
  double cost = 1;             ///< A guess at the nanoseconds for one index.
};

/// How values differ between lanes that lie along `axis`.
passes::Uniformity::Seeds lane_seeds(const ir::Module& body, int axis);

Plan make_plan(const ir::Module& body, const Request& request, int vector_bytes);

}  // namespace kc::native
