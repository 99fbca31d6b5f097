// A specialised kernel, and the way to its entries in the disk cache.
#pragma once
#include <functional>

#include "compiler/schedule/lower.hpp"
#include "runtime/cache/disk_cache.hpp"

namespace kc::runtime {

using schedule::Assumptions;

/// Code that a module file holds ready for some device. Only that device reads it.
struct PrebuiltCode {
  std::string tag;
  std::uint32_t version = 0;
  std::string bytes;
};

class Specialisation : public schedule::SpecialisedKernel {
 public:
  /// `source` and `prebuilt` must outlive this. `digest` is that of its text.
  Specialisation(const ir::Module& source, const Digest& digest, Assumptions assumptions, std::string name,
                 const std::vector<PrebuiltCode>* prebuilt = nullptr)
      : SpecialisedKernel(source, std::move(assumptions)),
        digest_(digest),
        name_(std::move(name)),
        prebuilt_(prebuilt) {}

  /// What the kernel's module holds, for any assumptions. Null if the kernel is from no module.
  const std::vector<PrebuiltCode>* prebuilt() const { return prebuilt_; }

  struct Built {
    std::string bytes;
    bool cached;
  };

  /// That of the launch which first needed it.
  const std::string& name() const { return name_; }

  /// What `build` makes, from the disk cache if it is there. `target` names all else that decides the bytes: the
  /// device, the schedule, the hardware and the toolchain. Throws CompileError or ShapeError if the kernel cannot be
  /// compiled for its constants.
  Built fetch(std::string_view target, const std::function<std::string()>& build) const;

  /// The line of KERNELC_LOG=jit. Call it once.
  void log(std::string_view device, bool cached) const;

 private:
  Digest digest_;
  std::string name_;
  const std::vector<PrebuiltCode>* prebuilt_;
};

}  // namespace kc::runtime
