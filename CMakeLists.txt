cmake_minimum_required(VERSION 3.25)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS dsl/include/kernelc/version.hpp)
file(STRINGS dsl/include/kernelc/version.hpp version REGEX "^#define KERNELC_VERSION_")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
project(kernelc VERSION ${version} DESCRIPTION "A JIT kernel compiler for C++" LANGUAGES C CXX)

option(KERNELC_WERROR "Treat compiler warnings as errors" OFF)
option(KERNELC_BUILD_TESTS "Build the tests, the samples and the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(KERNELC_INSTALL "Make the rules that install kernelc" ON)
option(KERNELC_PYTHON_PACKAGE "Build the Python package, if Python's headers and pybind11 are found" ${PROJECT_IS_TOP_LEVEL})
set(KERNELC_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python to build the package for. The tests need it to have NumPy.")
set(KERNELC_LLVM 19 CACHE STRING "The major version of the LLVM and Clang to build on: 19 or 22")
set(KERNELC_SANITIZE "" CACHE STRING "Instrument everything with these sanitizers, as -fsanitize= takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra $<$<BOOL:${KERNELC_WERROR}>:-Werror>)
if(NOT KERNELC_SANITIZE)
  add_compile_options($<$<CONFIG:>:-O2>) # A parent project with no build type still wants quick compilations.
else()
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only")
  set(KERNELC_SANITIZE_FLAG -fsanitize=${KERNELC_SANITIZE}) # Programs that use this build need it too.
  add_compile_options(${KERNELC_SANITIZE_FLAG} -fno-sanitize-recover=all)
  add_compile_options(-fno-sanitize=function) # It reads the bytes before a callee, and generated code has none.
  add_link_options(${KERNELC_SANITIZE_FLAG})
  link_libraries(-Wl,-z,undefs) # A library finds the sanitizer's functions in the program.
endif()

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_package(LLVM ${KERNELC_LLVM}.1 REQUIRED CONFIG HINTS /usr/lib/llvm-${KERNELC_LLVM}/lib/cmake/llvm)

add_subdirectory(dsl)
add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(dsl/blas) # Compiled by kernelc, so it comes after it.

if(KERNELC_PYTHON_PACKAGE)
  set(Python_EXECUTABLE ${KERNELC_PYTHON})
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
  if(Python_FOUND)
    find_package(pybind11 CONFIG)
  endif()
  if(pybind11_FOUND)
    add_subdirectory(runtime/python)
  endif()
endif()

if(KERNELC_INSTALL)
  include(dsl/cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(dsl/cmake/Packages.cmake)
  endif()
endif()

if(KERNELC_BUILD_TESTS)
  enable_testing()
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
  add_subdirectory(samples)
  add_subdirectory(tests)
endif()
