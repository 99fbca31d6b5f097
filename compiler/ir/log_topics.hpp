// KERNELC_LOG, for the command line and both libraries.
#pragma once
#include <array>
#include <bitset>
#include <string>
#include <string_view>

namespace kc::ir {

enum class Topic : std::uint8_t { Jit, Launch, Copy, Remarks, Passes, Llvm };

inline constexpr std::array<std::string_view, 6> topic_names{"jit", "launch", "copy", "remarks", "passes", "llvm"};

class LogTopics {
 public:
  /// `text` holds topics' names, parted by commas or spaces.
  explicit LogTopics(std::string_view text);

  static LogTopics from_environment();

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
