// From the IR in a user's program to what a code generator prints. Each step is logged and verified.
#pragma once
#include <mutex>

#include "compiler/schedule/cpu/vector_plan.hpp"
#include "compiler/transforms/transforms.hpp"

namespace kc::schedule {

/// The body with every check that the source has. Throws a Refusal.
ir::Module specialise(const ir::Module& source, const transforms::Bindings& bindings,
                      transforms::Unrolling unrolling = transforms::Unrolling::Full);

/// A faster body, which may run for a box of indices wherever its guard says so.
struct Proved {
  ir::Module body;
  ir::Module guard;  ///< Its entry returns an i1.
};

Proved prove(const ir::Module& checked, transforms::Proof proof, bool fast_math, transforms::Doubts doubts = 0);

struct Lowered {
  ir::Module body;
  std::optional<ir::Module> guard = {};  ///< With Step::Prove.
  VectorPlan vectors = {};               ///< For the cpu device.
};

/// All that a launch fixes about a kernel before any schedule is chosen.
struct Assumptions {
  transforms::Bindings bindings;
  bool fast_math = false;
  bool disjoint = false;  ///< No array that the kernel writes overlaps another of its arrays.
  int shape_class = 0;
};

/// A kernel under its assumptions. It makes what its schedules share when that is first needed, so that a hit in the
/// disk cache runs no transform. Safe to share between threads.
class SpecialisedKernel {
 public:
  /// `source` must outlive this.
  SpecialisedKernel(const ir::Module& source, Assumptions assumptions)
      : source_(source), assumptions_(std::move(assumptions)) {
    assumptions_.bindings.disjoint = assumptions_.disjoint;
  }

  const ir::Module& source() const { return source_; }
  const Assumptions& assumptions() const { return assumptions_; }

  // Each of these throws a Refusal if the kernel cannot be compiled for its constants.
  const ir::Module& checked() const;
  const Proved& proved(const Target& target) const;

  /// Lowers a schedule to look at it. The next lower() of that schedule takes the result instead of making it again.
  void inspect(const Target& target, const Schedule& schedule, const std::function<void(const Lowered&)>& look) const;

 private:
  friend std::optional<Lowered> lower(const SpecialisedKernel&, const Target&, const Schedule&);

  struct Inspected {
    Target target;
    Schedule schedule;
    Lowered lowered;
  };

  const ir::Module& source_;
  Assumptions assumptions_;

  mutable std::recursive_mutex mutex_;
  mutable std::optional<ir::Module> checked_;
  mutable std::map<DeviceKind, Proved> proved_;
  mutable std::optional<Inspected> inspected_;
};

/// The schedule must be of one of the kernel's candidates. Nothing if, on the cpu device, the unrolled kernel turns out
/// too large or keeps a check, whose fault could not name its index. The same holds for a coarsened one with doubts.
std::optional<Lowered> lower(const SpecialisedKernel& kernel, const Target& target, const Schedule& schedule);

}  // namespace kc::schedule
