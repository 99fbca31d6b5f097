// Kernels with one thread for each index.
#pragma once
#include "device_memory.cuh"

constexpr int block = 256;

template <class Body>
__global__ void each(int rows, int columns, Body body) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < columns && y < rows) body(y, x);
}

template <class Body>
void launch(int rows, int columns, Body body) {
  const dim3 threads(32, block / 32);
  each<<<dim3((columns - 1) / threads.x + 1, (rows - 1) / threads.y + 1), threads>>>(rows, columns, body);
}

template <class Body>
__global__ void each_of_line(int count, Body body) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}

template <class Body>
void launch(int count, Body body) {
  each_of_line<<<(count - 1) / block + 1, block>>>(count, body);
}

template <class Body>
__global__ void each_of_planes(int rows, int columns, Body body) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < columns && y < rows) body(blockIdx.z, y, x);
}
