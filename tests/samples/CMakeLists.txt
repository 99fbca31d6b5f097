add_executable(sample-tests blur_test.cpp pictures.cpp programs_test.cpp)
target_link_libraries(sample-tests PRIVATE kernelc-test-main kernelc::kernelc stb)
target_compile_definitions(sample-tests PRIVATE KERNELC="")
target_compile_options(sample-tests PRIVATE -O0)
add_dependencies(sample-tests blur conjugate-gradients digits fluid mandelbrot path-tracer smoke tiled-matmul)
add_test(NAME sample-blur COMMAND ${CMAKE_COMMAND} -E env BLUR=$<TARGET_FILE:blur> $<TARGET_FILE:sample-tests> ~[programs])
add_test(NAME sample-programs
  COMMAND ${CMAKE_COMMAND} -E env SAMPLES=$<TARGET_FILE_DIR:blur> $<TARGET_FILE:sample-tests> [programs])

if(KERNELC_HAS_CUDA)
  add_dependencies(sample-tests cuda-standin)
  add_test(NAME sample-cuda-standin COMMAND sample-tests)
  set_tests_properties(sample-cuda-standin PROPERTIES
    ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV};BLUR=$<TARGET_FILE:blur>;SAMPLES=$<TARGET_FILE_DIR:blur>")
else()
  add_skipped_cuda_tests(sample-cuda-standin)
endif()

# The demo's exit status says whether every device agreed with the loop.
add_test(NAME sample-demo COMMAND demo)
set_tests_properties(sample-blur sample-demo PROPERTIES ENVIRONMENT KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

add_test(NAME sample-mistake COMMAND kernelc-cli check ${PROJECT_SOURCE_DIR}/samples/dense_mistake.cpp)
set_tests_properties(sample-mistake PROPERTIES
  PASS_REGULAR_EXPRESSION "dense_mistake.cpp:8:[0-9]+: error: [^\n]*row[^\n]*kc-partial-lookup"
  FAIL_REGULAR_EXPRESSION "error: .*error: ")

# Its exit status says whether kernelc agreed with OpenMP.
function(add_membrane_test name material)
  add_test(NAME sample-membrane-${name} COMMAND membrane ${material} 12 40)
  set_tests_properties(sample-membrane-${name} PROPERTIES
    ENVIRONMENT "KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;OMP_NUM_THREADS=1;${ARGN}")
endfunction()
add_membrane_test(cpu rubber KERNELC_DEVICE=cpu)
add_membrane_test(checker linear KERNELC_CHECK=1)
if(KERNELC_HAS_CUDA)
  add_membrane_test(cuda-standin rubber KERNELC_DEVICE=cuda ${KERNELC_CUDA_STANDIN_ENV})
else()
  add_skipped_cuda_tests(sample-membrane-cuda-standin)
endif()
