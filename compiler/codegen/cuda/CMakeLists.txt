# Writes CUDA C++ as text, so it needs no CUDA toolkit.
add_library(kernelc-cuda-source STATIC
  call_graph.cpp emit.cpp expression.cpp groups.cpp launch_shape.cpp loops.cpp memory.cpp names.cpp operations.cpp
  placement.cpp prelude.cpp prologue.cpp reconvergence.cpp statements.cpp values.cpp)
target_link_libraries(kernelc-cuda-source PUBLIC kernelc-ir)
