# find_package(kernelc) gives the targets kernelc::kernelc, kernelc::blas and kernelc::compiler, and kernelc_sources().
cmake_policy(VERSION 3.18...3.25)

include("${CMAKE_CURRENT_LIST_DIR}/KernelcTargets.cmake")
if(NOT TARGET kernelc-cli)
  add_executable(kernelc-cli ALIAS kernelc::compiler)
endif()
get_target_property(KERNELC_EXECUTABLE kernelc::compiler LOCATION)
set_property(GLOBAL PROPERTY KERNELC_EXECUTABLE "${KERNELC_EXECUTABLE}")

include("${CMAKE_CURRENT_LIST_DIR}/KernelcSources.cmake")
