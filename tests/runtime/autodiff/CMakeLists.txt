add_executable(checkpoint-memory)
kernelc_sources(checkpoint-memory checkpoint_memory.cpp)
if(KERNELC_SANITIZE)
  add_skipped_test(checkpoint-memory "a sanitizer has memory of its own")
else()
  add_test(NAME checkpoint-memory COMMAND checkpoint-memory)
  set_tests_properties(checkpoint-memory PROPERTIES
    ENVIRONMENT "KERNELC_DEVICE=cpu;KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
endif()

add_executable(adjoint-tests)
kernelc_sources(adjoint-tests adjoint_test.cpp)
target_link_libraries(adjoint-tests PRIVATE kernelc-test-main)
target_compile_options(adjoint-tests PRIVATE -O0)
add_test(NAME adjoints COMMAND adjoint-tests)
set_tests_properties(adjoints PROPERTIES
  ENVIRONMENT "KERNELC_DEVICE=interpreter;KERNELC_LOG=passes;KERNELC_CACHE_DIR=/dev/null")
