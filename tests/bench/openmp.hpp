// The workloads as loops for g++ and OpenMP. Nothing here is inline, so no code built with their flags is shared.
#pragma once

namespace kc::bench::openmp {

/// The compiler's version and flags.
const char* description();
int thread_count();

void saxpy(int n, float a, const float* x, float* y);
void add_column(int batches, int rows, int columns, const float* a, const float* v, float beta, float* c);
void dense(int rows, int columns, const float* w, const float* x, const float* bias, float* out);
void mandelbrot(int height, int width, int max_steps, int* steps);
void cayley_dickson(int count, int n, const float* a, const float* b, float* out);

}  // namespace kc::bench::openmp
