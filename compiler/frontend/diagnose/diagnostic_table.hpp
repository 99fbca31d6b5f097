// The ids of kernelc's errors, with what `kernelc explain` says of each.
#pragma once
#include <array>
#include <cstdint>
#include <string_view>

namespace kc::frontend {

enum class Diagnostic : std::uint8_t {
#define KC_DIAGNOSTIC(name, ...) name,
#include "compiler/frontend/diagnose/diagnostics.def"
};

struct DiagnosticInfo {
  std::string_view id, explanation, wrong, right;
};

inline constexpr std::array diagnostic_table{
#define KC_DIAGNOSTIC(name, ...) DiagnosticInfo{__VA_ARGS__},
#include "compiler/frontend/diagnose/diagnostics.def"
};

constexpr std::string_view id_of(Diagnostic diagnostic) {
  return diagnostic_table[static_cast<std::size_t>(diagnostic)].id;
}

/// The function whose body each example is.
inline constexpr std::string_view example_frame =
    "void example(kc::Array<float, 2> w, kc::Array<float> x, kc::Array<float> out, int n)";

}  // namespace kc::frontend
