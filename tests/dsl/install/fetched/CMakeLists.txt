cmake_minimum_required(VERSION 3.25)
project(app CXX)

include(FetchContent)
FetchContent_Declare(kernelc GIT_REPOSITORY ${URL} GIT_TAG main ${FETCH_OPTIONS} OVERRIDE_FIND_PACKAGE)
find_package(kernelc REQUIRED)

add_executable(app main.cpp)
kernelc_sources(app dense.cpp)
target_link_libraries(app PRIVATE kernelc::kernelc)
