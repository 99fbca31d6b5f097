find_library(MD_LIBRARY NAMES libmd.so md REQUIRED)

# The tests link the objects, to reach what the library does not export.
add_library(kernelc-runtime OBJECT
  buffer.cpp devices.cpp disk_cache.cpp fault.cpp kernel.cpp launch.cpp specialisation.cpp thread_pool.cpp
  cpu/cpu_device.cpp cpu/image.cpp cpu/native_library.cpp
  interpreter/interpreter_device.cpp interpreter/machine.cpp)
target_link_libraries(kernelc-runtime PUBLIC kernelc-ir Threads::Threads ${MD_LIBRARY} ${CMAKE_DL_LIBS})
add_subdirectory(cuda)

add_library(kernelc SHARED)
add_library(kernelc::kernelc ALIAS kernelc)
target_link_libraries(kernelc PUBLIC kernelc-headers PRIVATE kernelc-runtime)
# The build id is part of every cache key. The library is never unloaded, since its threads never end.
target_link_options(kernelc PRIVATE LINKER:--build-id LINKER:-z,nodelete LINKER:--no-undefined)
add_dependencies(kernelc kernelc-native)
