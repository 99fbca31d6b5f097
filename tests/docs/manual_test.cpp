// The C++ in the README and docs/. A `cpp` block with an #include is a file, and any other the body of a function,
// whose parameters a line `<!-- given ... -->` before it may name. A program with an `output` block after it is run.
// After `<!-- from FILE -->`, a block quotes lines of a source that the build compiles.
#include <regex>
#include <set>

#include "tests/compiler/tools/command.hpp"

using namespace kc::test;
namespace fs = std::filesystem;

namespace {

std::vector<fs::path> pages() {
  std::vector<fs::path> found{SOURCE_ROOT "/README.md"};
  for (const fs::path& file : fs::directory_iterator(SOURCE_ROOT "/docs"))
    if (file.extension() == ".md") found.push_back(file);
  std::ranges::sort(found);
  return found;
}

struct Example {
  fs::path page;
  int line;
  std::string given, origin, includes = {}, code = {}, output = {};
};

std::string note(const std::string& line, const std::string& kind) {
  std::smatch match;
  return std::regex_match(line, match, std::regex("<!-- " + kind + " (.*) -->")) ? match.str(1) : "";
}

std::vector<Example> examples() {
  std::vector<Example> found;
  for (const fs::path& page : pages()) {
    if (page.filename() == "errors.md") continue;  // tests/compiler/frontend compiles its examples, half of them wrong.
    std::ifstream in(page);
    std::string fence, previous;
    int number = 1;
    for (std::string line; std::getline(in, line); previous = line, ++number) {
      if (line.starts_with("```")) {
        fence = fence.empty() ? line : "";
        if (fence == "```cpp") found.push_back({page, number + 1, note(previous, "given"), note(previous, "from")});
      } else if (fence == "```cpp") {
        if (line.starts_with("#include")) found.back().includes += line + "\n";
        found.back().code += line.starts_with("#include") ? "\n" : line + "\n";
      } else if (fence == "```output") {
        found.back().output += line + "\n";
      }
    }
  }
  return found;
}

/// Many examples in one file, each in a namespace.
struct Batch {
  void add(const Example& example, const std::string& file, int line) {
    const std::string name = "example" + std::to_string(count++);
    const bool is_body = example.includes.empty();
    // Outside the global namespace, main may not leave out its return.
    const std::string text = std::regex_replace(example.code, std::regex("int main\\("), "auto start(");
    includes += example.includes;
    code += "namespace " + name + " {\n" + (is_body ? "void body(" + example.given + ") {\n" : "") + "#line " +
            std::to_string(line) + " \"" + file + "\"\n" + text + (is_body ? "}}\n" : "}\n");
    calls += name + "::start();\n";
  }

  int count = 0;
  std::string includes, code, calls;
};

/// Whether the example needs a library that is optional, and not here.
bool lacks_library(const Example& example, const Workspace& work) {
  for (const std::string header : {"mpi.h", "cublas_v2.h"}) {
    if (example.includes.find(header) == std::string::npos) continue;
    write_file(work.path / "probe.cpp", "#if !__has_include(<" + header + ">)\n#error\n#endif\n");
    if (work.kernelc({"check", "probe.cpp"}).status == 0) continue;
    skip(example.page.string() + " needs " + header);
    return true;
  }
  return false;
}

std::set<std::string> anchors_of(const fs::path& page) {
  std::set<std::string> anchors;
  std::ifstream in(page);
  for (std::string line; std::getline(in, line);) {
    if (!line.starts_with('#')) continue;
    std::string anchor;
    for (const unsigned char c : line.substr(line.find(' ') + 1))
      if (std::isalnum(c) || c == ' ' || c == '-' || c == '_')
        anchor += static_cast<char>(c == ' ' ? '-' : std::tolower(c));
    anchors.insert(anchor);
  }
  return anchors;
}

}  // namespace

TEST_CASE("the manual's programs print what it says") {
  const Workspace work;
  Batch batch;
  std::string expected;
  for (const Example& example : examples()) {
    if (!example.output.empty()) batch.add(example, "app.cpp", 1);
    expected += example.output;
  }
  REQUIRE(batch.count > 0);
  write_file(work.path / "all.cpp", batch.includes + batch.code + "int main() {\n" + batch.calls + "}\n");
  CHECK(output_of(work.kernelc({"run", "-O0", "all.cpp"})) == expected);
}

TEST_CASE("the manual's other examples compile") {
  const Workspace work;
  Batch batch;
  for (const Example& example : examples()) {
    if (!example.origin.empty()) {
      std::istringstream lines(example.code);
      const std::string source = read_file(SOURCE_ROOT "/" + example.origin);
      for (std::string line; std::getline(lines, line);) CHECK_THAT(source, contains(line));
    } else if (example.output.empty() && !lacks_library(example, work)) {
      batch.add(example, example.page, example.line);
    }
  }
  REQUIRE(batch.count > 0);
  work.source("all.cpp", batch.includes + batch.code);
  output_of(work.kernelc({"check", "-DOMPI_SKIP_MPICXX", "all.cpp"}));
}

TEST_CASE("the manual's links lead somewhere") {
  const std::regex link(R"(\]\(([\w./-]*)(?:#([^)]+))?\))");
  for (const fs::path& page : pages()) {
    const std::string text = read_file(page);
    for (std::sregex_iterator match(text.begin(), text.end(), link), end; match != end; ++match) {
      const fs::path target = match->length(1) > 0 ? page.parent_path() / match->str(1) : page;
      INFO(page << ": " << match->str());
      CHECK((match->length(2) > 0 ? anchors_of(target).contains(match->str(2)) : fs::exists(target)));
    }
  }
}
