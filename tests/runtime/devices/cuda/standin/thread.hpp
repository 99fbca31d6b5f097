// What a kernel that was compiled as host C++ shares with the stand-in. Like the kernel, it includes no header.
#pragma once

struct StandinIndex {
  unsigned x, y, z;
};

/// The CUDA thread that is running.
struct StandinThread {
  StandinIndex grid_size, block_size, block, thread;
  const char* stack_top;
  bool moves_maths;  ///< Whether maths functions give results that are an ULP off the host's.

  // Each suspends the thread until the others have made the same call. `site` tells one call in the source from
  // another.
  bool (*barrier)(int site, bool vote);  ///< Gives whether any thread voted true.
  unsigned long long (*shuffle)(int site, unsigned mask, unsigned long long value, unsigned source_lane);

  void (*yield)();  ///< Gives the block's other threads a turn.
};

/// What each kernel exports.
struct StandinKernel {
  const int* (*parameter_sizes)();  ///< Each is negative if the parameter starts with a device address. Ends in 0.
  StandinThread* running;
  char *shared_begin, *shared_end;
  void (*run_thread)(void** parameters);
  void (*run_grid)(void** parameters);  ///< Each thread to its end, in order.
};
