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

add_subdirectory(ir)
add_subdirectory(passes)
add_subdirectory(runtime)
add_subdirectory(cuda)
add_subdirectory(kernels)
add_subdirectory(checker)
add_subdirectory(library)
add_subdirectory(interop)
add_subdirectory(programs)
add_subdirectory(samples)

# These run only what kernelc builds and links by itself, or code from g++, and so nothing that is instrumented.
if(NOT KERNELC_COMPILER_BUILD)
  add_subdirectory(random)
  add_subdirectory(diagnostics)
  add_subdirectory(cli)
  add_subdirectory(docs)
  add_subdirectory(modules)
  add_subdirectory(bench)
  add_subdirectory(install)
  add_subdirectory(mpi)
  include(cases.cmake)
endif()
