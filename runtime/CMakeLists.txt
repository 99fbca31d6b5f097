find_library(MD_LIBRARY NAMES libmd.so md REQUIRED)

# These share no state with the rest, so the `kernelc` command can hold a copy.
add_library(kernelc-disk-cache STATIC cache/disk_cache.cpp system/machine.cpp system/program_image.cpp)
target_link_libraries(kernelc-disk-cache PUBLIC kernelc-ir ${MD_LIBRARY} ${CMAKE_DL_LIBS})

# What `kernelc module` writes and the runtime reads.
add_library(kernelc-module-file STATIC devices/cuda/prebuilt.cpp devices/cuda/released_cubins.cpp
  module/file.cpp)
target_link_libraries(kernelc-module-file PUBLIC kernelc-cuda-source kernelc-disk-cache)

# The tests link the objects, to reach what the library does not export.
add_library(kernelc-runtime OBJECT
  core/abi.cpp core/buffer.cpp core/claim.cpp core/closure.cpp core/copy_kernel.cpp core/element_copy.cpp
  core/fault.cpp core/host_copy.cpp core/host_run.cpp core/kernel.cpp core/launch.cpp core/linker.cpp
  core/open_kernel.cpp core/recording.cpp core/scheduler.cpp core/specialisation.cpp core/stream.cpp
  autodiff/checkpoint.cpp autodiff/differentiable.cpp autodiff/float_copy.cpp autodiff/interface.cpp
  autodiff/launch_step.cpp autodiff/product.cpp autodiff/pull_back.cpp autodiff/tape.cpp autodiff/versions.cpp
  system/ample_stack.cpp system/log.cpp system/mappings.cpp system/perf.cpp system/thread_pool.cpp
  system/thread_state.cpp system/trace.cpp
  devices/registry.cpp
  devices/host/print.cpp devices/host/privatised_arrays.cpp
  devices/cpu/boxes.cpp devices/cpu/cpu_device.cpp devices/cpu/image.cpp devices/cpu/variants.cpp
  devices/interpreter/interpreter_device.cpp devices/interpreter/machine.cpp devices/interpreter/operations.cpp
  devices/interpreter/program.cpp devices/interpreter/registers.cpp devices/interpreter/run.cpp
  devices/checker/array_shadow.cpp devices/checker/checker.cpp devices/checker/comparison.cpp
  devices/checker/error_bound.cpp devices/checker/findings.cpp devices/checker/inspector.cpp devices/checker/marks.cpp
  devices/checker/probed_program.cpp devices/checker/races.cpp devices/checker/watched_launch.cpp
  module/compile.cpp module/host_function.cpp module/host_machine.cpp module/module.cpp module/value.cpp
  npy/files.cpp npy/header.cpp)
target_link_libraries(kernelc-runtime PUBLIC kernelc-disk-cache kernelc-module-file Threads::Threads ${CMAKE_DL_LIBS})
add_subdirectory(devices/cuda)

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
set_property(SOURCE devices/cpu/variants.cpp
  PROPERTY COMPILE_DEFINITIONS KERNELC_LLVM_LIBRARY="${llvm_library}")
