add_executable(pass-tests analysis/analysis_test.cpp schedule/candidates_test.cpp
  transforms/bounds_test.cpp transforms/control_test.cpp
  transforms/gpu_steps_test.cpp transforms/machine.cpp transforms/memory_test.cpp
  transforms/schedule_steps_test.cpp transforms/waiting_test.cpp)
target_link_libraries(pass-tests PRIVATE kernelc-ir kernelc-test-main)
target_compile_options(pass-tests PRIVATE -O0)
set_source_files_properties(transforms/machine.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_test(NAME passes COMMAND pass-tests)

add_executable(cuda-source-tests codegen/emit_test.cpp codegen/launch_shape_test.cpp)
target_link_libraries(cuda-source-tests PRIVATE kernelc-cuda-source kernelc-nvrtc kernelc-test-main)
target_compile_options(cuda-source-tests PRIVATE -O0)
add_test(NAME cuda-source COMMAND cuda-source-tests "~[nvrtc]")

if(NOT KERNELC_HAS_CUDA)
  add_skipped_cuda_tests(cuda-nvrtc cuda-nvrtc-limit)
  return()
endif()

add_test(NAME cuda-nvrtc COMMAND cuda-source-tests "[nvrtc]~[limit]")

# NVRTC leaks when its assembler refuses a kernel.
add_test(NAME cuda-nvrtc-limit COMMAND cuda-source-tests "[limit]")
set_tests_properties(cuda-nvrtc-limit PROPERTIES ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
