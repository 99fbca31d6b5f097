#include "compiler/codegen/cuda/prelude.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/codegen/cuda/launch_shape.hpp"

namespace kc::cuda {
namespace {

static_assert(sizeof(FaultSlot) == 11 * 8 && sizeof(LaunchParameter) == 22 * 8, "the text below has these layouts");

constexpr std::string_view types = R"(
// Integers are held unsigned, so that they wrap, and are cast where their sign matters.
using u8 = unsigned char;        using i8 = signed char;
using u16 = unsigned short;      using i16 = short;
using u32 = unsigned;            using i32 = int;
using u64 = unsigned long long;  using i64 = long long;

// The first failed check. While `site` is not 0, kernels do nothing.
struct kc_fault { u64 site, index[4], values[4], launch, finished; };

// `origin` is added to a thread's x, y and z, so that several grids can cover one shape. A fault also sets
// `*alarm`, unless that is null. Few kernels read the rest.
struct kc_launch { kc_fault* fault; u64 number, extent[4], origin[3], reciprocal[4], stride[4], privatised[4]; u32* alarm; };
)";

struct Helper {
  std::string_view name, text;
};

/// A helper uses only those before it.
constexpr Helper helpers[]{
    {"kc_thread", R"(
struct kc_thread { kc_fault* fault; u32* alarm; u64 launch, index[4]; };
)"},
    {"kc_fail", R"(
static __device__ __noinline__ void kc_fail(kc_thread t, u64 site, u64 a = 0, u64 b = 0, u64 c = 0, u64 d = 0) {
  if (atomicCAS(&t.fault->site, 0ull, site) != 0) return;
  const u64 values[4] = {a, b, c, d};
  for (int i = 0; i < 4; ++i) t.fault->index[i] = t.index[i], t.fault->values[i] = values[i];
  t.fault->launch = t.launch;
  if (t.alarm) *t.alarm = 1;
}
)"},
    {"kc_has_failed", R"(
static __device__ bool kc_has_failed(const kc_thread& t) { return *(volatile u64*)&t.fault->site != 0; }
)"},
    {"kc_fence", R"(
// Stands around the atomics of a kernel whose threads may wait for each other, so that a lock protects plain accesses.
static __device__ void kc_fence() { __threadfence(); }
)"},
    {"kc_quarter", R"(
// The mask of the eight lanes that share the thread's index.
static __device__ u32 kc_quarter() {
  u32 lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return 0xFFu << (lane & 24);
}
)"},
    {"kc_bits", R"(
template <class To, class From> __device__ To kc_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
)"},
    {"kc_load", R"(
template <class T, int alignment = sizeof(T)> __device__ T kc_load(const char* at) {
  T value;
  memcpy(&value, __builtin_assume_aligned(at, alignment), sizeof value);
  return value;
}
)"},
    {"kc_store", R"(
template <class T, int alignment = sizeof(T)> __device__ void kc_store(char* at, T value) {
  memcpy(__builtin_assume_aligned(at, alignment), &value, sizeof value);
}
)"},
    {"kc_vector", R"(
template <class T, int count> struct alignas(sizeof(T) * count < 16 ? sizeof(T) * count : 16) kc_vector { T at[count]; };
)"},
    {"kc_table", R"(
template <int size> struct alignas(16) kc_table { char bytes[size]; };
)"},
    {"kc_split", R"(
// Divides `number` by `extent`, and gives the remainder. `reciprocal` is (2^64 - 1) / extent.
static __device__ u64 kc_split(u64& number, u64 extent, u64 reciprocal) {
  const u64 quotient = __umul64hi(number, reciprocal), remainder = number - quotient * extent;
  number = quotient + (remainder >= extent);
  return remainder >= extent ? remainder - extent : remainder;
}
)"},
    {"kc_exchange", R"(
// A shuffle between any threads of the block.
template <class T> __device__ T kc_exchange(char* shared, T value, u64 source) {
  kc_store<T>(shared + threadIdx.x * sizeof(T), value);
  __syncthreads();
  value = kc_load<T>(shared + source * sizeof(T));
  __syncthreads();
  return value;
}
)"},
    {"kc_exchange_borrowing", R"(
template <class T> __device__ T kc_exchange_borrowing(char* shared, T value, u64 source) {
  char kept[sizeof(T)];
  __syncthreads();
  memcpy(kept, shared + threadIdx.x * sizeof(T), sizeof(T));
  value = kc_exchange(shared, value, source);
  memcpy(shared + threadIdx.x * sizeof(T), kept, sizeof(T));
  __syncthreads();
  return value;
}
)"},
    {"kc_words", R"(
template <class T> struct kc_words {
  static constexpr int count = sizeof(T) / 4;
  u32 at[count];
};
)"},
    {"kc_join_block", R"(
// Leaves the block's total in its first thread. Gives false, to every thread, if one is not `ok`. `warps` has
// room for the total of each warp but the first.
template <class Total, class Join>
__device__ __forceinline__ bool kc_join_block(Total& total, Total* warps, const bool& ok, Join join) {
  #pragma unroll (sizeof(Total) <= 32 ? 5 : 1)
  for (int distance = 16; distance > 0; distance /= 2) {
    auto words = kc_bits<kc_words<Total>>(total);
    #pragma unroll
    for (int i = 0; i < words.count; ++i) words.at[i] = __shfl_xor_sync(~0u, words.at[i], distance);
    join(total, kc_bits<Total>(words));
  }
  if (threadIdx.x % 32 == 0 && threadIdx.x > 0) warps[threadIdx.x / 32 - 1] = total;
  if (__syncthreads_or(!ok)) return false;
  #pragma unroll 1
  for (u32 warp = 1; threadIdx.x == 0 && warp < blockDim.x / 32; ++warp) join(total, warps[warp - 1]);
  return true;
}
)"},
    {"kc_join_grid", R"(
// Gives true in one thread, whose total is then that of the grid. Each block leaves its own behind the kc_fault, and
// whichever is the last to do so joins them, always in the same order.
template <class Total, class Join>
__device__ __forceinline__ bool kc_join_grid(Total& total, Total identity, Total* warps, kc_fault* fault, const bool& ok,
                                             Join join) {
  if (!kc_join_block(total, warps, ok, join)) return false;
  if (gridDim.x == 1) return threadIdx.x == 0 && ok;
  volatile u32* const totals = (u32*)(fault + 1);
  auto words = kc_bits<kc_words<Total>>(total);
  bool is_last = false;
  if (threadIdx.x == 0 && ok) {
    #pragma unroll
    for (int i = 0; i < words.count; ++i) totals[i * gridDim.x + blockIdx.x] = words.at[i];
    __threadfence();
    is_last = atomicAdd(&fault->finished, 1ull) == gridDim.x - 1;
    __threadfence();
  }
  if (!__syncthreads_or(is_last)) return false;
  if (is_last) fault->finished = 0;
  total = identity;
  #pragma unroll (sizeof(Total) <= 16 ? 4 : 1)
  for (u32 block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
    #pragma unroll
    for (int i = 0; i < words.count; ++i) words.at[i] = totals[i * gridDim.x + block];
    join(total, kc_bits<Total>(words));
  }
  return kc_join_block(total, warps, ok, join) && threadIdx.x == 0 && ok;
}
)"},
    {"kc_update", R"(
// Replaces *at with change(*at) atomically, through the Word that holds it, unless that changes nothing. Gives the old value.
template <class Word, class T, class Change> __device__ T kc_update(T* at, Change change) {
  if (__isLocal(at)) {
    const T old = *at;
    *at = change(old);
    return old;
  }
  const u32 skew = (u64)at % sizeof(Word);
  Word* const word = (Word*)((char*)at - skew);
  for (Word seen = *(volatile Word*)word;;) {
    const Word before = seen >> 8 * skew;
    T old;
    memcpy(&old, &before, sizeof old);
    const T changed = change(old);
    Word after = before;
    memcpy(&after, &changed, sizeof changed);
    if (after == before) return old;
    const Word found = atomicCAS(word, seen, seen ^ (before ^ after) << 8 * skew);
    if (found == seen) return old;
    seen = found;
  }
}
)"},
    {"kc_sdiv", R"(
template <class U, class S> __device__ U kc_sdiv(S a, S b) { return b == 0 ? 0 : b == -1 ? 0 - (U)a : (U)(a / b); }
)"},
    {"kc_srem", R"(
template <class U, class S> __device__ U kc_srem(S a, S b) { return b == 0 || b == -1 ? 0 : (U)(a % b); }
)"},
    {"kc_udiv", R"(
template <class U> __device__ U kc_udiv(U a, U b) { return b == 0 ? 0 : a / b; }
)"},
    {"kc_urem", R"(
template <class U> __device__ U kc_urem(U a, U b) { return b == 0 ? 0 : a % b; }
)"},
    {"kc_add_sat", R"(
static __device__ u64 kc_add_sat(u64 a, u64 b) {
  return (i64)((a ^ (a + b)) & ~(a ^ b)) < 0 ? (~0ull >> 1) + (a >> 63) : a + b;
}
)"},
    {"kc_sub_sat", R"(
static __device__ u64 kc_sub_sat(u64 a, u64 b) {
  return (i64)((a ^ (a - b)) & (a ^ b)) < 0 ? (~0ull >> 1) + (a >> 63) : a - b;
}
)"},
    {"kc_mul_sat", R"(
static __device__ u64 kc_mul_sat(u64 a, u64 b) {
  return __mul64hi((i64)a, (i64)b) != (i64)(a * b) >> 63 ? (~0ull >> 1) + ((a ^ b) >> 63) : a * b;
}
)"},
    {"kc_ctz", R"(
template <int width> __device__ u32 kc_ctz(u64 a) { return a == 0 ? width : __ffsll((i64)a) - 1; }
)"},
    {"kc_fmin", R"(
template <class T> __device__ T kc_fmin(T a, T b) { return b < a || a != a ? b : a; }
)"},
    {"kc_fmax", R"(
template <class T> __device__ T kc_fmax(T a, T b) { return b > a || a != a ? b : a; }
)"},
    {"kc_hide", R"(
// Keeps a constant from NVRTC's optimiser, which would turn a mask for the sign back into neg or abs.
static __device__ u32 kc_hide(u32 from) {
  u32 to;
  asm("mov.b32 %0, %1;" : "=r"(to) : "r"(from));
  return to;
}
)"},
    {"kc_sign", R"(
static __device__ u32 kc_sign(float) { return kc_hide(1u << 31); }
static __device__ u64 kc_sign(double) { return (u64)kc_hide(1u << 31) << 32; }
)"},
    {"kc_neg", R"(
template <class T> __device__ T kc_neg(T x) { return kc_bits<T>(kc_bits<decltype(kc_sign(x))>(x) ^ kc_sign(x)); }
)"},
    {"kc_abs", R"(
template <class T> __device__ T kc_abs(T x) { return kc_bits<T>(kc_bits<decltype(kc_sign(x))>(x) & ~kc_sign(x)); }
)"},
    {"kc_copysign", R"(
template <class T> __device__ T kc_copysign(T x, T y) {
  auto sign = kc_sign(x);
  return kc_bits<T>((kc_bits<decltype(sign)>(x) & ~sign) | (kc_bits<decltype(sign)>(y) & sign));
}
)"},
    {"kc_divide", R"(
// Within 2 ULP, however large the divisor.
static __device__ float kc_divide(float from, float divisor) {
  float to;
  asm("div.full.ftz.f32 %0, %1, %2;" : "=f"(to) : "f"(from), "f"(divisor));
  return to;
}
)"},
    {"kc_sin", R"(
// The hardware's sine has an absolute error, which swamps a small result, and grows with the argument.
static __device__ float kc_sin(float x) {
  if (fabsf(x) > 100.0f) return sinf(x);
  return fabsf(x) < 0.0625f ? x * (1.0f - x * x * (1.0f / 6)) : __sinf(x);
}
)"},
    {"kc_cos", R"(
static __device__ float kc_cos(float x) { return fabsf(x) > 100.0f ? cosf(x) : __cosf(x); }
)"},
    {"kc_pow", R"(
// Not __powf, which is exp2(y * log2(x)), and so NaN for a negative x and for pow(0, 0).
static __device__ float kc_pow(float x, float y) { return y == 2.0f ? x * x : powf(x, y); }
)"},
    {"kc_to_signed", R"(
// Saturates, and NaN gives 0.
template <class S, int width = 8 * sizeof(S), class T> __device__ S kc_to_signed(T x) {
  constexpr u64 limit = 1ull << (width - 1);
  return x != x ? (S)0 : x <= -(T)limit ? (S)(0 - limit) : x >= (T)limit ? (S)(limit - 1) : (S)x;
}
)"},
    {"kc_to_int", R"(
// The instruction saturates, and gives 0 for a NaN. A cast would leave that undefined.
static __device__ i32 kc_to_int(float from) {
  i32 to;
  asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(to) : "f"(from));
  return to;
}
)"},
    {"kc_to_unsigned", R"(
// Saturates, and NaN gives 0.
template <class U, int width = 8 * sizeof(U), class T> __device__ U kc_to_unsigned(T x) {
  constexpr u64 greatest = ~0ull >> (64 - width);
  return !(x > 0) ? (U)0 : x >= (T)greatest ? (U)greatest : (U)x;
}
)"},
    {"kc_from_half", R"(
static __device__ float kc_from_half(u16 from) {
  float to;
  asm("cvt.f32.f16 %0, %1;" : "=f"(to) : "h"(from));
  return to;
}
)"},
    {"kc_to_half", R"(
static __device__ u16 kc_to_half(float from) {
  u16 to;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to) : "f"(from));
  return to;
}
)"},
};

}  // namespace

std::string Prelude::use(std::string_view name) {
  KC_ASSERT(std::ranges::find(helpers, name, &Helper::name) != std::end(helpers));
  return *used_.emplace(name).first;
}

std::string Prelude::text() const {
  std::string text;
  for (const Helper& helper : std::views::reverse(helpers))
    if (used_.contains(helper.name) || text.find(helper.name) != std::string::npos) text.insert(0, helper.text);
  return std::string(types) + text;
}

}  // namespace kc::cuda
