// Each file in cases/ says what it expects: `// error: ID TEXT`, `// warning: ID TEXT` or `// note: TEXT` at the end of
// a line, and `// fix: LINE` for what the line becomes. An error or a warning that is not expected fails too.
#include <map>
#include <regex>

#include "compiler/frontend/diagnose/diagnostic_table.hpp"
#include "tests/compiler/tools/command.hpp"

using namespace kc::test;

namespace {

const std::filesystem::path root = SOURCE_ROOT;

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

struct Report {
  std::multimap<int, std::string> problems, notes;  ///< By line; 0 if in another file.
  std::vector<std::string> fixed;                   ///< The source's lines after the fix-its.
};

Report check_file(const std::filesystem::path& file) {
  const Ran ran = Workspace().kernelc({"check", "-fdiagnostics-parseable-fixits", file});
  Report report{{}, {}, lines_of(read_file(file))};
  const std::regex diagnostic(R"((.+?):(\d+):\d+: (?:fatal )?((error|warning|note): .*))");
  const std::regex fix(R"re(fix-it:".*":\{(\d+):(\d+)-\d+:(\d+)\}:"(.*)")re");
  std::vector<std::string> lines = lines_of(ran.err);
  std::ranges::reverse(lines);  // Later fixes first, so that columns stay right.
  for (const std::string& line : lines) {
    if (std::smatch m; std::regex_match(line, m, fix)) {
      report.fixed[std::stoi(m[1]) - 1].replace(std::stoi(m[2]) - 1, std::stoi(m[3]) - std::stoi(m[2]), m[4]);
    } else if (std::regex_match(line, m, diagnostic)) {
      (m[4] == "note" ? report.notes : report.problems).emplace(m[1] == file.string() ? std::stoi(m[2]) : 0, m[3]);
    }
  }
  CHECK(ran.status == (ran.err.find("error: ") == std::string::npos ? 0 : 1));
  return report;
}

std::string example_source(const std::vector<std::string_view>& bodies) {
  std::string text = "#include <cassert>\n#include <kernelc/autodiff.hpp>\n";
  for (std::size_t i = 0; i < bodies.size(); ++i)
    text += "namespace n" + std::to_string(i) + " { " + std::string(kc::frontend::example_frame) + " {\n" +
            std::string(bodies[i]) + "\n} }\n";
  return text;
}

}  // namespace

TEST_CASE("each mistake gets its one diagnostic") {
  const std::string name = GENERATE("axes.cpp", "derivatives.cpp", "lookups.cpp", "host.cpp", "unsupported.cpp",
                                    "mixed.cpp", "totals.cpp", "warnings.cpp", "warps.cpp");
  const std::filesystem::path file = root / "tests/compiler/frontend/cases" / name;
  Report report = check_file(file);
  const std::vector<std::string> lines = lines_of(read_file(file));
  const std::regex problem(R"(// (error|warning): (\S+) ?(.*?)( +//.*)?$)"), note(R"(// note: (.*?)( +//.*)?$)"),
      fix(R"(// fix: (.*)$)");
  for (int number = 1; number <= std::ssize(lines); ++number) {
    const std::string& line = lines[number - 1];
    INFO(name << ":" << number << ": " << line);
    std::smatch m;
    if (std::regex_search(line, m, problem)) {
      auto found = report.problems.extract(number);
      const std::string message = found ? found.mapped() : "nothing";
      CHECK_THAT(message, contains(m[1].str() + ": ") && contains(m[2]) && contains(m[3]));
    }
    if (std::regex_search(line, m, note)) {
      std::string notes;
      for (auto [entry, end] = report.notes.equal_range(number); entry != end; ++entry) notes += entry->second + "\n";
      CHECK_THAT(notes, contains(m[1]));
    }
    const std::string& fixed = report.fixed[number - 1];
    if (std::regex_search(line, m, fix)) {
      CHECK_THAT(fixed.substr(0, fixed.find("//")), contains(m[1]));
    } else {
      CHECK(fixed == line);
    }
  }
  for (const auto& [number, message] : report.problems) FAIL_CHECK(name << ":" << number << ": unexpected " << message);
}

TEST_CASE("each wrong example gives its error, and each right one none") {
  const Workspace work;
  std::vector<std::string_view> wrong, right;
  std::string expected, got;
  for (const kc::frontend::DiagnosticInfo& entry : kc::frontend::diagnostic_table) {
    wrong.push_back(entry.wrong);
    right.push_back(entry.right);
    expected += "[" + std::string(entry.id) + "]\n";
  }
  work.source("right.cpp", example_source(right));
  CHECK(output_of(work.kernelc({"check", "right.cpp"})).empty());
  work.source("wrong.cpp", example_source(wrong));
  for (const auto& [line, message] : check_file(work.path / "wrong.cpp").problems)
    got += message.substr(message.rfind(' ') + 1) + "\n";
  CHECK(got == expected);
}

TEST_CASE("docs/errors.md is what explain prints") {
  const Workspace work;
  CHECK(output_of(work.kernelc({"explain"})) == read_file(root / "docs/errors.md"));
  CHECK_THAT(output_of(work.kernelc({"explain", "kc-comma-index"})),
             contains("comma operator") && !contains("kc-recursion"));
  CHECK_THAT(work.kernelc({"explain", "nonsense"}).err, contains("there is no error 'nonsense'"));
}
