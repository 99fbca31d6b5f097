// What NVRTC builds in, as host C++. The stand-in compiles thread.hpp, this and maths_on_host.inc in front of each
// kernel, and runs one thread at a time. Like NVRTC, it includes no header.
#define __device__
#define __global__
#define __noinline__
#define __forceinline__
#define __shared__ static __attribute__((section("standin_shared")))
#define __launch_bounds__(threads)
#define memcpy __builtin_memcpy
#define printf __builtin_printf

static StandinThread standin_running;
#define gridDim standin_running.grid_size
#define blockDim standin_running.block_size
#define blockIdx standin_running.block
#define threadIdx standin_running.thread

// The linker defines these, if there is any shared memory.
extern "C" __attribute__((weak, visibility("hidden"))) char __start_standin_shared[], __stop_standin_shared[];

template <class T> T standin_shuffle(int site, unsigned mask, T value, unsigned lane) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = standin_running.shuffle(site, mask, bits, lane);
  memcpy(&value, &bits, sizeof value);
  return value;
}
inline unsigned standin_lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }
inline void standin_sync_warp(int site, unsigned mask = ~0u) { standin_shuffle(site, mask, 0, standin_lane()); }

#define __syncthreads() (void)standin_running.barrier(__COUNTER__, false)
#define __syncthreads_or(...) (int)standin_running.barrier(__COUNTER__, (__VA_ARGS__) != 0)
#define __syncwarp(...) standin_sync_warp(__COUNTER__, ##__VA_ARGS__)
#define __shfl_sync(...) standin_shuffle(__COUNTER__, __VA_ARGS__)
#define __shfl_xor_sync(mask, value, bits) __shfl_sync(mask, value, (bits) ^ standin_lane())
inline void __threadfence() { standin_running.yield(); }  // Every write is seen at once.

template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline long long __mul64hi(long long a, long long b) { return static_cast<__int128>(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
inline bool __isLocal(const void* at) { return at >= __builtin_frame_address(0) && at < standin_running.stack_top; }

template <class T> T atomicExch(T* at, T value) {
  if (__isLocal(at)) __builtin_trap();  // As a GPU does.
  const T old = *at;
  *at = value;
  return old;
}
template <class T> T atomicAdd(T* at, T value) { return atomicExch(at, *at + value); }
template <class T> T atomicMin(T* at, T value) { return atomicExch(at, min(*at, value)); }
template <class T> T atomicMax(T* at, T value) { return atomicExch(at, max(*at, value)); }
template <class T> T atomicCAS(T* at, T expected, T value) { return atomicExch(at, *at == expected ? value : *at); }

struct kc_launch;
template <class T> constexpr bool standin_starts_with_address = false;
template <class T> constexpr bool standin_starts_with_address<T*> = true;
template <> constexpr bool standin_starts_with_address<kc_launch> = true;

template <class... P> const int* standin_sizes(void (*)(P...)) {
  static const int sizes[]{int(sizeof(P)) * (standin_starts_with_address<P> ? -1 : 1)..., 0};
  return sizes;
}

template <class... P> struct StandinOneThread {
  StandinOneThread(void (*kernel)(P...), P... arguments) { kernel(arguments...); }
};

template <class... P> struct StandinAllThreads {
  StandinAllThreads(void (*kernel)(P...), P... arguments) {
    standin_running.stack_top = static_cast<const char*>(__builtin_frame_address(0));
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z)
      for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y)
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x)
          for (threadIdx.z = 0; threadIdx.z < blockDim.z; ++threadIdx.z)
            for (threadIdx.y = 0; threadIdx.y < blockDim.y; ++threadIdx.y)
              for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) kernel(arguments...);
  }
};

template <template <class...> class Run, class... P> void standin_call(void (*kernel)(P...), void** parameters) {
  Run<P...>{kernel, *static_cast<P*>(*parameters++)...};  // Braces evaluate in order.
}

#define STANDIN_EXPORT(kernel)                                                                      \
  extern "C" const StandinKernel standin_kernel{                                                    \
      [] { return standin_sizes(kernel); }, &standin_running, __start_standin_shared,               \
      __stop_standin_shared, [](void** given) { standin_call<StandinOneThread>(kernel, given); },   \
      [](void** given) { standin_call<StandinAllThreads>(kernel, given); }};
