#include "compiler/schedule/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kc::schedule {

std::string name_of(StepSet steps) {
  std::vector<std::string_view> words;
  if (!steps.has(Step::Prove)) words.emplace_back("checked");
  for (std::size_t i = 1; i < step_names.size(); ++i)
    if (steps.has(static_cast<Step>(i))) words.push_back(step_names[i]);
  return words.empty() ? std::string(step_names[0]) : fmt::to_string(fmt::join(words, "+"));
}

std::optional<StepSet> parse_steps(std::string_view name) {
  StepSet steps = StepSet::of({Step::Prove});
  for (std::size_t begin = 0, end = 0; begin <= name.size(); begin = end + 1) {
    end = std::min(name.find('+', begin), name.size());
    const std::string_view word = name.substr(begin, end - begin);
    const auto* const found = std::ranges::find(step_names, word);
    if (found == step_names.end() && word != "checked") return std::nullopt;
    if (found == step_names.end()) steps = steps.without(Step::Prove);
    if (found != step_names.end() && found != step_names.begin())
      steps.add(static_cast<Step>(found - step_names.begin()));
  }
  return steps;
}

std::string Schedule::key() const {
  return fmt::format("{} {} {} {} {} {:x} {:x} {} {:x}", name_of(steps), unrolled_extent, vector_axis.number(),
                     coarsening.axis, coarsening.count, privatised, streamed, has_huge_array, doubts);
}

}  // namespace kc::schedule
