# The IR, its analyses and transforms, and the schedules, which need neither Clang nor LLVM.
# The command line and both libraries hold a copy.
add_library(kernelc-ir STATIC
  ir/builder.cpp ir/control_flow.cpp ir/fold.cpp ir/function.cpp ir/opcode.cpp ir/open_module.cpp ir/parse.cpp
  ir/print.cpp ir/print_format.cpp ir/rewriter.cpp ir/verify.cpp
  analysis/access_groups.cpp analysis/alignment.cpp analysis/carried_values.cpp analysis/constant_range.cpp
  analysis/counter_ranges.cpp analysis/kernel_rules.cpp analysis/lane_loops.cpp analysis/loop_counter.cpp
  analysis/overlaps.cpp
  analysis/privatisable.cpp analysis/provenance.cpp analysis/ranges.cpp analysis/search_loops.cpp analysis/settings.cpp
  analysis/uniformity.cpp analysis/waiting_loops.cpp analysis/warps.cpp
  transforms/assemble_words.cpp transforms/bind_arguments.cpp transforms/carry_loads.cpp transforms/coarsen.cpp
  transforms/converge_warps.cpp transforms/count_trips.cpp transforms/exchange_through_memory.cpp
  transforms/forward_memory.cpp transforms/forward_pointers.cpp transforms/guard_loops.cpp transforms/hoist_accesses.cpp
  transforms/host_objects.cpp transforms/inline_calls.cpp transforms/jam.cpp transforms/lay_out_memory.cpp
  transforms/move_code.cpp transforms/narrow.cpp transforms/narrow_arithmetic.cpp transforms/outline.cpp
  transforms/promote_arguments.cpp transforms/promote_memory.cpp transforms/prove_bounds.cpp
  transforms/rebase_pointers.cpp transforms/remove_dead_code.cpp transforms/reroll_loops.cpp
  transforms/resolve_captures.cpp transforms/reuse_loads.cpp transforms/settle_group.cpp transforms/simplify.cpp
  transforms/specialise_calls.cpp transforms/spill_values.cpp transforms/split_accesses.cpp
  transforms/split_at_barriers.cpp transforms/split_long_functions.cpp transforms/split_reduction.cpp
  transforms/stage_rows.cpp transforms/suspend_waiting_loops.cpp transforms/unroll_last_axis.cpp
  transforms/unroll_loops.cpp transforms/unroll_partly.cpp transforms/vectorise_accesses.cpp
  transforms/warp_per_index.cpp transforms/widen_counters.cpp
  autodiff/activity.cpp autodiff/adjoint.cpp autodiff/conflicts.cpp autodiff/footprints.cpp autodiff/forward.cpp
  autodiff/in_kernel.cpp autodiff/memory.cpp autodiff/prepare.cpp autodiff/reductions.cpp autodiff/replay.cpp
  autodiff/reverse.cpp autodiff/reverse_loops.cpp autodiff/rules.cpp autodiff/slice.cpp
  schedule/candidates.cpp schedule/lower.cpp schedule/remarks.cpp schedule/schedule.cpp
  schedule/cpu/accesses.cpp schedule/cpu/candidates.cpp schedule/cpu/cost.cpp schedule/cpu/crowding.cpp
  schedule/cpu/launch_tests.cpp
  schedule/cpu/divisions.cpp
  schedule/cpu/lanes.cpp schedule/cpu/remarks.cpp schedule/cpu/vector_plan.cpp
  schedule/cuda/candidates.cpp schedule/cuda/remarks.cpp)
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

add_subdirectory(codegen/cuda)
add_subdirectory(codegen/cpu)
add_subdirectory(frontend)
add_subdirectory(tools/cli)
add_subdirectory(tools/lsp)
