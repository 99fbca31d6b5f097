// From the IR in a user's program to what a back end takes.
#pragma once
#include "compiler/passes/passes.hpp"

namespace kc::passes {

/// The body with every check that the source has. Throws a Refusal.
ir::Module specialise(const ir::Module& source, const Bindings& bindings);

/// A faster body, which may run for a box of indices wherever its guard says so.
struct Proved {
  ir::Module body;
  ir::Module guard;  ///< Its entry returns an i1.
};

Proved prove(const ir::Module& checked, Proof proof, bool fast_math);

/// A body for the interpreter, which runs whole groups in lockstep. Nothing if `body` will do.
std::optional<ir::Module> for_interpreter(const ir::Module& body);

/// A body for the cpu device, which runs a vector in lockstep, and a group's vectors in turn. Nothing if `body` will
/// do.
std::optional<ir::Module> for_cpu(const ir::Module& body);

}  // namespace kc::passes
