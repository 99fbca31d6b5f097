// OpenBLAS as a peer. It is opened at run time, so it is optional, and its symbols cannot be mistaken for ours.
#pragma once
#include <string>

#include "tests/bench/workload.hpp"

namespace kc::bench::openblas {

/// Its version, kernels and threads, or that it is missing.
std::string description();

/// Null if there is no OpenBLAS, and on a GPU.
void* symbol(const std::string& name);

/// Where there is an OpenBLAS, adds a contender that calls `theirs` with its function `name`.
template <class Function>
void add(std::vector<Contender>& contenders, const std::string& name, const std::function<void(Function*)>& theirs) {
  if (auto* function = reinterpret_cast<Function*>(symbol(name)))
    contenders.push_back({"OpenBLAS", [=] { theirs(function); }});
}

/// `ours`, and then the same.
template <class Function>
std::vector<Contender> beside(const std::function<void()>& ours, const std::string& name,
                              const std::function<void(Function*)>& theirs) {
  std::vector<Contender> contenders{{"kernelc", ours}};
  add(contenders, name, theirs);
  return contenders;
}

}  // namespace kc::bench::openblas
