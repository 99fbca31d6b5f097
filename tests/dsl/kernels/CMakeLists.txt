# One test body for every device. Most compare a kernel, bit for bit, with the same lambda in a loop on the host,
# which has to fuse multiplications and additions where kernels do.
set(kernel_sources
  grad_test.cpp tape_test.cpp
  axes_test.cpp copies_test.cpp special_values_test.cpp waiting_test.cpp warps_test.cpp
  arrays_test.cpp captures_test.cpp control_flow_test.cpp extensions_test.cpp faults_test.cpp groups_test.cpp
  language_test.cpp library_test.cpp maths_test.cpp numbers_test.cpp primitives_test.cpp reductions_test.cpp
  initialisers_test.cpp rounding_test.cpp side_effects_test.cpp
  callees_test.cpp error_paths_test.cpp host_data_test.cpp long_double_test.cpp simd_types_test.cpp sorts_test.cpp
  long_kernels_test.cpp misaligned_test.cpp searches_test.cpp tuning_test.cpp special_functions_test.cpp wide_numbers_test.cpp)
add_executable(kernel-tests host_compiled.cpp)
kernelc_sources(kernel-tests ${kernel_sources})
target_link_libraries(kernel-tests PRIVATE kernelc-test-main Threads::Threads)
# libstdc++ 12 deprecates a function that its own stable_sort calls, and Clang 19 warns of that.
target_compile_options(kernel-tests PRIVATE -O0 -mfma -ffp-contract=on -Wno-deprecated-declarations)

function(add_device_test name)
  add_test(NAME kernels-${name} COMMAND kernel-tests)
  set_tests_properties(kernels-${name} PROPERTIES
    ENVIRONMENT "KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;${ARGN}" TIMEOUT 900)
endfunction()

add_device_test(interpreter KERNELC_DEVICE=interpreter)
add_device_test(checker KERNELC_CHECK=no-nan) # Some tests store NaNs on purpose.
add_device_test(cpu KERNELC_DEVICE=cpu)
add_device_test(cpu-sse2 KERNELC_DEVICE=cpu KERNELC_CPU=x86-64 KERNELC_THREADS=3)
if(KERNELC_HAS_CUDA)
  # The stand-in runs a kernel only once NVRTC has made an sm_90 cubin of it.
  add_dependencies(kernel-tests cuda-standin)
  add_device_test(cuda-standin KERNELC_DEVICE=cuda ${KERNELC_CUDA_STANDIN_ENV})
else()
  add_skipped_cuda_tests(kernels-cuda-standin)
endif()
