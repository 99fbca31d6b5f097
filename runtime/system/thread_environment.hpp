// Overrides what the program may have set for a thread: its floating-point modes and its locale.
#pragma once
#include <fpu_control.h>
#include <xmmintrin.h>

#include <cfenv>
#include <clocale>

namespace kc::runtime {

/// Kernels are compiled and run as on a GPU: rounding to nearest, with subnormals kept and traps masked.
///
/// Sets that floating-point environment while it lives, and then restores the caller's, flags included. Every launch
/// makes one, so it writes a register only if that differs: <cfenv> alone would take longer than a small launch.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    fpu_control_t x87_mode = 0;
    _FPU_GETCW(x87_mode);
    has_changed_x87_ = x87_mode != _FPU_DEFAULT;
    if (has_changed_x87_) [[unlikely]] {
      std::fegetenv(&whole_);
      std::fesetenv(FE_DFL_ENV);
    } else if ((sse_ & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK) [[unlikely]] {
      _mm_setcsr(_MM_MASK_MASK | (sse_ & _MM_EXCEPT_MASK));
    }
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

  ~DefaultFloatEnvironment() {
    if (has_changed_x87_) [[unlikely]] {
      std::fesetenv(&whole_);
    } else if (_mm_getcsr() != sse_) {
      _mm_setcsr(sse_);
    }
  }

 private:
  unsigned sse_ = _mm_getcsr();
  bool has_changed_x87_;
  std::fenv_t whole_;
};

/// The calling thread has the "C" locale while this lives. The libraries that we call read and write numbers with the C
/// library, so the program's setlocale() must not reach them.
class ClassicLocale {
 public:
  ClassicLocale() : outer_(uselocale(classic())) {}
  ClassicLocale(const ClassicLocale&) = delete;
  ClassicLocale& operator=(const ClassicLocale&) = delete;
  ~ClassicLocale() { uselocale(outer_); }

 private:
  static locale_t classic() {
    static auto* const locale = newlocale(LC_ALL_MASK, "C", nullptr);
    return locale;
  }

  locale_t outer_;
};

}  // namespace kc::runtime
