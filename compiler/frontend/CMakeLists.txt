find_library(CLANG_LIBRARY NAMES clang-cpp libclang-cpp.so.${LLVM_VERSION_MAJOR}.${LLVM_VERSION_MINOR}
  HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)

add_library(kernelc-frontend STATIC
  action.cpp arithmetic.cpp builtins.cpp calls.cpp capture_layout.cpp captures.cpp constants.cpp diagnostics.cpp
  expressions.cpp foresee_launch.cpp held_diagnostics.cpp host_code.cpp initialisers.cpp kernel.cpp kernel_rules.cpp
  library_builtins.cpp lifetimes.cpp lookups.cpp messages.cpp objects.cpp packing.cpp preamble.cpp private_copies.cpp
  reword_error.cpp soft_numbers.cpp statements.cpp survey.cpp types.cpp variable_arrays.cpp)
target_link_libraries(kernelc-frontend PUBLIC kernelc-ir ${CLANG_LIBRARY} kernelc-llvm)
target_precompile_headers(kernelc-frontend PRIVATE clang.hpp)
# Nearly all of this code's time is spent in Clang, and little in itself.
target_compile_options(kernelc-frontend PRIVATE $<$<CONFIG:Release>:-O1>)
# Under Clang, libstdc++ 12's stable_sort warns about its own insides.
target_compile_options(kernelc-frontend PRIVATE -Wno-deprecated-declarations)
