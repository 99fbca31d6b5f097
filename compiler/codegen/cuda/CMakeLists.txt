# Writes CUDA C++ as text, so it needs no CUDA toolkit.
add_library(kernelc-cuda-source STATIC
  accesses.cpp bins.cpp call_graph.cpp columns.cpp emit.cpp expression.cpp groups.cpp launch_shape.cpp line_info.cpp
  loops.cpp memory.cpp names.cpp narrow.cpp operations.cpp packing.cpp packs.cpp placement.cpp prelude.cpp
  printf_call.cpp prologue.cpp real_operations.cpp reconvergence.cpp remarks.cpp runs.cpp short_rows.cpp statements.cpp
  tune.cpp tuned.cpp values.cpp warp_rows.cpp)
target_link_libraries(kernelc-cuda-source PUBLIC kernelc-ir)
