# A libcuda, a libnvrtc and a libcublas for machines with no GPU, in a folder of their own. A program uses them if it runs with the
# variables in KERNELC_CUDA_STANDIN_ENV. Build the target `cuda-standin` first.
set(folder ${PROJECT_BINARY_DIR}/cuda-standin)
set(KERNELC_CUDA_STANDIN_ENV
  LD_LIBRARY_PATH=${folder}/lib KERNELC_DEVICE=cuda KERNELC_CACHE_DIR=${folder}/cache
  CACHE INTERNAL "The environment in which programs run on the stand-in GPU")

set(KERNELC_NVRTC_12 "" CACHE FILEPATH "A libnvrtc.so.12 to test with as well, where the toolkit is CUDA 13")
set(nvrtc_targets "")
foreach(real ${KERNELC_NVRTC_LIBRARY} ${KERNELC_NVRTC_12})
  cmake_path(GET real PARENT_PATH nvrtc_folder)
  cmake_path(GET real FILENAME nvrtc_name)
  string(REGEX MATCH "[0-9]+$" major ${nvrtc_name})
  add_library(cuda-standin-nvrtc-${major} MODULE nvrtc.cpp)
  set_target_properties(cuda-standin-nvrtc-${major} PROPERTIES OUTPUT_NAME nvrtc SUFFIX .so.${major})
  target_compile_definitions(cuda-standin-nvrtc-${major} PRIVATE
    REAL_NVRTC_FOLDER="${nvrtc_folder}" REAL_NVRTC_NAME="${nvrtc_name}")
  list(APPEND nvrtc_targets cuda-standin-nvrtc-${major})
endforeach()

add_library(cuda-standin-executor STATIC
  ptx/accesses.cpp ptx/assemble.cpp ptx/integers.cpp ptx/moves.cpp ptx/print.cpp ptx/reals.cpp ptx/run.cpp
  ptx/running_warp.cpp ptx/statement.cpp ptx/symbols.cpp ptx/tokens.cpp)
set_source_files_properties(ptx/reals.cpp PROPERTIES COMPILE_OPTIONS "-frounding-math;-ffp-contract=off")
target_include_directories(cuda-standin-executor PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(cuda-standin-executor PRIVATE fmt::fmt)

add_library(cuda-standin-driver SHARED allocations.cpp devices.cpp image.cpp kernels.cpp memory.cpp streams.cpp)
set_target_properties(cuda-standin-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_link_libraries(cuda-standin-driver PRIVATE cuda-standin-executor fmt::fmt Threads::Threads)
list(GET nvrtc_targets 0 first_nvrtc)
set_source_files_properties(image.cpp PROPERTIES COMPILE_DEFINITIONS STANDIN_NVRTC="$<TARGET_FILE:${first_nvrtc}>")

set(libraries cuda-standin-driver ${nvrtc_targets})
add_custom_target(cuda-standin ALL)
if(EXISTS ${KERNELC_CUDA_INCLUDE_DIR}/cublas_v2.h)
  string(REGEX MATCH "[0-9]+$" major ${KERNELC_NVRTC_LIBRARY})
  add_library(cuda-standin-cublas MODULE cublas.cpp)
  set_target_properties(cuda-standin-cublas PROPERTIES OUTPUT_NAME cublas SUFFIX .so.${major})
  target_link_libraries(cuda-standin-cublas PRIVATE cuda-standin-driver kernelc-headers)
  list(APPEND libraries cuda-standin-cublas)
endif()
add_dependencies(cuda-standin ${libraries})

foreach(library ${libraries})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder}/lib)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${library} PRIVATE kernelc-cuda-headers ${CMAKE_DL_LIBS})
endforeach()
