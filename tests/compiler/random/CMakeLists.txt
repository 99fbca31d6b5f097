# random-kernels FIRST COUNT writes a program that compares those seeds' kernels on the interpreter, the cpu device and
# the host. `run` builds and runs such programs; give it other seeds to look further. Seeds from 1000000 on give
# kernels of loops along rows. From 2000000 on they give functions, and from 3000000 on runs of launches, whose
# derivatives on the default device are compared with central differences.
add_executable(random-kernels aggregates.cpp derivatives.cpp generator.cpp loops.cpp main.cpp)
target_include_directories(random-kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(random-kernels PRIVATE fmt::fmt)
add_dependencies(random-kernels kernelc-cli)
foreach(first 0 100 1000000)
  add_test(NAME random-kernels-${first} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${first} 100)
endforeach()
set(run bash ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR})
add_test(NAME random-gradients-interpreter COMMAND ${run} 2000000 50)
add_test(NAME random-launches-interpreter COMMAND ${run} 3000000 60)
set_tests_properties(random-gradients-interpreter random-launches-interpreter
  PROPERTIES ENVIRONMENT KERNELC_DEVICE=interpreter)
add_test(NAME random-gradients-cpu COMMAND ${run} 2000100 12)
add_test(NAME random-launches-cpu COMMAND ${run} 3000100 12)
set(run_schedules bash ${CMAKE_CURRENT_SOURCE_DIR}/run-schedules ${PROJECT_BINARY_DIR})
add_test(NAME random-schedules-cpu COMMAND ${run_schedules} cpu 0 48)
add_test(NAME random-schedules-cpu-loops COMMAND ${run_schedules} cpu 1000124 24)
add_test(NAME random-schedules-cuda COMMAND ${run_schedules} cuda 0 100)
add_test(NAME random-schedules-cuda-loops COMMAND ${run_schedules} cuda 1000660 60)
set_tests_properties(random-schedules-cuda random-schedules-cuda-loops PROPERTIES ENVIRONMENT KERNELC_DEVICE=interpreter)

if(KERNELC_HAS_CUDA)
  add_dependencies(random-kernels cuda-standin)
  add_test(NAME random-kernels-cuda-standin COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} 0 32)
  add_test(NAME random-schedules-cuda-standin COMMAND ${run_schedules} cuda 26 13)
  add_test(NAME random-launches-cuda-standin COMMAND ${run} 3000200 3)
  set_tests_properties(random-kernels-cuda-standin random-schedules-cuda-standin random-launches-cuda-standin
    PROPERTIES ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV}")
else()
  add_skipped_cuda_tests(random-kernels-cuda-standin random-schedules-cuda-standin random-launches-cuda-standin)
endif()
