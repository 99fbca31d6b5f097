// KERNELC_LOG, for the command line and both libraries.
#pragma once
#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

namespace kc::ir {

enum class Topic : std::uint8_t { Jit, Launch, Copy, Remarks, Passes, Llvm, Perf };

inline constexpr std::array<std::string_view, 7> topic_names{"jit",    "launch", "copy", "remarks",
                                                             "passes", "llvm",   "perf"};

class LogTopics {
 public:
  /// `text` holds topics' names, separated by commas or spaces.
  explicit LogTopics(std::string_view text) {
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

  static LogTopics from_environment() {
    const char* text = std::getenv("KERNELC_LOG");
    return LogTopics(text ? text : "");
  }

  bool has(Topic topic) const { return topics_[static_cast<std::size_t>(topic)]; }

  /// A word that names no topic, or else nothing.
  const std::string& unknown() const { return unknown_; }

 private:
  std::bitset<topic_names.size()> topics_;
  std::string unknown_;
};

/// Reads the environment each time, so it is not for the path of a launch.
inline bool logs(Topic topic) { return LogTopics::from_environment().has(topic); }

}  // namespace kc::ir
