#include <cstdarg>
#include <functional>
#include <kernelc/kernelc.hpp>

struct Shape { virtual int sides() const { return 0; } };
struct Square : Shape { int sides() const override { return 4; } };
struct [[gnu::packed]] Packed { char tag; int value; };
struct Partly { int first; char tag; [[gnu::packed]] int value; };
struct Bits { int low : 3, high : 9; };
int one(int) { return 1; }
int two(int) { return 2; }
void reset(int* p) { *p = 0; }
int first_of(int n, ...) { va_list rest; va_start(rest, n); n = va_arg(rest, int); va_end(rest); return n; }
const int seed = std::rand();
constexpr bool debugging = false;

void mistakes(kc::Array<int> x, kc::Array<char> bytes, kc::Array<Packed> packed, int n) {
  kc::parallel_for(4, [=](int i) { x[i] = *new int(1); });  // error: kc-unsupported 'new'
  kc::parallel_for(4, [=](int i) { if (x[i]) throw 1; });
  kc::parallel_for(4, [=](int i) { if (debugging) throw i; });
  kc::parallel_for(4, [=](int i) { try { x[i] = 1; } catch (...) {} });  // error: kc-unsupported 'try'
  kc::parallel_for(4, [=](int i) { again: if (--x[i]) goto again; });  // error: kc-unsupported 'goto'
  kc::parallel_for(4, [=](int) { asm("nop"); });  // error: kc-unsupported inline assembly
  kc::parallel_for(4, [=](int i) { [[gnu::cleanup(reset)]] int v = i; x[i] = v; });  // error: kc-unsupported 'cleanup'
  kc::parallel_for(4, [=](int i) { Square s; const Shape& r = s; x[i] = r.sides(); });
  kc::parallel_for(4, [=](int i) { x[i] = x[i] * __float128(1.5); });  // error: kc-unsupported '__float128'
  kc::parallel_for(4, [=](int i) { x[i] = x[i] * double(__float128(1.5)); });
  kc::parallel_for(4, [=](int i) { x[i] = std::erf(x[i] * 1.5L); });  // error: kc-unsupported no 'erf' in long double
  kc::parallel_for(4, [=](int i) { x[i] = first_of(1, i); });  // error: kc-unsupported takes '...'
  kc::parallel_for(4, [=](int i) { std::function<int()> f = [] { return 1; }; x[i] = f(); });  // error: kc-unsupported std::function
  kc::parallel_for(4, [=](int i) { std::atomic<int> a; x[i] = ++a; });  // error: kc-unsupported kc::atomic_add
  kc::parallel_for(4, [=](int i) { x[i] = seed; });
  kc::parallel_for(4, [=](int i) { x[i] = kc::local<int>(n)[i]; });  // error: kc-unsupported kc::Const
  kc::parallel_for(4, [=](int i) { x[i] = (i ? one : two)(i); });  // error: kc-unsupported choose a function
  kc::parallel_for(4, [=](int i) { x[i] = *reinterpret_cast<int*>(&bytes[i]); });  // error: kc-unsupported misaligned
  kc::parallel_for(4, [=](int i) { x[i] = packed[i].value; });
  kc::parallel_for(4, [=](int i) { Partly p{i, 0, i}; x[i] = p.value; });
  kc::parallel_for(4, [=](int i) { Bits b{1, i}; x[i] = b.high ?: b.low; });  // error: kc-unsupported bit-field
  kc::parallel_for(4, [=](int i) { Bits b{1, i}; x[i] = (++b.low, i ? b.high : b.low); });  // error: kc-unsupported bit-field
  kc::parallel_for(4, [=](int i) { x[i] = long(&x[i]); });  // error: kc-unsupported addresses differ
  kc::parallel_for(4, [=](int i) { switch (i) { case 0: if (n) { case 1: x[i] = 1; } } });  // error: kc-unsupported case label
  kc::parallel_for(4, [=](int i) { kc::print("{} {}", i); });  // error: kc-unsupported more fields
  kc::parallel_for({4, 4}, [=](int i) { x[i] = 1; });  // error: kc-launch-shape one integer for each
  kc::generate(4, [=](int i) { x[i] = 1; });  // error: kc-launch-shape must return
}

#pragma clang diagnostic ignored "-Wvla-cxx-extension"
#pragma clang diagnostic ignored "-Wgcc-compat"
struct Named { const char* name; int value; };
float halve(float v) { return v / 2; }
int apply(int (*f)(int), int v) { return f(v); }  // error: kc-unsupported cast to another type
const auto disguised = reinterpret_cast<int (*)(int, int)>(one);
int noted(int& count) { static int first = count++; return 1; }  // error: kc-host-memory 'first' is a static variable
int tabled(int i) { static const double root = std::sqrt(2.0); static int unused = 3; return root * i; }

void lowering(kc::Array<int> x, kc::Array<__bf16> brain, kc::Array<__float128> quad, int n) {
  kc::parallel_for(4, [=](int i) { x[i] = reinterpret_cast<int (*)(int)>(halve)(i); });  // error: kc-unsupported cast to another type
  kc::parallel_for(4, [=](int i) { x[i] = apply(reinterpret_cast<int (*)(int)>(halve), i); });
  kc::parallel_for(4, [=](int i) { x[i] = disguised(i, i); });  // error: kc-unsupported cast to another type
  kc::parallel_for(4, [=](int i) { void* p = (void*)one; if (x[i]) ((void (*)())p)(); });  // error: kc-unsupported cast to another type
  kc::parallel_for(4, [=](int i) { auto f = halve; x[i] = reinterpret_cast<int (*&)(int)>(f)(i); });  // error: kc-unsupported
  kc::parallel_for(4, [=](int i) { here: x[i] = &&here != nullptr; });  // error: kc-unsupported address of a label
  kc::parallel_for(4, [=](int i) { static void* const t[]{&&a, &&b}; a: b: x[i] = t[0] == t[i]; });  // error: kc-unsupported address of a label
  kc::parallel_for(4, [=](int i) { noted(i); x[i] = i; });
  kc::parallel_for(4, [=](int i) { x[i] = tabled(i); });
  kc::parallel_for(4, [=](int i) { brain[i] += 1.0F; });  // error: kc-unsupported '__bf16'
  kc::parallel_for(4, [=](int i) { ++quad[i]; });  // error: kc-unsupported '__float128'
  kc::parallel_for(4, [=](int i) { Named a{"ab", 1}, b{a.name + i, 1}; x[i] = __builtin_memcmp(&a, &b, 8); });  // error: kc-unsupported compare the bytes
  kc::parallel_for(4, [=](int i) { for (;; ({ if (++x[i] < 9) continue; })) if (x[i] > 3) break; });  // error: kc-unsupported 'continue'
  kc::parallel_for(4, [=](int i) { int row[n]; row[0] = i; x[i] = row[0]; });  // error: kc-unsupported size of 'row'
  int scratch[n];
  kc::parallel_for(4, [&](int i) { x[i] = scratch[i]; });  // error: kc-unsupported capture 'scratch'
}
