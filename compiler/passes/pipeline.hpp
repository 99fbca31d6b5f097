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

/// Either body of a kernel with groups, for a device that runs a group's threads in turn.
ir::Module without_barriers(const ir::Module& body);

}  // namespace kc::passes
