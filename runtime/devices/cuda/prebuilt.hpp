// The cubins that a module file holds. Needs no driver.
#pragma once
#include "compiler/codegen/cuda/launch_shape.hpp"
#include "compiler/schedule/candidates.hpp"
#include "runtime/core/specialisation.hpp"

namespace kc::runtime::cuda {

/// Raise this with any change that a cubin from before would not survive: to a kernel's parameters, LaunchParameter,
/// FaultSlot, the scratch memory, the grids of a Mapping, what a step asks of a launch, the records below, or how
/// checks are numbered. Modules' cubins of a number outside these are left aside for their IR, which takes NVRTC, so
/// keep the released ones running. Raise it too when a wrong result is fixed, since NVRTC then replaces them. Those of
/// 3 have no fences around a lock, may keep the sign of a NaN, and under fast_math give NaN for a negative number's
/// power.
inline constexpr std::uint32_t abi_version = 4, oldest_abi_version = 3;

static_assert(sizeof(kc::cuda::LaunchParameter) == 176 && sizeof(kc::cuda::FaultSlot) == 88 &&
                  kc::cuda::scratch_bytes == 128 << 10,
              "raise abi_version");

inline constexpr std::string_view section_tag = "cuda";

/// One variant that `kernelc module` has compiled. It does not own its texts.
struct PrebuiltVariant {
  schedule::StepSet steps;
  std::string_view code;  ///< The IR, whose checks the faults name.
  std::string_view entry;
  kc::cuda::LaunchRecord launch;
  std::string_view cubin;
};

/// One specialisation that `kernelc module` has compiled.
struct Prebuilt {
  int architecture = 0;  ///< 90 for sm_90.
  Assumptions assumptions;
  schedule::Candidates candidates;  ///< Not all of them need have a variant.
  std::vector<PrebuiltVariant> variants = {};
  std::uint32_t abi = abi_version;

  PrebuiltCode write() const;

  /// Nothing if the code is for another device, or of an ABI that is passed over. The result points into `code`.
  /// Throws ir::BadBytes or ir::ParseError.
  static std::optional<Prebuilt> read(const PrebuiltCode& code, const ir::Module& kernel);
};

/// Whether code that was compiled under `made` is right for a launch that could assume `wanted`.
bool serves(const Assumptions& made, const Assumptions& wanted);

// ABI 3 kept these as text. They are in released_cubins.cpp.
kc::cuda::LaunchRecord read_launch_line(std::string_view line, std::size_t arguments);
schedule::Candidates read_released_guards(std::string_view text, std::span<const PrebuiltVariant> variants,
                                          std::size_t arguments);

/// Whether a cubin for one architecture runs on a GPU of another.
constexpr bool runs_on(int cubin, int gpu) { return cubin / 10 == gpu / 10 && cubin <= gpu; }

/// Once a module with cubins for a GPU has been loaded, that GPU is of use without NVRTC.
void note_cubins(int architecture);
bool has_cubins_for(int gpu);

}  // namespace kc::runtime::cuda
