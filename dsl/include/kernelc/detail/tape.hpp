// The runtime's side of autodiff.hpp, and what the library asks of it.
#pragma once
#include <kernelc/detail/marker.hpp>
#include <kernelc/launch.hpp>

namespace kc {

namespace runtime {
class Tape;
}

namespace detail {

/// Whether this thread's launches are being recorded for a derivative.
KC_API bool has_tape();

/// The same, for the library. It then keeps to algorithms whose threads do not wait for each other.
KC_BUILTIN("false_in_module") inline bool is_differentiating() { return has_tape(); }

/// Computes out = a b. The three have one batch.
using Multiply = void (*)(const Elements& out, const Elements& a, const Elements& b, const Options& options);

/// If a factor has a derivative, computes the product and records it as one step, whose way back is two more products.
KC_API bool multiply_on_tape(Multiply multiply, const Elements& out, const Elements& a, const Elements& b,
                             const Options& options);

KC_API Handle detach(const Handle& handle);

template <class T, int Rank>
Array<T, Rank> detached(const Array<T, Rank>& array) {
  Layout<Rank> layout = array.layout();
  layout.handle = detach(layout.handle);
  return Array<T, Rank>(layout);
}

/// A view, and for each byte of an element the format of the float that starts there.
struct TypedElements {
  Elements elements;
  const FloatFormat* formats;
};

/// The launches of one call of a function. A shared handle.
class KC_API Tape {
 public:
  /// Calls `call(f)`.
  Tape(std::span<const TypedElements> variables, void (*call)(void*), void* f);

  /// Makes the tape independent of what the program does to its arrays, and lets it be used more than once.
  void keep() const;

  /// Given the derivative by `result`, those by the variables: each is row-major, and starts where its handle points.
  std::vector<Handle> pull_back(const TypedElements& result, const Elements& seed) const;

 private:
  std::shared_ptr<runtime::Tape> tape_;
};

/// Calls `first(context)`. On the way back, a tape calls `again(function.get())`, which is an object of `size` bytes.
KC_API void checkpoint(void (*first)(void*), void* context, void (*again)(void*), std::shared_ptr<void> function,
                       std::size_t size);

}  // namespace detail
}  // namespace kc
