add_library(kernelc-native MODULE
  atomics.cpp checks.cpp control.cpp entry.cpp gathers.cpp lane_loops.cpp launch_loops.cpp link.cpp masks.cpp maths.cpp
  memory.cpp operations.cpp partial_sums.cpp searches.cpp source_lines.cpp transposes.cpp vectorise.cpp x86.cpp)
target_link_libraries(kernelc-native PRIVATE kernelc-ir kernelc-llvm ${CMAKE_DL_LIBS})
target_precompile_headers(kernelc-native PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)
# Nearly all of this code's time is spent in LLVM, and little in itself.
target_compile_options(kernelc-native PRIVATE $<$<CONFIG:Release>:-O1>)
