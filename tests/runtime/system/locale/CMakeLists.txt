# The program runs in a locale that is made here, since the system may have no other than C.
set(locale ${CMAKE_CURRENT_BINARY_DIR}/tr_TR.ISO-8859-9)
add_test(NAME locale-definition COMMAND localedef -i tr_TR -f ISO-8859-9 ${locale})
set_tests_properties(locale-definition PROPERTIES FIXTURES_SETUP locale)

add_executable(locale-tests)
kernelc_sources(locale-tests locale_test.cpp)
target_link_libraries(locale-tests PRIVATE kernelc-test-main)
target_compile_options(locale-tests PRIVATE -O0)
target_compile_definitions(locale-tests PRIVATE SOURCE_ROOT="${PROJECT_SOURCE_DIR}")

function(add_locale_test name)
  add_test(NAME locale-${name} COMMAND locale-tests)
  set_tests_properties(locale-${name} PROPERTIES FIXTURES_REQUIRED locale
    ENVIRONMENT "${ARGN};LOCPATH=${CMAKE_CURRENT_BINARY_DIR};KERNELC_CACHE_DIR=/dev/null")
endfunction()

add_locale_test(interpreter KERNELC_DEVICE=interpreter)
add_locale_test(cpu KERNELC_DEVICE=cpu)
if(KERNELC_HAS_CUDA)
  add_dependencies(locale-tests cuda-standin)
  add_locale_test(cuda-standin ${KERNELC_CUDA_STANDIN_ENV})
else()
  add_skipped_cuda_tests(locale-cuda-standin)
endif()
