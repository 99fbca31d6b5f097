#include "runtime/system/log.hpp"

#include <fmt/format.h>

#include "runtime/system/trace.hpp"

namespace kc::runtime {

void say(std::string_view line) noexcept {
  std::fprintf(stderr, "kernelc: %.*s\n", static_cast<int>(line.size()), line.data());
}

const ir::LogTopics& log_topics() {
  static const auto* const topics = [] {
    const auto* read = new ir::LogTopics(ir::LogTopics::from_environment());
    if (!read->unknown().empty())
      say(fmt::format("KERNELC_LOG has no topic '{}'; it has {}", read->unknown(), fmt::join(ir::topic_names, ", ")));
    return read;
  }();
  return *topics;
}

bool observes_launches() {
  const bool traced = trace::is_on();
  return log_topics().has(ir::Topic::Launch) || traced;
}

bool observes_copies() { return log_topics().has(ir::Topic::Copy) || trace::is_on(); }

std::string describe_kernel(std::string_view name, const ir::Module& module) {
  const ir::Location& place = module.location;
  return place ? fmt::format("'{}' ({}:{})", name, place->file, place->line)
               : fmt::format("'{}' (kernelc's library)", name);
}

std::string describe_argument(const ir::Argument& argument) {
  return argument.name.empty() ? "the result" : fmt::format("'{}'", argument.name);
}

}  // namespace kc::runtime
