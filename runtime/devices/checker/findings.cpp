#include "runtime/devices/checker/findings.hpp"

#include <fmt/format.h>

namespace kc::runtime::checker {
namespace {

using namespace ir;

std::string_view verb_of(Access access) {
  constexpr std::array<std::string_view, 4> verbs{"", "reads it", "updates it atomically", "writes it"};
  return verbs[static_cast<std::size_t>(access.kind())];
}

std::string spell_operation(const Node& node, std::span<const Bits> operands) {
  std::array<std::string, 3> texts{"x", "y", "z"};
  const bool is_float = node.type == Type::F32;
  for (std::size_t i = 0; i < operands.size(); ++i)
    texts[i] = is_float ? fmt::to_string(as_f32(operands[i])) : fmt::to_string(as_f64(operands[i]));
  const auto& [x, y, z] = texts;
  switch (node.op) {
    case Op::Add:
    case Op::AtomicAdd: return fmt::format("{} + {}", x, y);
    case Op::Sub: return fmt::format("{} - {}", x, y);
    case Op::Mul: return fmt::format("{} * {}", x, y);
    case Op::Div: return fmt::format("{} / {}", x, y);
    case Op::Fma: return fmt::format("{} * {} + {}", x, y, z);
    default:
      return fmt::format("{}({})", node.op == Op::Math ? math_functions()[node.immediate].name : info(node.op).text,
                         fmt::join(std::span(texts).first(node.operands.size()), ", "));
  }
}

/// What the source calls the array whose index was checked on the way to `offset`.
std::string_view subject_of(const Node& offset, int depth = 4) {
  if (is_range_check(offset.op) && offset.location) return offset.location->subject;
  for (std::size_t i = 0; depth > 0 && offset.kind() == Kind::Pure && i < offset.operands.size(); ++i)
    if (const std::string_view subject = subject_of(*offset.operand(i), depth - 1); !subject.empty()) return subject;
  return {};
}

/// Arrays of one size can share a check, so a name counts only if no other object goes by it.
std::string_view name_in_source(const ProbedProgram& code, const Node& object) {
  std::map<std::string_view, std::set<const Node*>> bearers;
  for (const ProbedProgram::ProbeSite& site : code.sites)
    if (site.node && site.node->accesses_memory())
      bearers[subject_of(*site.node->operand(1))].insert(site.node->operand(0));
  for (const auto& [name, objects] : bearers)
    if (!name.empty() && objects == std::set{&object}) return name;
  return {};
}

}  // namespace

std::string describe_object(const WatchedLaunch& launch, const Node& access) {
  const Node& object = *access.operand(0);
  const bool is_variable = object.op == Op::Private && !object.name.empty() && object.name != "local";
  const std::string_view name = object.op == Op::Argument ? launch.code.module().arguments[object.immediate].name
                                : is_variable             ? object.name
                                                          : name_in_source(launch.code, object);
  if (!name.empty()) return fmt::format("'{}'", name);
  return object.op == Op::Shared ? "a shared array" : object.op == Op::Private ? "a local array" : "an array";
}

void report_race(const WatchedLaunch& launch, const std::string& place, Access earlier, Access later) {
  const bool is_one_group = earlier.thread() >> launch.group_shift == later.thread() >> launch.group_shift;
  const char* why = is_one_group                          ? ", with no sync() between them"
                    : !launch.code.module().group.empty() ? ", and no sync() orders different groups"
                                                          : "";
  throw CheckError(fmt::format(
      "{}: race on {} in kernel '{}': {} {} here, and {} {} at {}{}", launch.code.place_of(later.site()), place,
      launch.launch.name, launch.describe_thread(later.thread()), verb_of(later),
      launch.describe_thread(earlier.thread()), verb_of(earlier), launch.code.place_of(earlier.site()), why));
}

void report_uninitialised(const WatchedLaunch& launch, Origin origin, int site, Bits thread, const std::string& use) {
  std::string source = "it comes from a variable that was never set";
  if (const Node* node = launch.code.sites[origin.site()].node) {
    const std::string place = launch.code.place_of(origin.site());
    source = node->accesses_memory() ? fmt::format("it was read from {} at {}", describe_object(launch, *node), place)
                                     : fmt::format("{}, first used at {}", source, place);
    if (origin.thread() != thread) source += " by " + launch.describe_thread(origin.thread());
  }
  throw CheckError(fmt::format("{}: an uninitialised value {}, at {} of kernel '{}'; {}", launch.code.place_of(site),
                               use, launch.describe_thread(thread), launch.launch.name, source));
}

void report_nan(const WatchedLaunch& launch, Origin origin, std::span<const Bits> operands, int site,
                const std::string& place) {
  const Node* node = launch.code.sites[origin.site()].node;
  throw CheckError(
      fmt::format("{}: {} makes a NaN, at {} of kernel '{}'; it is stored in {} at {}",
                  launch.code.place_of(origin.site()), node ? spell_operation(*node, operands) : "an operation",
                  launch.describe_thread(origin.thread()), launch.launch.name, place, launch.code.place_of(site)));
}

}  // namespace kc::runtime::checker
