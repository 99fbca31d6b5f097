# KERNELC_CHECK is read once, so each value has a run of its own, which picks its tests by a tag.
add_executable(checker-tests)
kernelc_sources(checker-tests compare_test.cpp races_test.cpp values_test.cpp)
target_link_libraries(checker-tests PRIVATE kernelc-test-main)
target_compile_options(checker-tests PRIVATE -O0)

function(add_checker_test name tag)
  add_test(NAME checker-${name} COMMAND checker-tests "[${tag}]")
  set_tests_properties(checker-${name} PROPERTIES ENVIRONMENT "KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;${ARGN}")
endfunction()

add_checker_test(all found KERNELC_CHECK=1 KERNELC_THREADS=3)
add_checker_test(only-races only-races KERNELC_CHECK=races)
add_checker_test(no-races no-races KERNELC_CHECK=no-races)
add_checker_test(bad-value bad-value KERNELC_CHECK=nan,yes)
add_checker_test(compare compare KERNELC_CHECK=compare KERNELC_DEVICE=cpu KERNELC_THREADS=1)
