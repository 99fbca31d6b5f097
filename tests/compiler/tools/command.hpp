// Runs kernelc, and what it builds, as a user would.
#pragma once
#include <sys/wait.h>

#include <vector>

#include "tests/catch.hpp"
#include "tests/support/scratch.hpp"

namespace kc::test {

struct Ran {
  int status;
  std::string out, err;
};

/// A scratch folder to work in, with a cache of its own.
class Workspace : public ScratchFolder {
 public:
  Ran run(const std::vector<std::string>& words) const {
    std::string command = "cd " + quoted(path) + " && env -u KERNELC_DEVICE KERNELC_CACHE_DIR=cache";
    for (const std::string& word : words) command += " " + quoted(word);
    const int status = std::system((command + " >.out 2>.err").c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(path / ".out"), read_file(path / ".err")};
  }

  Ran kernelc(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), KERNELC);
    return run(arguments);
  }

  /// Writes a source file that includes kernelc's header.
  void source(const std::string& name, const std::string& text) const {
    write_file(path / name, "#include <kernelc/kernelc.hpp>\n" + text);
  }

 private:
  static std::string quoted(const std::string& word) {
    std::string text = "'";
    for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return text + "'";
  }
};

/// The output of a command that must succeed and say nothing else.
inline std::string output_of(const Ran& ran) {
  CHECK(ran.err == "");  // NOLINT(readability-container-size-empty): shows the text.
  REQUIRE(ran.status == 0);
  return ran.out;
}

}  // namespace kc::test
