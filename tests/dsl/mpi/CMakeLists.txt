if(NOT MPI_CXX_FOUND)
  add_skipped_test(mpi "there is no MPI")
  return()
endif()

add_executable(mpi-ranks)
kernelc_sources(mpi-ranks ranks.cpp)
target_include_directories(mpi-ranks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mpi-ranks PRIVATE MPI::MPI_CXX)
target_compile_options(mpi-ranks PRIVATE -O0)

add_executable(mpi-tests jobs_test.cpp)
target_link_libraries(mpi-tests PRIVATE kernelc-test-main kernelc::kernelc)
target_compile_definitions(mpi-tests PRIVATE KERNELC="")
target_compile_options(mpi-tests PRIVATE -O0)
add_dependencies(mpi-tests heat mpi-ranks)

# Open MPI leaks, from plug-ins that it has unloaded by the time that a suppression could name them.
set(run ${CMAKE_COMMAND} -E env MPIRUN=${MPIEXEC_EXECUTABLE} HEAT=$<TARGET_FILE:heat> RANKS=$<TARGET_FILE:mpi-ranks>
  LSAN_OPTIONS=detect_leaks=0 $<TARGET_FILE:mpi-tests>)
add_test(NAME mpi COMMAND ${run} "~[cuda]")
if(KERNELC_HAS_CUDA)
  add_dependencies(mpi-tests cuda-standin)
  add_test(NAME mpi-cuda-standin COMMAND ${run} "[cuda]")
  set_tests_properties(mpi-cuda-standin PROPERTIES ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV}")
else()
  add_skipped_cuda_tests(mpi-cuda-standin)
endif()
