add_library(kernels SHARED plain.cpp)
target_link_libraries(kernels m)
target_precompile_headers(kernels PRIVATE <cstdlib> <kernelc/array.hpp> ../shared.hpp)
