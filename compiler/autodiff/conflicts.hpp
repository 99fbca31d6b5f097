// Whether the threads of a launch can meet in an array, and so what its shadow needs.
#pragma once
#include "compiler/autodiff/footprints.hpp"

namespace kc::autodiff {

using Footprints = std::span<const Footprint>;
using Shift = std::array<int, ir::max_launch_rank>;

/// Whether two threads may use the same bytes.
bool threads_meet(Footprints accesses);

/// Whether no byte is stored to twice, and none is read after that.
bool is_stored_once(Footprints accesses);

/// How many bytes such accesses surely store to.
std::int64_t count_stored(Footprints accesses);

/// For a stencil: a shift of the launch index for each access, by its id, such that the threads of two shifted indices
/// never meet.
std::optional<std::map<unsigned, Shift>> find_shifts(Footprints accesses);

}  // namespace kc::autodiff
