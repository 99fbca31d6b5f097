add_executable(library-tests symbols_test.cpp)
kernelc_sources(library-tests blas_test.cpp broadcast_test.cpp gemm_test.cpp hypercomplex_test.cpp)
target_link_libraries(library-tests PRIVATE kernelc-test-main kernelc::blas Threads::Threads)
target_compile_options(library-tests PRIVATE -O0)

set(cache KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

function(add_library_test name filter)
  add_test(NAME library-${name} COMMAND library-tests ${filter})
  set_tests_properties(library-${name} PROPERTIES ENVIRONMENT "${cache};${ARGN}" TIMEOUT 900)
endfunction()

add_library_test(interpreter "" KERNELC_DEVICE=interpreter)
add_library_test(cpu "" KERNELC_DEVICE=cpu)
if(KERNELC_HAS_CUDA)
  add_dependencies(library-tests cuda-standin)
  # It takes most of a second over each kernel, so it leaves out some element types, and the C interface.
  add_library_test(cuda-standin "~[symbols];~a small matrix*;~*- double;~*- std::int16_t;~*- std::uint8_t" KERNELC_DEVICE=cuda ${KERNELC_CUDA_STANDIN_ENV})
else()
  add_skipped_cuda_tests(library-cuda-standin)
endif()

set(KERNELC_NETLIB_DIR /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas CACHE PATH "Where Netlib's BLAS test programs are")

function(add_netlib_test program passes symbols)
  foreach(device cpu interpreter)
    add_test(NAME netlib-${program}-${device} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/netlib
      ${KERNELC_NETLIB_DIR}/${program} $<TARGET_FILE:kernelc_blas> ${passes} ${symbols} ${KERNELC_SANITIZER_LIBRARY})
    set_tests_properties(netlib-${program}-${device} PROPERTIES
      ENVIRONMENT "${cache};KERNELC_DEVICE=${device}" SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

add_netlib_test(xblat1s 13 13)
add_netlib_test(xblat1d 13 13)
add_netlib_test(xscblat1 10 10)
add_netlib_test(xdcblat1 10 10)
