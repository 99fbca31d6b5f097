find_package(nlohmann_json REQUIRED)

# For tests that run kernelc through command.hpp. Their own code takes no time, so it is not optimised.
add_library(kernelc-test-command INTERFACE)
target_link_libraries(kernelc-test-command INTERFACE kernelc-test-main)
target_compile_definitions(kernelc-test-command INTERFACE
  KERNELC="$<TARGET_FILE:kernelc-cli>" SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
target_compile_options(kernelc-test-command INTERFACE -O0)
add_dependencies(kernelc-test-command kernelc-cli)

add_executable(cli-tests build_test.cpp debugging_test.cpp editor_test.cpp emit_test.cpp link_test.cpp program_test.cpp project_test.cpp
  runtime_test.cpp tuning_test.cpp variants_test.cpp)
target_link_libraries(cli-tests PRIVATE kernelc-test-command nlohmann_json::nlohmann_json)
set_source_files_properties(program_test.cpp PROPERTIES COMPILE_DEFINITIONS SONAME="$<TARGET_SONAME_FILE_NAME:kernelc>")
get_filename_component(cuda_folder "${KERNELC_NVRTC_LIBRARY}" DIRECTORY)
set_source_files_properties(runtime_test.cpp PROPERTIES COMPILE_DEFINITIONS CUDA_STUB="${cuda_folder}/stubs/libcuda.so")
set_source_files_properties(build_test.cpp project_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "HOST_CLANG=\"${LLVM_TOOLS_BINARY_DIR}/clang++\";SANITIZE_FLAG=\"${KERNELC_SANITIZE_FLAG}\"")
add_test(NAME cli COMMAND cli-tests "~[nvrtc]~[clients]~[projects]~[gcc-sanitizers]~[perf]")
add_test(NAME cli-projects COMMAND cli-tests "[projects]") # Needs make and ccache.
if(KERNELC_SANITIZE)
  add_skipped_test(cli-gcc-sanitizers "one program cannot have both g++'s sanitizers and this build's")
else()
  add_test(NAME cli-gcc-sanitizers COMMAND cli-tests "[gcc-sanitizers]")
endif()
add_test(NAME cli-editors COMMAND cli-tests "[clients]") # Needs nvim, clangd-19 and gdb, which ./dev installs.
add_test(NAME cli-perf COMMAND cli-tests "[perf]")
if(KERNELC_HAS_CUDA)
  add_test(NAME cli-nvrtc COMMAND cli-tests "[nvrtc]")
  add_dependencies(cli-tests cuda-standin)
  find_program(KERNELC_PTXAS ptxas PATHS ${KERNELC_CUDA_INCLUDE_DIR}/../bin NO_DEFAULT_PATH)
  if(KERNELC_PTXAS)
    set_source_files_properties(tuning_test.cpp PROPERTIES COMPILE_DEFINITIONS PTXAS="${KERNELC_PTXAS}")
  endif()
  find_program(KERNELC_NVCC nvcc PATHS ${KERNELC_CUDA_INCLUDE_DIR}/../bin NO_DEFAULT_PATH)
  if(KERNELC_NVCC)
    set_source_files_properties(emit_test.cpp PROPERTIES COMPILE_DEFINITIONS NVCC="${KERNELC_NVCC}")
  endif()
  set_tests_properties(cli-nvrtc PROPERTIES ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV}")
else()
  add_test(NAME cli-cuda-off COMMAND kernelc-cli emit ptx ${PROJECT_SOURCE_DIR}/samples/dense.cpp)
  set_tests_properties(cli-cuda-off PROPERTIES PASS_REGULAR_EXPRESSION "CUDA back end is off")
endif()
