// What the host code of a module asks of the runtime. It calls a function of that name, whose body is never run.
// Files depend on these names and parameters: docs/modules.md. Add to them, and change none.
#pragma once
#include <array>
#include <cstdint>
#include <string_view>

namespace kc::ir {

enum class Service : std::uint8_t { Allocate, Launch, Sync, IsGpu, Text, Number, Shape, Throw, Copy };

inline constexpr std::array<std::string_view, 9> service_names{
    "kc.allocate", "kc.launch", "kc.sync", "kc.is_gpu", "kc.text", "kc.number", "kc.shape", "kc.throw", "kc.copy"};

/// The operands of a Launch before its shape: the kernel, fast_math, unchecked, and three for the name.
inline constexpr std::size_t launch_prefix = 6;

/// The operands that pass a view: its array, a byte offset, the extents and the strides.
constexpr std::size_t view_operands(int rank) { return 2 + 2 * static_cast<std::size_t>(rank); }

/// The parameters of the entry before the function's own: where a scalar result goes, fast_math and unchecked.
inline constexpr std::size_t entry_prefix = 3;

/// What a Throw may throw, by number.
inline constexpr std::array<std::string_view, 13> throwable_names{
    "kc::Error",         "kc::BoundsError",   "kc::ShapeError",     "kc::ArithmeticError", "kc::CheckError",
    "kc::DeviceError",   "kc::CompileError",  "std::runtime_error", "std::logic_error",    "std::invalid_argument",
    "std::out_of_range", "std::domain_error", "std::length_error"};

}  // namespace kc::ir
