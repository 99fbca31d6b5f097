// Loads or stores of neighbouring elements that one launch index can make at once.
#pragma once
#include <functional>

#include "compiler/analysis/provenance.hpp"

namespace kc::analysis {

/// Plain accesses of one type to consecutive elements, by rising address. The loads of a group may all be made where
/// the first of them stands, and its stores where the last does.
using AccessGroup = std::vector<const ir::Node*>;

/// The groups of two or more among the accesses that `chosen` accepts. `disjoint` says that no array which the kernel
/// writes overlaps another.
std::vector<AccessGroup> find_access_groups(const ir::Module& module, bool disjoint,
                                            const std::function<bool(const ir::Node&)>& chosen);

}  // namespace kc::analysis
