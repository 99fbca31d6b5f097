// From the IR in a user's program to what a back end takes.
#pragma once
#include "compiler/transforms/transforms.hpp"

namespace kc::schedule {

/// The body with every check that the source has. Throws a Refusal.
ir::Module specialise(const ir::Module& source, const transforms::Bindings& bindings);

/// A faster body, which may run for a box of indices wherever its guard says so.
struct Proved {
  ir::Module body;
  ir::Module guard;  ///< Its entry returns an i1.
};

Proved prove(const ir::Module& checked, transforms::Proof proof, bool fast_math);

/// The proved body with its last axis unrolled, for Proof::Interior. Nothing if that is large, or if a check is left,
/// since its fault could not name the index.
std::optional<Proved> unrolled(const ir::Module& source, const transforms::Bindings& bindings, std::int64_t extent, bool disjoint,
                               bool fast_math);

/// A body for the interpreter, which runs whole groups in lockstep. Nothing if `body` will do.
std::optional<ir::Module> for_interpreter(const ir::Module& body);

/// A body for the cpu device, which runs a vector in lockstep, and a group's vectors in turn. Nothing if `body` will
/// do.
std::optional<ir::Module> for_cpu(const ir::Module& body);

}  // namespace kc::schedule
