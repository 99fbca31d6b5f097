#include "compiler/cuda/prelude.hpp"

#include <algorithm>

#include "compiler/cuda/launch_shape.hpp"

namespace kc::cuda {
namespace {

static_assert(sizeof(FaultSlot) == 10 * 8 && sizeof(LaunchParameter) == 9 * 8, "the text below has these layouts");

constexpr std::string_view types = R"(
// Integers are held unsigned, so that they wrap, and are cast where their sign matters.
using u8 = unsigned char;        using i8 = signed char;
using u16 = unsigned short;      using i16 = short;
using u32 = unsigned;            using i32 = int;
using u64 = unsigned long long;  using i64 = long long;

// The first failed check. While `site` is not 0, kernels do nothing.
struct kc_fault { u64 site, index[4], values[4], launch; };

// `origin` is added to a thread's x, y and z, so that several grids can cover one shape.
struct kc_launch { kc_fault* fault; u64 number, extent[4], origin[3]; };
)";

struct Helper {
  std::string_view name, text;
};

/// A helper uses only those before it.
constexpr Helper helpers[]{
    {"kc_thread", R"(
struct kc_thread { kc_fault* fault; u64 launch, index[4]; };
)"},
    {"kc_fail", R"(
static __device__ __noinline__ void kc_fail(kc_thread t, u64 site, u64 a = 0, u64 b = 0, u64 c = 0, u64 d = 0) {
  if (atomicCAS(&t.fault->site, 0ull, site) != 0) return;
  const u64 values[4] = {a, b, c, d};
  for (int i = 0; i < 4; ++i) t.fault->index[i] = t.index[i], t.fault->values[i] = values[i];
  t.fault->launch = t.launch;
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
    {"kc_update", R"(
// Replaces *at with change(*at) atomically, through the Word that holds it. Gives the old value.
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
    {"kc_to_signed", R"(
// Saturates, and NaN gives 0.
template <class S, int width = 8 * sizeof(S), class T> __device__ S kc_to_signed(T x) {
  constexpr u64 limit = 1ull << (width - 1);
  return x != x ? (S)0 : x <= -(T)limit ? (S)(0 - limit) : x >= (T)limit ? (S)(limit - 1) : (S)x;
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
  std::string text(types);
  for (const Helper& helper : helpers)
    if (used_.contains(helper.name)) text += helper.text;
  return text;
}

}  // namespace kc::cuda
