#include "compiler/schedule/remarks.hpp"

#include <fmt/core.h>

#include "compiler/transforms/schedule_steps.hpp"

namespace kc::schedule {

using namespace ir;

void Remarks::add(const Location& place, const std::string& text) {
  const Location& at = place ? place : body_.location;
  lines_.emplace(place != nullptr, at ? at->file : body_.name, at ? at->line : 0, text);
}

std::string Remarks::subject_of(const Node& node, const char* otherwise) const {
  const Node* object = node.operand(0);
  const bool is_named = node.accesses_memory() && object->op == Op::Argument;
  const std::string name = is_named        ? body_.arguments[object->immediate].name
                           : node.location ? node.location->subject
                                           : "";
  return name.empty() ? otherwise : fmt::format("'{}'", name);
}

void Remarks::add_accesses(const std::function<std::string(const Node&)>& why_slow) {
  walk(body_, [&](const Node& node) {
    const std::string why = node.accesses_memory() ? why_slow(node) : "";
    const char* what = node.op == Op::Load ? "load from" : node.op == Op::Store ? "store to" : "atomic on";
    if (!why.empty()) add(node.location, fmt::format("the {} {} {}", what, subject_of(node, "memory"), why));
  });
}

void Remarks::add_checks() {
  walk(body_, [&](const Node& node) {
    if (node.op == Op::CheckIndex)
      add(node.location,
          fmt::format("the check of {} on axis {} remains", subject_of(node, "an array"), node.immediate));
    if (node.op == Op::CheckPointer)
      add(node.location, fmt::format("the check of {} remains", subject_of(node, "a pointer")));
    if (node.op == Op::Require) add(node.location, fmt::format("a check ({}) remains", fault_names[node.immediate]));
  });
}

std::string Remarks::text() const {
  std::string text;
  for (const auto& [in_body, file, line, remark] : lines_)
    text += fmt::format("{}:{}: remark: {}\n", file, line, remark);
  return text;
}

void Remarks::say(std::string_view predicate) { add(nullptr, fmt::format("'{}' {}", name_, predicate)); }

std::string remarks_on(const Lowered& lowered, const Target& target, const Schedule& schedule, std::string_view name) {
  Remarks remarks(lowered.body, name);
  if (!schedule.has(Step::Prove)) {
    remarks.say(schedule.has(Step::Edge) ? "runs with every check at its edges"
                                         : "runs with every check where its bounds could not be proved");
  } else if (target.kind == DeviceKind::Gpu) {
    add_gpu_remarks(remarks, lowered.body, schedule);
  } else {
    add_cpu_remarks(remarks, lowered, schedule);
  }
  if (const auto pieces = transforms::count_pieces(lowered.body))
    remarks.say(fmt::format("is so long that it is compiled in {} pieces, which are optimised apart", pieces));
  return remarks.text();
}

}  // namespace kc::schedule
