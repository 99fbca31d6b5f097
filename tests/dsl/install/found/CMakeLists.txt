cmake_minimum_required(VERSION 3.18)
project(app CXX)

find_package(kernelc 0.1 REQUIRED)

add_executable(app main.cpp)
kernelc_sources(app dense.cpp)
target_link_libraries(app PRIVATE kernelc::kernelc)
