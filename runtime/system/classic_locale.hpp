// Keeps the program's setlocale() away from the libraries that we call, which read and write numbers with the C
// library.
#pragma once
#include <clocale>

namespace kc::runtime {

/// The calling thread has the "C" locale while this lives.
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
