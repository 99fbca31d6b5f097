# The Debian packages that `cpack` makes, one for each component of Install.cmake.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The kernelc developers" CACHE STRING "The maintainer that the packages name")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

set(same "(= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_KERNELC-RUNTIME_PACKAGE_NAME kernelc-runtime)
set(CPACK_DEBIAN_KERNELC-RUNTIME_DESCRIPTION "The library that built programs need. It runs kernels on CUDA or the interpreter.")
set(CPACK_DEBIAN_KERNELC-RUNTIME_PACKAGE_RECOMMENDS "kernelc-cpu ${same}")

set(CPACK_DEBIAN_KERNELC-CPU_PACKAGE_NAME kernelc-cpu)
set(CPACK_DEBIAN_KERNELC-CPU_DESCRIPTION "The cpu device, which compiles kernels to SIMD code with LLVM.")
set(CPACK_DEBIAN_KERNELC-CPU_PACKAGE_DEPENDS "kernelc-runtime ${same}")

set(CPACK_DEBIAN_KERNELC-COMPILER_PACKAGE_NAME kernelc)
set(CPACK_DEBIAN_KERNELC-COMPILER_DESCRIPTION "The kernelc command, the headers, and the files for CMake and pkg-config.")
set(CPACK_DEBIAN_KERNELC-COMPILER_PACKAGE_DEPENDS
  "kernelc-runtime ${same}, kernelc-cpu ${same}, clang-${LLVM_VERSION_MAJOR}, g++")

set(CPACK_DEBIAN_KERNELC-PYTHON_PACKAGE_NAME python3-kernelc)
set(CPACK_DEBIAN_KERNELC-PYTHON_PACKAGE_SECTION python)
set(CPACK_DEBIAN_KERNELC-PYTHON_DESCRIPTION "The Python package, which calls kernels on NumPy's and PyTorch's arrays.")
set(python ${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
set(CPACK_DEBIAN_KERNELC-PYTHON_PACKAGE_DEPENDS "kernelc-runtime ${same}, python${python}")
set(CPACK_DEBIAN_KERNELC-PYTHON_PACKAGE_RECOMMENDS "kernelc ${same}, python3-numpy")

include(CPack)
