# Writes CUDA C++ as text, so it needs no CUDA toolkit.
add_library(kernelc-cuda-source STATIC
  accesses.cpp call_graph.cpp emit.cpp expression.cpp groups.cpp launch_shape.cpp line_info.cpp loops.cpp memory.cpp
  names.cpp operations.cpp placement.cpp prelude.cpp printf_call.cpp prologue.cpp real_operations.cpp reconvergence.cpp
  statements.cpp values.cpp)
target_link_libraries(kernelc-cuda-source PUBLIC kernelc-ir)
