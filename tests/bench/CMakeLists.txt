find_program(BENCH_GXX g++ REQUIRED)
execute_process(COMMAND ${BENCH_GXX} -print-file-name=libgomp.so OUTPUT_VARIABLE gomp OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)

add_library(bench-workloads OBJECT main.cpp measure.cpp openblas.cpp workload.cpp)
kernelc_sources(bench-workloads add_column.cpp blas.cpp dense.cpp gemm.cpp hypercomplex.cpp mandelbrot.cpp saxpy.cpp)
target_include_directories(bench-workloads PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bench-workloads PRIVATE fmt::fmt)

# The peer is always g++'s work, whatever compiles the project. Its flags stay out of the link, where -ffast-math would
# flush denormals for the whole process.
function(add_bench name architecture)
  set(flags -O3 ${architecture} -ffast-math -fopenmp)
  list(JOIN flags " " flags_text)
  add_custom_command(OUTPUT ${name}-openmp.o
    COMMAND ${BENCH_GXX} -std=c++20 ${flags} -fPIC -Wall -Wextra "$<$<BOOL:${KERNELC_WERROR}>:-Werror>"
      "-DPEER_FLAGS=\"${flags_text}\"" -I${PROJECT_SOURCE_DIR} -c ${CMAKE_CURRENT_SOURCE_DIR}/openmp.cpp
      -o ${name}-openmp.o
    DEPENDS openmp.cpp openmp.hpp COMMAND_EXPAND_LISTS VERBATIM)
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}-openmp.o)
  target_link_libraries(${name} PRIVATE bench-workloads kernelc::kernelc fmt::fmt ${gomp} ${CMAKE_DL_LIBS})
endfunction()

add_bench(bench -march=native)
add_test(NAME bench-outputs COMMAND bench --check)
set_tests_properties(bench-outputs PROPERTIES ENVIRONMENT KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

# For the GPU bundle, which runs on another machine's CPU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(portable_architecture -march=x86-64-v3)
endif()
add_bench(bench-portable "${portable_architecture}")
set_target_properties(bench-portable PROPERTIES EXCLUDE_FROM_ALL ON)

# Never built. It puts the peer into compile_commands.json, for clangd and clang-tidy.
add_library(bench-openmp-index OBJECT EXCLUDE_FROM_ALL openmp.cpp)
target_include_directories(bench-openmp-index PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(bench-openmp-index PRIVATE PEER_FLAGS="")
