#include <fmt/core.h>

#include "compiler/frontend/diagnose/diagnostic_table.hpp"
#include "compiler/tools/cli/commands.hpp"

namespace kc::cli {
namespace {

void print_entry(const frontend::DiagnosticInfo& entry) {
  fmt::print("## {}\n\n{}\n\nWrong:\n\n```cpp\n{}\n```\n\nRight:\n\n```cpp\n{}\n```\n", entry.id, entry.explanation,
             entry.wrong, entry.right);
}

}  // namespace

int explain(const Arguments& arguments) {
  if (arguments.size() > 1) throw Misuse("explain takes one id");
  if (arguments.empty()) {
    fmt::print(
        "# Errors\n\nThis page is what `kernelc explain` prints; `kernelc explain ID` prints one entry. Each example "
        "is the body of\n\n```cpp\n{}\n```\n",
        frontend::example_frame);
    for (const frontend::DiagnosticInfo& entry : frontend::diagnostic_table) {
      fmt::print("\n");
      print_entry(entry);
    }
    return 0;
  }
  std::string ids;
  for (const frontend::DiagnosticInfo& entry : frontend::diagnostic_table) {
    if (entry.id == arguments[0] || entry.id == "kc-" + arguments[0]) {
      print_entry(entry);
      return 0;
    }
    ids += fmt::format("\n  {}", entry.id);
  }
  throw Failure(fmt::format("there is no error '{}'. The ids are:{}", arguments[0], ids));
}

}  // namespace kc::cli
