// What KERNELC_LOG=remarks says about a body.
#pragma once
#include <functional>
#include <set>

#include "compiler/schedule/lower.hpp"

namespace kc::schedule {

class Remarks {
 public:
  Remarks(const ir::Module& body, std::string_view name) : body_(body), name_(name) {}

  /// About the launch, as a sentence whose subject is the kernel.
  void say(std::string_view predicate);

  /// For each access of which `why_slow` has something to say, as in "is a gather".
  void add_accesses(const std::function<std::string(const ir::Node&)>& why_slow);

  /// For each check that is left.
  void add_checks();
  void add(const ir::Location& place, const std::string& text);  ///< Without a place, it is about the launch.

  /// Lines like a compiler's, in the order of the source.
  std::string text() const;

 private:
  std::string subject_of(const ir::Node& node, const char* otherwise) const;

  const ir::Module& body_;
  std::string_view name_;
  std::set<std::tuple<bool, std::string, unsigned, std::string>> lines_;
};

void add_cpu_remarks(Remarks& remarks, const Lowered& lowered, const Schedule& schedule);
void add_gpu_remarks(Remarks& remarks, const ir::Module& body, const Schedule& schedule);

/// All the remarks on one variant. `name` is that of its launch.
std::string remarks_on(const Lowered& lowered, const Target& target, const Schedule& schedule, std::string_view name);

}  // namespace kc::schedule
