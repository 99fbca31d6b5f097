# An ordinary project, which docs/porting.md takes from OpenMP to kernelc. It also builds on its own.
cmake_minimum_required(VERSION 3.19)
project(membrane CXX)

if(NOT COMMAND kernelc_sources)
  find_package(kernelc 0.2 REQUIRED)
endif()
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED)

add_library(membrane-physics STATIC mesh.cpp)
kernelc_sources(membrane-physics KERNEL_LINK element.cpp material.cpp)
target_link_libraries(membrane-physics PUBLIC Eigen3::Eigen kernelc::kernelc)

add_executable(membrane main.cpp)
kernelc_sources(membrane solver.cpp)
target_link_libraries(membrane PRIVATE membrane-physics OpenMP::OpenMP_CXX)
