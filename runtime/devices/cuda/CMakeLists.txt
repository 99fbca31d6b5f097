option(KERNELC_CUDA "Build the CUDA back end, if there is a CUDA toolkit" ON)

# Only the toolkit's headers are compiled against: the driver and NVRTC are opened with dlopen.
if(KERNELC_CUDA)
  set(roots ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda /opt/cuda)
  find_path(KERNELC_CUDA_INCLUDE_DIR nvrtc.h HINTS ${roots} PATH_SUFFIXES include)
  find_library(KERNELC_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 HINTS ${roots} PATH_SUFFIXES lib64 lib)
endif()

if(KERNELC_CUDA AND KERNELC_NVRTC_LIBRARY AND EXISTS ${KERNELC_CUDA_INCLUDE_DIR}/cuda.h)
  message(STATUS "The CUDA back end is on: ${KERNELC_NVRTC_LIBRARY}")
  set(KERNELC_HAS_CUDA ON CACHE INTERNAL "")
  add_library(kernelc-cuda-headers INTERFACE)
  target_include_directories(kernelc-cuda-headers SYSTEM INTERFACE ${KERNELC_CUDA_INCLUDE_DIR})

  cmake_path(GET KERNELC_NVRTC_LIBRARY PARENT_PATH nvrtc_folder)
  add_library(kernelc-nvrtc STATIC nvrtc.cpp)
  target_compile_definitions(kernelc-nvrtc PRIVATE KERNELC_NVRTC_FOLDER="${nvrtc_folder}")
  target_link_libraries(kernelc-nvrtc PRIVATE kernelc-cuda-headers fmt::fmt ${CMAKE_DL_LIBS})

  target_sources(kernelc-runtime PRIVATE
    context.cpp cublas.cpp cuda_device.cpp cuda_executable.cpp device_copy.cpp driver.cpp graph.cpp interop.cpp
    launch_memory.cpp loaded_kernel.cpp shutdown.cpp stream.cpp timeline.cpp uploader.cpp)
  target_link_libraries(kernelc-runtime PUBLIC kernelc-cuda-source PRIVATE kernelc-cuda-headers)
else()
  if(KERNELC_CUDA)
    message(STATUS "The CUDA back end is off: no CUDA 12 or 13 toolkit was found (set CUDAToolkit_ROOT)")
  else()
    message(STATUS "The CUDA back end is off: KERNELC_CUDA is OFF")
  endif()
  set(KERNELC_HAS_CUDA OFF CACHE INTERNAL "")
  add_library(kernelc-nvrtc STATIC nvrtc_off.cpp)
  target_sources(kernelc-runtime PRIVATE device_off.cpp)
  target_compile_definitions(kernelc-runtime PRIVATE KERNELC_WANTS_CUDA=$<BOOL:${KERNELC_CUDA}>)
endif()

target_include_directories(kernelc-nvrtc PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kernelc-nvrtc PUBLIC kernelc-headers)
target_link_libraries(kernelc-runtime PUBLIC kernelc-nvrtc)
