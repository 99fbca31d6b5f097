add_executable(bench compile_time.cpp counts.cpp everyday.cpp main.cpp measure.cpp openblas.cpp peers.cpp python.cpp
  schedules.cpp start_up.cpp workload.cpp)
kernelc_sources(bench array_copies.cpp arithmetic.cpp axes.cpp blas.cpp derivatives.cpp gemm.cpp hypercomplex.cpp matrices.cpp
  everyday/kernels.cpp host_library.cpp primitives.cpp streams.cpp)
target_include_directories(bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bench PRIVATE fmt::fmt ${CMAKE_DL_LIBS})

add_executable(first-call)
kernelc_sources(first-call first_call.cpp)

add_executable(compile-cost EXCLUDE_FROM_ALL compile_cost.cpp)
target_link_libraries(compile-cost PRIVATE fmt::fmt)
target_compile_definitions(compile-cost PRIVATE
  KERNELC="$<TARGET_FILE:kernelc-cli>" CLANG="${LLVM_TOOLS_BINARY_DIR}/clang++" SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
add_dependencies(compile-cost kernelc-cli)

add_executable(checker-cost EXCLUDE_FROM_ALL)
kernelc_sources(checker-cost checker_cost.cpp)
target_link_libraries(checker-cost PRIVATE fmt::fmt)

find_package(OpenMP REQUIRED)
add_executable(porting-cost EXCLUDE_FROM_ALL)
kernelc_sources(porting-cost KERNEL_LINK porting/callees.cpp porting/main.cpp)
target_link_libraries(porting-cost PRIVATE fmt::fmt OpenMP::OpenMP_CXX)

add_subdirectory(peers)
add_dependencies(bench bench-peers first-call)
if(TARGET kernelc-python)
  add_dependencies(bench kernelc-python)
endif()

add_test(NAME bench-outputs COMMAND bench --check)
set_tests_properties(bench-outputs PROPERTIES ENVIRONMENT KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
if(KERNELC_SANITIZE MATCHES thread) # TSan sees what the peers' threads write, but not how they are waited for.
  set_property(TEST bench-outputs APPEND PROPERTY ENVIRONMENT OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1)
endif()
