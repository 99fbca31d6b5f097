# A user's project, for project_test.cpp. It takes kernelc from KERNELC_PREFIX, which is laid out as a build folder is.
cmake_minimum_required(VERSION 3.25)
project(app CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(kernelc::kernelc SHARED IMPORTED)
set_target_properties(kernelc::kernelc PROPERTIES IMPORTED_LOCATION ${KERNELC_PREFIX}/lib/libkernelc.so
  INTERFACE_INCLUDE_DIRECTORIES ${KERNELC_PREFIX}/include INTERFACE_COMPILE_FEATURES cxx_std_20)
add_custom_target(kernelc-cli)
set_property(GLOBAL PROPERTY KERNELC_EXECUTABLE ${KERNELC_PREFIX}/bin/kernelc)
include(${KERNELC_SOURCES}/dsl/cmake/KernelcSources.cmake)

add_subdirectory(kernels)
kernelc_sources(kernels kernels/kernels.cpp) # From another folder than the target's.

add_executable(app main.cpp)
target_link_libraries(app kernels)

if(WITH_MEMBRANE)
  add_subdirectory(${KERNELC_SOURCES}/samples/membrane membrane)
endif()
