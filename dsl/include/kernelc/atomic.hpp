// Atomic updates of array elements, with relaxed ordering. Each returns the old value.
#pragma once
#include <kernelc/half.hpp>
#include <kernelc/vec.hpp>

#include <atomic>
#include <bit>
#include <complex>
#include <type_traits>

namespace kc {
namespace detail {

template <class T>
concept AtomicValue = !std::is_const_v<T> && std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

template <class T>
concept AtomicBits = AtomicValue<T> && std::is_integral_v<T>;

template <class T, class Update>
T update_atomically(T& element, Update update) {
  const std::atomic_ref<T> shared(element);
  T old = shared.load(std::memory_order_relaxed);
  while (!shared.compare_exchange_weak(old, update(old), std::memory_order_relaxed)) {
  }
  return old;
}

}  // namespace detail

template <detail::AtomicValue T>
KC_BUILTIN("atomic_add")
T atomic_add(T& element, std::type_identity_t<T> value) {
  return std::atomic_ref<T>(element).fetch_add(value, std::memory_order_relaxed);
}

/// Stores `value` if it is less than the element, so a NaN is never stored and never replaced.
template <detail::AtomicValue T>
KC_BUILTIN("atomic_min")
T atomic_min(T& element, std::type_identity_t<T> value) {
  return detail::update_atomically(element, [&](T old) { return value < old ? value : old; });
}

template <detail::AtomicValue T>
KC_BUILTIN("atomic_max")
T atomic_max(T& element, std::type_identity_t<T> value) {
  return detail::update_atomically(element, [&](T old) { return old < value ? value : old; });
}

template <detail::AtomicValue T>
KC_BUILTIN("atomic_exchange")
T atomic_exchange(T& element, std::type_identity_t<T> value) {
  return std::atomic_ref<T>(element).exchange(value, std::memory_order_relaxed);
}

/// Stores `desired` if the element has the bits of `expected`.
template <detail::AtomicValue T>
KC_BUILTIN("atomic_cas")
T atomic_cas(T& element, std::type_identity_t<T> expected, std::type_identity_t<T> desired) {
  std::atomic_ref<T>(element).compare_exchange_strong(expected, desired, std::memory_order_relaxed);
  return expected;
}

template <detail::AtomicBits T>
KC_BUILTIN("atomic_and")
T atomic_and(T& element, std::type_identity_t<T> value) {
  return std::atomic_ref<T>(element).fetch_and(value, std::memory_order_relaxed);
}

template <detail::AtomicBits T>
KC_BUILTIN("atomic_or")
T atomic_or(T& element, std::type_identity_t<T> value) {
  return std::atomic_ref<T>(element).fetch_or(value, std::memory_order_relaxed);
}

template <detail::AtomicBits T>
KC_BUILTIN("atomic_xor")
T atomic_xor(T& element, std::type_identity_t<T> value) {
  return std::atomic_ref<T>(element).fetch_xor(value, std::memory_order_relaxed);
}

template <detail::AtomicValue T>
KC_BUILTIN("atomic_load")
T atomic_load(const T& element) {
  return std::atomic_ref<T>(const_cast<T&>(element)).load(std::memory_order_relaxed);
}

template <detail::AtomicValue T>
void atomic_store(T& element, std::type_identity_t<T> value) {
  atomic_exchange(element, value);
}

/// Every other thread sees this one's accesses before the fence happen before those after it.
KC_BUILTIN("fence") inline void fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

template <class T>
  requires std::is_same_v<T, half> || std::is_same_v<T, bfloat16>
T atomic_add(T& element, std::type_identity_t<T> value) {
  auto& bits = reinterpret_cast<std::uint16_t&>(element);
  for (std::uint16_t seen = atomic_load(bits);;) {
    const T old = std::bit_cast<T>(seen);
    const std::uint16_t found = atomic_cas(bits, seen, std::bit_cast<std::uint16_t>(static_cast<T>(old + value)));
    if (found == seen) return old;
    seen = found;
  }
}

// These add each component atomically, but not all of them at once.

template <class T, int N>
Vec<T, N> atomic_add(Vec<T, N>& element, const std::type_identity_t<Vec<T, N>>& value) {
  Vec<T, N> old = value;
  for (int i = 0; i < N; ++i) old[i] = atomic_add(element[i], value[i]);
  return old;
}

template <detail::AtomicValue T>
std::complex<T> atomic_add(std::complex<T>& element, const std::type_identity_t<std::complex<T>>& value) {
  T* parts = reinterpret_cast<T*>(&element);
  return {atomic_add(parts[0], value.real()), atomic_add(parts[1], value.imag())};
}

}  // namespace kc
