add_library(kernelc_blas SHARED)
add_library(kernelc::blas ALIAS kernelc_blas)
kernelc_sources(kernelc_blas symbols.cpp)
# Other BLAS libraries build CBLAS on the Fortran names. If ours, the other way round, called theirs, that would loop.
target_link_options(kernelc_blas PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)
