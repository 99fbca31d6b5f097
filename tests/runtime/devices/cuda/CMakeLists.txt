if(NOT KERNELC_HAS_CUDA)
  unset(KERNELC_CUDA_STANDIN_ENV CACHE)
  add_skipped_cuda_tests(cuda-tuning cuda-standin gpu-bundle)
  return()
endif()

add_subdirectory(standin)

add_executable(cuda-device-tests
  coherence_test.cpp execution_test.cpp executor_test.cpp failure_test.cpp maths_test.cpp operations_test.cpp random_flow_test.cpp
  random_groups_test.cpp startup_test.cpp stream_test.cpp)
target_link_libraries(cuda-device-tests PRIVATE kernelc-runtime kernelc-cuda-headers cuda-standin-executor kernelc-test-main)
target_compile_options(cuda-device-tests PRIVATE -O0)
add_dependencies(cuda-device-tests cuda-standin)
add_test(NAME cuda-standin COMMAND cuda-device-tests)
add_test(NAME cuda-standin-startup COMMAND cuda-device-tests "[startup]")
set_tests_properties(cuda-standin cuda-standin-startup PROPERTIES ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV}")

add_executable(describe-gpu describe_gpu.cpp)
target_link_libraries(describe-gpu PRIVATE kernelc-runtime kernelc-cuda-headers)
target_compile_options(describe-gpu PRIVATE -O0)

if(KERNELC_NVRTC_12)
  add_test(NAME cuda-standin-12 COMMAND cuda-device-tests)
  set_tests_properties(cuda-standin-12 PROPERTIES ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV};STANDIN_DRIVER_VERSION=12000")
endif()

add_executable(cuda-tuning-tests)
kernelc_sources(cuda-tuning-tests costs_test.cpp mapping_test.cpp progress_test.cpp transfers_test.cpp
  tuning_test.cpp workloads.cpp)
target_link_libraries(cuda-tuning-tests PRIVATE kernelc-test-main ${CMAKE_DL_LIBS})
target_compile_options(cuda-tuning-tests PRIVATE -O0)
add_dependencies(cuda-tuning-tests cuda-standin)
add_test(NAME cuda-tuning COMMAND cuda-tuning-tests)
set_tests_properties(cuda-tuning PROPERTIES ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV}")

# The bundle's tests, on a stand-in that is more like a user's machine. They come last, and so find most kernels cached.
if(KERNELC_SANITIZE)
  add_skipped_test(gpu-bundle "a sanitized bundle would be too large")
  return()
endif()
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/bundle)
add_test(NAME gpu-bundle-make COMMAND bash ${PROJECT_SOURCE_DIR}/.ci/make-gpu-bundle ${PROJECT_BINARY_DIR} ${bundle})
add_test(NAME gpu-bundle COMMAND ${bundle}/run tests)
set_tests_properties(gpu-bundle-make PROPERTIES FIXTURES_SETUP gpu-bundle ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV}")
set_tests_properties(gpu-bundle PROPERTIES FIXTURES_REQUIRED gpu-bundle RUN_SERIAL ON TIMEOUT 1800
  DEPENDS "kernels-cuda-standin;library-cuda-standin;cuda-tuning"
  ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV};STANDIN_DISGUISED=1;BUNDLE_TIME_SCALE=5")
