// What a GPU would pay for some launches, as the PTX executor counts it. docs/cuda.md says what each count means.
#pragma once

namespace kc::standin {

struct Counts {
  long instructions = 0, fmas = 0, atomics = 0;  ///< For a warp, however many of its lanes take part.
  long bytes = 0;                                ///< Of global memory, that warps load and store.
  long sectors = 0, bank_conflicts = 0, barriers = 0, launches = 0;

  // The most that any of the kernels has, as ptxas reports it. The last two are bytes for each thread.
  long registers = 0, spilled = 0, local = 0;
};

}  // namespace kc::standin
