// The front end, as its callers see it.
#pragma once
#include <set>
#include <span>

#include "compiler/ir/module.hpp"

namespace kc::frontend {

/// All count from 0.
struct Position {
  unsigned line = 0;
  unsigned column = 0;  ///< In UTF-16 code units, as editors and SARIF count.
  unsigned offset = 0;  ///< In bytes, from the start of the file.
  auto operator<=>(const Position&) const = default;
};

struct SourceSpan {
  std::string file;  ///< Absolute, or empty for a message that is about no place.
  Position begin, end;
  auto operator<=>(const SourceSpan&) const = default;
};

/// A note, what a hover shows, or what a fix puts in place of the span.
struct Annotation {
  SourceSpan span;
  std::string text;
  auto operator<=>(const Annotation&) const = default;
};

struct Message {
  enum class Level : std::uint8_t { Warning, Error, Fatal };

  SourceSpan span;
  Level level = Level::Error;
  std::string id;  ///< Empty if the message is Clang's own.
  std::string text;
  std::vector<Annotation> notes{}, fixes{};
  auto operator<=>(const Message&) const = default;
};

struct Kernel : ir::Module {
  bool is_open = false;  ///< Its launches link callees into it. The module lacks those calls, and so cannot be run.
};

struct Outcome {
  bool succeeded = false;
  std::vector<Kernel> kernels;  ///< In the order of the source.

  // Only with Settings::collects.
  std::vector<Message> messages{};
  std::vector<Annotation> hovers{};  ///< On lookups and launches.
  std::set<std::string> files{};     ///< The user's files that were read.
};

/// The includes at the top of one file, precompiled.
struct Preamble;

struct Packing;

struct Settings {
  bool collects = false;                         ///< Diagnostics go into the Outcome, and not to stderr.
  std::map<std::string, std::string> unsaved{};  ///< Contents by absolute path, which hide the files on disk.

  std::shared_ptr<Preamble>* preamble = nullptr;  ///< Used unless it is stale.
  bool only_preamble = false;                     ///< Only rebuilds a stale preamble, and compiles nothing.

  Packing* packing = nullptr;  ///< Gets the functions for a module. Then no code may be generated.
};

/// Does what `clang -cc1` does with these arguments, and on the way checks, lowers and embeds the kernels.
Outcome run(std::span<const char* const> arguments, const Settings& settings = {});

/// The section in which an object file lists its calls of kernel code, a line for each: the caller's symbol, a tab and
/// the callee's. A kernel has no symbol. A function that a kernel can run also has a line with no callee.
inline constexpr std::string_view calls_section = "kernelc_calls";

}  // namespace kc::frontend
