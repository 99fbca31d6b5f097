// What a GPU needs of one version of a kernel, in the form that the disk cache and modules keep. Needs no driver.
#pragma once
#include "compiler/codegen/cuda/tune.hpp"
#include "runtime/core/specialisation.hpp"

namespace kc::runtime::cuda {

/// Raise this with any change that a cubin from before would not survive: to a kernel's parameters, LaunchParameter,
/// FaultSlot, the scratch memory, the grids of a Mapping, what a tuning asks of a launch, the two texts below, or how
/// checks are numbered. Modules' cubins of a number outside these are left aside for their IR, which takes NVRTC, so
/// keep the released ones running. Raise it too when a wrong result is fixed, since NVRTC then replaces them. Those of
/// 3 have no fences around a lock, may keep the sign of a NaN, and under fast_math give NaN for a negative number's
/// power.
inline constexpr std::uint32_t abi_version = 4, oldest_abi_version = 3;

static_assert(sizeof(kc::cuda::LaunchParameter) == 176 && sizeof(kc::cuda::FaultSlot) == 88 &&
                  kc::cuda::scratch_bytes == 128 << 10,
              "raise abi_version");

struct Body {
  bool is_proved = false;  ///< It lacks the checks that the guard proves. Only such a body is tuned.
  kc::cuda::Tunings tunings = {};

  static constexpr std::size_t count = 64;

  /// Below `count`, unless it takes whole rows. A body may stand in for one whose number has all its bits.
  std::size_t number() const {
    return is_proved + 2 * tunings.narrow + 4 * tunings.packs + 8 * tunings.warps + 16 * tunings.bins +
           32 * tunings.columns + count * tunings.whole_row;
  }
};

struct Translation {
  ir::Module body;
  kc::cuda::Options options;
};

Translation translate(const ir::Module& checked, const Choices& choices, Body body);

/// A line with the bins, then the two guards with a 0 between them.
std::string guard_text(const ir::Module& checked, const Choices& choices, int whole_row = 0);

/// A line of numbers that says how to launch the kernel.
std::string launch_line(const Translation& translation);

struct PrebuiltBody {
  std::size_t number = 0;
  std::string code;  ///< The IR, whose checks the faults name.
  std::string entry, launch_line, cubin;
};

/// A version that `kernelc module` has compiled.
struct Prebuilt {
  int architecture = 0;  ///< 90 for sm_90.
  Choices choices;
  std::string guard;  ///< Empty if there is only the checked body.
  std::vector<PrebuiltBody> bodies;
  std::uint32_t abi = abi_version;

  /// Whether its code is right for a launch that makes these choices.
  bool serves(const Choices& wanted) const;
};

/// Whether a cubin for one architecture runs on a GPU of another.
constexpr bool runs_on(int cubin, int gpu) { return cubin / 10 == gpu / 10 && cubin <= gpu; }

/// Once a module with cubins for a GPU has been loaded, that GPU is of use without NVRTC.
void note_cubins(int architecture);
bool has_cubins_for(int gpu);

}  // namespace kc::runtime::cuda
