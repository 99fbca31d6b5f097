// Atomic updates of array elements, with relaxed ordering. Each returns the old value.
#pragma once
#include <kernelc/detail/config.hpp>

#include <atomic>
#include <type_traits>

namespace kc {
namespace detail {

template <class T>
concept AtomicValue = !std::is_const_v<T> && std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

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

}  // namespace kc
