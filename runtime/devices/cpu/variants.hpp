// The machine code of one specialisation: a variant for each schedule, made when it is first asked for.
#pragma once
#include <filesystem>

#include "runtime/core/scheduler.hpp"
#include "runtime/devices/cpu/image.hpp"

namespace kc::runtime::cpu {

/// libkernelc-native, which brings in LLVM, and so is loaded only when something must be compiled.
struct NativeLibrary {
  /// Throws a DeviceError if the library or its LLVM is not there.
  NativeLibrary();

  std::filesystem::path path;
  std::string target;  ///< Tells one build of the library, and one CPU, from another.
};

class Variants {
 public:
  Variants(const NativeLibrary& library, const Specialisation& specialisation, Target target)
      : library_(library), specialisation_(specialisation), target_(target) {}

  /// Null if schedule::lower gives nothing. Takes no lock once the variant is there.
  const Image* find(const Schedule& schedule);

  /// The IR whose checks that variant's faults refer to. The variant must have been found.
  const ir::Module& module(const Schedule& schedule);

 private:
  struct Link {
    Schedule schedule;
    std::optional<Image> image;
    std::unique_ptr<Link> next;
    std::optional<ir::Module> module = {};  ///< Lowered again after a fault.
  };

  Link* search(const Schedule& schedule) const;
  std::string compile(const Schedule& schedule) const;

  const NativeLibrary& library_;
  const Specialisation& specialisation_;
  Target target_;
  std::atomic<Link*> first_{nullptr};

  std::mutex mutex_;  ///< Guards what follows, and each Link::module.
  std::unique_ptr<Link> links_;
  bool has_logged_ = false;
};

}  // namespace kc::runtime::cpu
