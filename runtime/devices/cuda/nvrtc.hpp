// NVIDIA's run-time compiler, opened with dlopen on first use. It needs no driver and no GPU.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace kc::runtime::cuda {

enum class Output : std::uint8_t { Ptx, Cubin };

/// Compiles with the newest NVRTC, for an `arch` such as "sm_90". Throws DeviceError if there is no NVRTC, and
/// CompileError if it refuses the architecture or the source. A source with #line directives gets line info.
std::string compile(std::string_view source, std::string_view arch, Output output, bool fast_math);

std::optional<std::string> why_nvrtc_is_unavailable();

/// Whether this version's ptxas knows --Ofast-compile.
constexpr bool nvrtc_has_fast_compile(int major, int minor) { return std::pair(major, minor) >= std::pair(12, 9); }

/// Whether this version of NVRTC keeps a cache of its own, unless it is given --no-cache.
constexpr bool nvrtc_has_cache(int major, int minor) { return std::pair(major, minor) >= std::pair(12, 9); }

}  // namespace kc::runtime::cuda
