// What each peer on a GPU has beside its workloads.
#pragma once
#include <cstdio>
#include <cstdlib>

#define EXPORTED extern "C" __attribute__((visibility("default")))

[[noreturn]] inline void fail(const char* why) {
  std::fprintf(stderr, "bench: a CUDA peer failed: %s\n", why);
  std::_Exit(1);
}

inline void must(cudaError_t result) {
  if (result != cudaSuccess) fail(cudaGetErrorString(result));
}

EXPORTED void wait_for_all() {
  must(cudaGetLastError());
  must(cudaStreamSynchronize(nullptr));
}

EXPORTED const char* description() { return PEER_DESCRIPTION; }

EXPORTED void* send_array(void* device, const void* host, std::size_t bytes) {
  if (!device) must(cudaMalloc(&device, bytes));
  must(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
  wait_for_all();
  return device;
}

EXPORTED void fetch_array(void* host, const void* device, std::size_t bytes) {
  must(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
}

EXPORTED void free_array(void* device) { cudaFree(device); }
