// A stack of its own, on which a CUDA thread can wait for the others.
#pragma once
#include <array>
#include <cstddef>

namespace kc::standin {

/// Its stack is never given back. Only one fibre of the process may run at a time.
class Fibre {
 public:
  Fibre();
  Fibre(const Fibre&) = delete;
  Fibre& operator=(const Fibre&) = delete;
  ~Fibre() = default;

  /// The next resume() begins `work`, whatever the fibre was doing.
  void restart(void (*work)());

  /// Runs the fibre until its work returns or calls suspend().
  void resume();
  static void suspend();

  const char* stack_top() const { return stack_top_; }

 private:
  using Registers = std::array<void*, 5>;  ///< What __builtin_setjmp fills.

  static void base();

  char* stack_top_;
  void (*work_)() = nullptr;
  Registers fresh_{}, suspended_{}, resumer_{};
};

}  // namespace kc::standin
