// What the headers tell kernelc, and what they tell other compilers instead.
#pragma once
#include <cstdint>

#define KC_API __attribute__((visibility("default")))

#ifdef __KERNELC__
/// In a kernel, the front end's builtin `name` stands in for this function or type.
#define KC_BUILTIN(name) [[clang::annotate("kc." name)]]
#else
#define KC_BUILTIN(name)
#endif

/// A kernel that calls this gets kc-host-call.
#define KC_HOST_ONLY KC_BUILTIN("host")

/// Ends the declaration of an overload that exists to be refused. Plain Clang and clangd show the message.
#ifdef __clang__
#define KC_MISUSE(message) __attribute__((unavailable(message)))
#else
#define KC_MISUSE(message) = delete
#endif

/// Ends a declaration. Clang refuses a call whose arguments are constants for which the condition holds.
#ifdef __clang__
#define KC_MISUSE_IF(condition, message)                                                \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wgcc-compat\"") \
      __attribute__((diagnose_if(condition, message, "error"))) _Pragma("clang diagnostic pop")
#else
#define KC_MISUSE_IF(condition, message)
#endif

/// Makes Clang's messages use this alias for a specialisation of the template.
#ifdef __clang__
#define KC_SHOWN_AS(alias) [[clang::preferred_name(alias)]]
#else
#define KC_SHOWN_AS(alias)
#endif

namespace kc {

using Index = std::int64_t;

namespace detail {

/// A base for classes whose objects are neither copied nor moved.
struct NonCopyable {
  NonCopyable() = default;
  NonCopyable(const NonCopyable&) = delete;
  NonCopyable& operator=(const NonCopyable&) = delete;
};

/// For an `a` that is not negative and a positive `b`.
constexpr Index divide_up(Index a, Index b) { return a / b + (a % b != 0); }

/// Code that this rules out is not compiled for devices.
KC_BUILTIN("in_kernel") inline bool in_kernel() { return false; }

}  // namespace detail
}  // namespace kc
