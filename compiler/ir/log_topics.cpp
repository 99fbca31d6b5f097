#include "compiler/ir/log_topics.hpp"

#include <algorithm>
#include <cstdlib>

namespace kc::ir {

LogTopics::LogTopics(std::string_view text) {
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(", ;:|+"));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (const auto* found = std::ranges::find(topic_names, word); found != topic_names.end()) {
      topics_.set(found - topic_names.begin());
    } else if (unknown_.empty() && word != "0") {
      unknown_ = word;
    }
  }
}

LogTopics LogTopics::from_environment() {
  const char* text = std::getenv("KERNELC_LOG");
  return LogTopics(text ? text : "");
}

}  // namespace kc::ir
