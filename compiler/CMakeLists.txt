# The IR and the passes, which need neither Clang nor LLVM. The command line and both libraries hold a copy.
add_library(kernelc-ir STATIC
  ir/builder.cpp ir/fold.cpp ir/function.cpp ir/opcode.cpp ir/parse.cpp ir/print.cpp
  ir/print_format.cpp ir/rewriter.cpp ir/tidy.cpp
  ir/log_topics.cpp ir/verify.cpp
  passes/bind_arguments.cpp passes/constant_range.cpp passes/inline_calls.cpp passes/lay_out_memory.cpp
  passes/adjacent_accesses.cpp passes/jam.cpp passes/reuse_loads.cpp passes/unroll_last_axis.cpp
  passes/remarks.cpp passes/summed_arguments.cpp passes/pipeline.cpp passes/promote_arguments.cpp
  passes/promote_memory.cpp passes/prove_bounds.cpp passes/provenance.cpp passes/ranges.cpp
  passes/remove_dead_code.cpp passes/schedule.cpp passes/simplify.cpp passes/specialise_calls.cpp
  passes/settle_group.cpp passes/split_accesses.cpp passes/split_at_barriers.cpp passes/split_reduction.cpp
  passes/suspend_waiting_loops.cpp passes/uniformity.cpp passes/unroll_loops.cpp passes/waiting_loops.cpp)
target_include_directories(kernelc-ir PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(kernelc-ir PUBLIC -ffp-contract=off) # semantics.hpp must round as it is written.
target_link_libraries(kernelc-ir PUBLIC kernelc-headers fmt::fmt)

add_library(kernelc-llvm INTERFACE)
target_include_directories(kernelc-llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(kernelc-llvm INTERFACE LLVM)
if(KERNELC_SANITIZE)
  # LLVM's allocators are inline. Our copies must not poison memory that the library's, which know no ASan, hand out.
  target_compile_definitions(kernelc-llvm INTERFACE __asan_poison_memory_region=__asan_unpoison_memory_region)
endif()

add_subdirectory(cuda)
add_subdirectory(native)
add_subdirectory(frontend)
add_subdirectory(cli)
add_subdirectory(lsp)
