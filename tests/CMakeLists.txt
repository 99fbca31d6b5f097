find_package(Catch2 REQUIRED)

# Catch2's main, compiled once. Test executables link this, and include "tests/catch.hpp".
add_library(kernelc-test-main STATIC main.cpp)
target_include_directories(kernelc-test-main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kernelc-test-main PUBLIC Catch2::Catch2)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0) # Slow to optimise, and never hot.

# add_skipped_test(<name> <reason>): stands in for a test that this build cannot run, so that ctest says so.
function(add_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped")
endfunction()

function(add_skipped_cuda_tests)
  foreach(name ${ARGN})
    add_skipped_test(${name} "the CUDA back end is off")
  endforeach()
endfunction()

# An instrumented library needs its own compiler's sanitizer. So that compiler links the users' programs which g++
# otherwise does, and a program that we do not build loads KERNELC_SANITIZER_LIBRARY first.
set(KERNELC_USER_CXX g++)
if(KERNELC_SANITIZE)
  set(KERNELC_USER_CXX ${CMAKE_CXX_COMPILER})
endif()
if(KERNELC_SANITIZE MATCHES "address|thread")
  string(SUBSTRING ${CMAKE_MATCH_0} 0 1 initial)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.${initial}san-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE KERNELC_SANITIZER_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

add_subdirectory(runtime/devices/cuda) # First, since the others run on its stand-in driver.
add_subdirectory(compiler)
add_subdirectory(compiler/ir)
add_subdirectory(compiler/frontend)
add_subdirectory(compiler/random)
add_subdirectory(compiler/tools)
add_subdirectory(runtime)
add_subdirectory(runtime/core)
add_subdirectory(runtime/autodiff)
add_subdirectory(runtime/system/locale)
add_subdirectory(runtime/devices/checker)
add_subdirectory(runtime/module)
add_subdirectory(runtime/python)
add_subdirectory(dsl/kernels)
add_subdirectory(dsl/library)
add_subdirectory(dsl/interop)
add_subdirectory(dsl/third_party)
add_subdirectory(dsl/install)
add_subdirectory(dsl/mpi)
add_subdirectory(samples)
add_subdirectory(docs)
add_subdirectory(bench)
include(cases.cmake)
