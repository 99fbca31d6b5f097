add_library(kernelc-headers INTERFACE)
target_include_directories(kernelc-headers INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(kernelc-headers INTERFACE cxx_std_20)

# kernelc finds its headers and its library from where it stands: ../include and ../lib.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)

include(cmake/KernelcSources.cmake)
