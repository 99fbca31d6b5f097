find_package(Eigen3 REQUIRED NO_MODULE)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
include_directories(SYSTEM ${DLPACK_INCLUDE_DIR})
add_compile_options(-O0)

add_library(interop-kernels STATIC)
kernelc_sources(interop-kernels kernels.cpp)
target_include_directories(interop-kernels PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(interop-kernels PUBLIC kernelc::kernelc)

add_executable(interop-tests host_test.cpp launch_test.cpp npy_test.cpp)
set_property(SOURCE launch_test.cpp PROPERTY COMPILE_DEFINITIONS KERNELC="$<TARGET_FILE:kernelc-cli>")
target_link_libraries(interop-tests PRIVATE interop-kernels kernelc-test-main Eigen3::Eigen)

set(cache KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
add_test(NAME interop COMMAND interop-tests "~[cuda]")
set_tests_properties(interop PROPERTIES ENVIRONMENT ${cache})

if(KERNELC_HAS_CUDA)
  target_sources(interop-tests PRIVATE cuda_test.cpp)
  target_link_libraries(interop-tests PRIVATE cuda-standin-driver kernelc-cuda-headers)
  add_dependencies(interop-tests cuda-standin)
  set_target_properties(interop-tests PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:cuda-standin-driver>)
  set_tests_properties(interop PROPERTIES ENVIRONMENT "${cache};KERNELC_DEVICE=cpu")
  add_test(NAME interop-cuda-standin COMMAND interop-tests "~[launch]")
  set_tests_properties(interop-cuda-standin PROPERTIES ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV}")
else()
  add_skipped_cuda_tests(interop-cuda-standin)
endif()

add_library(interop-numpy MODULE numpy_bridge.cpp)
target_link_libraries(interop-numpy PRIVATE interop-kernels)
set_target_properties(interop-numpy PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME interop-numpy
  COMMAND ${KERNELC_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/numpy_test.py $<TARGET_FILE:interop-numpy>)
# Python does not free all that it has at exit.
set_tests_properties(interop-numpy PROPERTIES
  ENVIRONMENT "${cache};LD_PRELOAD=${KERNELC_SANITIZER_LIBRARY};LSAN_OPTIONS=detect_leaks=0")
