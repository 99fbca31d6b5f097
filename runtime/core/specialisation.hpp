// One version of a kernel, before any device has compiled it.
#pragma once
#include <functional>
#include <mutex>

#include "compiler/schedule/pipeline.hpp"
#include "runtime/cache/disk_cache.hpp"

namespace kc::runtime {

namespace cuda {
struct Prebuilt;
}

/// All that a launch fixes about its version.
struct Choices {
  transforms::Bindings bindings;
  bool fast_math = false;
  bool disjoint = false;  ///< No array that the kernel writes overlaps another of its arrays.
  int shape_class = 0;
};

/// Runs the passes only when asked, so that a hit in the disk cache needs none. Safe to share between threads.
class Specialisation {
 public:
  /// `source` and `prebuilt` must outlive this. `digest` is that of its text.
  Specialisation(const ir::Module& source, const Digest& digest, Choices choices, std::string name,
                 const std::vector<cuda::Prebuilt>* prebuilt = nullptr)
      : source_(source), digest_(digest), choices_(std::move(choices)), name_(std::move(name)), prebuilt_(prebuilt) {}

  const ir::Module& source() const { return source_; }
  const Choices& choices() const { return choices_; }

  /// What the kernel's module holds for GPUs, for any choices. Null if it is from no module.
  const std::vector<cuda::Prebuilt>* prebuilt() const { return prebuilt_; }

  /// Throws CompileError or ShapeError if the kernel cannot be compiled for these constants.
  const ir::Module& checked() const;
  const schedule::Proved& proved(transforms::Proof proof) const;

  /// The text of the checked body, as the interpreter runs it.
  std::string interpreted_text() const;

  struct Built {
    std::string bytes;
    bool cached;
  };

  /// What `build` makes, from the disk cache if it is there. `target` names all else that decides the bytes: the
  /// back end, the body, the hardware and the toolchain.
  Built fetch(std::string_view target, const std::function<std::string()>& build) const;

  /// The line of KERNELC_LOG=jit. Call it once.
  void log(std::string_view device, bool cached) const;

 private:
  const ir::Module& source_;
  Digest digest_;
  Choices choices_;
  std::string name_;
  const std::vector<cuda::Prebuilt>* prebuilt_;

  mutable std::recursive_mutex mutex_;
  mutable std::optional<ir::Module> checked_;
  mutable std::array<std::optional<schedule::Proved>, 2> proved_;
};

}  // namespace kc::runtime
