find_library(CLANG_LIBRARY NAMES clang-cpp libclang-cpp.so.${LLVM_VERSION_MAJOR}.${LLVM_VERSION_MINOR}
  HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)

add_library(kernelc-frontend STATIC
  action.cpp element_accesses.cpp preamble.cpp private_copies.cpp unit.cpp
  diagnose/derivatives.cpp diagnose/diagnostics.cpp diagnose/launch_limits.cpp diagnose/lifetimes.cpp diagnose/lookups.cpp diagnose/messages.cpp
  diagnose/reword_error.cpp diagnose/survey.cpp
  lower/arithmetic.cpp lower/builtins.cpp lower/callees.cpp lower/calls.cpp lower/constants.cpp lower/containers.cpp
  lower/error_paths.cpp lower/expressions.cpp lower/host_layout.cpp lower/initialisers.cpp lower/kernel.cpp
  lower/library_builtins.cpp lower/objects.cpp lower/printing.cpp lower/simd.cpp lower/soft_numbers.cpp
  lower/statements.cpp lower/types.cpp lower/variable_arrays.cpp lower/x86_builtins.cpp
  module/host_code.cpp module/packing.cpp)
target_link_libraries(kernelc-frontend PUBLIC kernelc-ir ${CLANG_LIBRARY} kernelc-llvm)
target_precompile_headers(kernelc-frontend PRIVATE clang.hpp)
# Nearly all of this code's time is spent in Clang, and little in itself.
target_compile_options(kernelc-frontend PRIVATE $<$<CONFIG:Release>:-O1>)
# Under Clang, libstdc++ 12's stable_sort warns about its own insides.
target_compile_options(kernelc-frontend PRIVATE -Wno-deprecated-declarations)
