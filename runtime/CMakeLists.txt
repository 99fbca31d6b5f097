find_library(MD_LIBRARY NAMES libmd.so md REQUIRED)

# It keeps no state, so `kernelc cache` can hold a copy.
add_library(kernelc-disk-cache STATIC disk_cache.cpp)
target_link_libraries(kernelc-disk-cache PUBLIC kernelc-ir ${MD_LIBRARY})

# What `kernelc module` writes and the runtime reads.
add_library(kernelc-module-file STATIC cuda/prebuilt.cpp module/file.cpp)
target_link_libraries(kernelc-module-file PUBLIC kernelc-cuda-source ${MD_LIBRARY})

# The tests link the objects, to reach what the library does not export.
add_library(kernelc-runtime OBJECT
  abi.cpp ample_stack.cpp claim.cpp copy_kernel.cpp element_copy.cpp host_copy.cpp
  buffer.cpp devices.cpp exit.cpp fault.cpp kernel.cpp launch.cpp log.cpp print.cpp recording.cpp
  specialisation.cpp stream.cpp thread_pool.cpp thread_state.cpp trace.cpp
  checker/array_shadow.cpp checker/checker.cpp checker/comparison.cpp checker/findings.cpp checker/inspector.cpp
  checker/marks.cpp checker/probed_program.cpp checker/races.cpp checker/slack.cpp checker/watched_launch.cpp
  checker/race_finder.cpp checker/touches.cpp checker/witnesses.cpp
  cpu/bodies.cpp cpu/boxes.cpp cpu/cpu_device.cpp cpu/image.cpp cpu/native_library.cpp cpu/native_version.cpp
  foreign.cpp mappings.cpp private_sums.cpp npy/convert.cpp npy/files.cpp npy/header.cpp
  interpreter/interpreter_device.cpp interpreter/machine.cpp interpreter/operations.cpp interpreter/program.cpp
  interpreter/registers.cpp interpreter/run.cpp
  module/compile.cpp module/host_function.cpp module/host_machine.cpp module/module.cpp module/value.cpp)
target_link_libraries(kernelc-runtime PUBLIC kernelc-disk-cache kernelc-module-file Threads::Threads ${CMAKE_DL_LIBS})
add_subdirectory(cuda)

add_library(kernelc SHARED)
add_library(kernelc::kernelc ALIAS kernelc)
set_target_properties(kernelc PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(kernelc PUBLIC kernelc-headers PRIVATE kernelc-runtime)
# The build id is part of every cache key. The library is never unloaded, since its threads never end.
target_link_options(kernelc PRIVATE LINKER:--build-id LINKER:-z,nodelete LINKER:--no-undefined)
target_link_options(kernelc PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(TARGET kernelc PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(kernelc kernelc-native)
if(KERNELC_SANITIZE)
  target_compile_options(kernelc INTERFACE ${KERNELC_SANITIZE_FLAG})
  target_link_options(kernelc INTERFACE ${KERNELC_SANITIZE_FLAG})
endif()

# The cpu device looks for LLVM without loading it.
get_target_property(llvm_library LLVM LOCATION)
file(REAL_PATH ${llvm_library} llvm_library)
set_property(SOURCE cpu/native_library.cpp PROPERTY COMPILE_DEFINITIONS KERNELC_LLVM_LIBRARY="${llvm_library}")
