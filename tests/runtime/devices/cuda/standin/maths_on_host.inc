// CUDA's maths functions, intrinsics and inline PTX, as host C++. The intrinsics have the weaknesses that NVIDIA
// documents, but not the GPU's bits.

/// NVIDIA's functions are about as accurate as glibc's, but round differently. Results at 0 and infinity stay, and so
/// do those that look exact.
template <class Real, class... Arguments> Real standin_move(Real result, Arguments... arguments) {
  if (!standin_running.moves_maths || !__builtin_isnormal(result) || (!__builtin_isnormal(arguments) || ...))
    return result;
  unsigned long long bits = 0;
  memcpy(&bits, &result, sizeof result);
  if (bits & 0xFF) bits ^= 1;
  memcpy(&result, &bits, sizeof result);
  return result;
}

constexpr bool standin_is_exact(const char* name) {
  constexpr const char* exact[]{"fmod", "logb", "nextafter", "remainder"};
  for (const char* each : exact)
    if (__builtin_strcmp(name, each) == 0) return true;
  return false;
}

// Each is in a namespace, so that __builtin_ reaches the host's function of that name.
#define STANDIN_MATH(Real, name, function, parameters, ...)                                               \
  namespace standin_maths {                                                                               \
  static Real function parameters {                                                                       \
    constexpr bool is_exact = standin_is_exact(#name);                                                    \
    const Real result = __builtin_##function(__VA_ARGS__);                                                \
    return is_exact ? result : standin_move(result, __VA_ARGS__);                                         \
  }                                                                                                       \
  }                                                                                                       \
  using standin_maths::function;
#define STANDIN_MATH_1(Real, name, function) STANDIN_MATH(Real, name, function, (Real x), x)
#define STANDIN_MATH_2(Real, name, function) STANDIN_MATH(Real, name, function, (Real x, Real y), x, y)
#define KC_MATH(name, arity, form) STANDIN_MATH_##arity(double, name, name) STANDIN_MATH_##arity(float, name, name##f)
#include "compiler/ir/math_functions.def"

#define STANDIN_EXACT(name) extern "C" double name(double); extern "C" float name##f(float);
STANDIN_EXACT(ceil)
STANDIN_EXACT(floor)
STANDIN_EXACT(rint)
STANDIN_EXACT(round)
STANDIN_EXACT(sqrt)
STANDIN_EXACT(trunc)
extern "C" double copysign(double, double), fma(double, double, double);
extern "C" float copysignf(float, float), fmaf(float, float, float);

// PTX's abs passes a double NaN through with its sign, and may do the same to a float one.
#define fabs(x) standin_abs<double>(x)
#define fabsf(x) standin_abs<float>(x)
template <class Real> Real standin_abs(Real x) { return x != x ? x : __builtin_fabs(x); }

inline float standin_flush(float x) { return __builtin_fabsf(x) < __FLT_MIN__ ? __builtin_copysignf(0, x) : x; }

/// The error of lg2.approx, sin.approx and cos.approx is absolute.
inline float standin_coarse(double x) { return __builtin_rint(x * 0x1p22) * 0x1p-22; }

/// The hardware takes an angle as a float that counts turns.
inline double standin_angle(float x) { return standin_flush(x * 0.15915494f) * 6.283185307179586; }

inline float standin_ex2(float x) { return standin_flush(__builtin_exp2f(x)); }
#define __log2f(x) standin_coarse(__builtin_log2(standin_flush(x)))
#define __logf(x) (__log2f(x) * 0.6931472f)
#define __log10f(x) (__log2f(x) * 0.30103f)
#define __expf(x) standin_ex2((x) * 1.442695f)
#define __powf(x, y) standin_ex2((y) * __log2f(x))
#define __sinf(x) standin_coarse(__builtin_sin(standin_angle(x)))
#define __cosf(x) standin_coarse(__builtin_cos(standin_angle(x)))

// Inline PTX makes `to` of `from`, and of a `divisor` if its function has one. Their types tell the instruction.
constexpr struct StandinNone {} divisor;
inline void standin_ptx(float& to, unsigned short from, StandinNone) { to = __builtin_bit_cast(_Float16, from); }
inline void standin_ptx(unsigned short& to, float from, StandinNone) {
  to = __builtin_bit_cast(unsigned short, _Float16(from));
}
inline void standin_ptx(unsigned& to, unsigned from, StandinNone) { to = from; }
inline void standin_ptx(float& to, float from, float by) { to = standin_flush(standin_flush(from) / standin_flush(by)); }
#define asm(...) standin_ptx(to, from, divisor)
