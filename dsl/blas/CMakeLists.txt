add_library(kernelc_blas SHARED)
add_library(kernelc::blas ALIAS kernelc_blas)
# Its interface is that of the BLAS, which minor releases do not change.
set_target_properties(kernelc_blas PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(kernelc_blas PROPERTIES EXCLUDE_FROM_ALL ON) # Built if the parent project links it.
endif()
kernelc_sources(kernelc_blas symbols.cpp)
# Other BLAS libraries build CBLAS on the Fortran names. If ours, the other way round, called theirs, that would loop.
target_link_options(kernelc_blas PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)
