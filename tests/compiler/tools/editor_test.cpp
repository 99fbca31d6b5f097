// The language server, by scripted conversations and through Neovim, and what plain clangd shows.
#include <nlohmann/json.hpp>

#include "tests/compiler/tools/command.hpp"

namespace kc::test {
namespace {

using nlohmann::json;

const std::string root = SOURCE_ROOT;

const std::string mistaken = R"(#include <kernelc/kernelc.hpp>
#include "scale.hpp"
void layer(kc::Array<const float, 2> w, kc::Array<const float> x, kc::Array<float> out) {
  kc::parallel_for(out.size(), [=](int i) {
    auto wi = w[i];
    for (int k = 0; k < x.size(); ++k) /* é😀 */ out[i] += x[k] * wi;
    out[i] = scale(out[i]);
  });
}
)";

std::string mended() { return std::string(mistaken).insert(mistaken.find("wi;") + 2, "[k]"); }

const std::string defined = "inline float scale(float v) { return SCALE * v; }\n";

/// A project in a folder whose name needs escaping. Its flags define SCALE.
class Editor : public Workspace {
 public:
  explicit Editor(bool initialises = true) {
    std::filesystem::create_directories(path / "my app/build");
    write_file(path / "my app/scale.hpp", defined);
    write_file(path / "my app/app.cpp", mended());
    const json command = {"g++",        "-std=c++20", "-DSCALE=2", "-I" + root + "/dsl/include",
                          "-MD",        "-MF",        "app.d",     "-c",
                          "../app.cpp", "-o",         "app.o"};
    write_file(
        path / "my app/build/compile_commands.json",
        json::array({{{"directory", path / "my app/build"}, {"file", "../app.cpp"}, {"arguments", command}}}).dump());
    if (initialises) ask("initialize", json::object());
  }

  std::string uri(const std::string& name = "app.cpp") const { return "file://" + path.string() + "/my%20app/" + name; }

  void raw(const std::string& text) { script_ += "Content-Length: " + std::to_string(text.size()) + "\r\n\r\n" + text; }
  void tell(const std::string& method, const json& parameters) {
    raw(json{{"method", method}, {"params", parameters}}.dump());
  }

  int ask(const std::string& method, const json& parameters) {
    raw(json{{"id", ++asked_}, {"method", method}, {"params", parameters}}.dump());
    return asked_;
  }

  void open(const std::string& text, const std::string& name = "app.cpp") {
    tell("textDocument/didOpen", {{"textDocument", {{"uri", uri(name)}, {"text", text}}}});
  }

  void change(const std::string& text, const std::string& name = "app.cpp") {
    tell("textDocument/didChange",
         {{"textDocument", {{"uri", uri(name)}}}, {"contentChanges", json::array({{{"text", text}}})}});
  }

  /// Also makes the server check the file at once.
  int hover(int line = 0, int column = 0) {
    return ask("textDocument/hover",
               {{"textDocument", {{"uri", uri()}}}, {"position", {{"line", line}, {"character", column}}}});
  }

  void converse() {
    ask("shutdown", nullptr);
    tell("exit", nullptr);
    write_file(path / "script", script_);
    const std::string out = output_of(run({"sh", "-c", "\"$0\" lsp <script", KERNELC}));
    for (std::size_t at = 0; at < out.size();) {
      const std::size_t length = std::stoul(out.substr(at + 16, 12)), start = out.find("\r\n\r\n", at) + 4;
      const json message = json::parse(out.substr(start, length));
      if (!message.contains("method")) answers.emplace(message["id"].is_null() ? 0 : message["id"].get<int>(), message);
      if (message.contains("method") && message["params"]["uri"] == uri())
        published.push_back(message["params"]["diagnostics"]);
      at = start + length;
    }
  }

  std::map<int, json> answers;
  std::vector<json> published;  ///< For app.cpp.

 private:
  std::string script_;
  int asked_ = 0;
};

TEST_CASE("the server refuses a request before it is initialised") {
  Editor editor(false);
  const int early = editor.hover();
  editor.ask("initialize", json::object());
  editor.converse();
  CHECK(editor.answers.at(early)["error"]["code"] == -32002);
}

TEST_CASE("the server reports an unsaved mistake in UTF-16 columns, offers its fix, and clears it") {
  Editor editor;
  editor.open(mistaken);
  const json line = {{"line", 5}, {"character", 0}};
  const int actions = editor.ask("textDocument/codeAction", {{"textDocument", {{"uri", editor.uri()}}},
                                                             {"range", {{"start", line}, {"end", line}}}});
  editor.change(mended());
  const int row = editor.hover(4, 15), launch = editor.hover(3, 8), nothing = editor.hover(2, 0);
  const int cuda =
      editor.ask("workspace/executeCommand", {{"command", "kernelc.showCuda"}, {"arguments", {editor.uri(), 3}}});
  editor.converse();

  REQUIRE(editor.published.size() == 2);
  REQUIRE(editor.published[0].size() == 1);
  CHECK(editor.published[0][0]["code"] == "kc-partial-lookup");
  CHECK(editor.published[0][0]["range"]["start"] == json{{"line", 5}, {"character", 66}});
  CHECK(editor.published[1].empty());
  const json edit = editor.answers[actions]["result"][0]["edit"]["changes"][editor.uri()][0];
  CHECK(edit["newText"] == "[k]");
  CHECK(edit["range"]["start"]["character"] == 68);
  CHECK_THAT(editor.answers[row]["result"].dump(), contains("view of rank 1"));
  CHECK_THAT(editor.answers[launch]["result"].dump(), contains("reads out, w, x\\nwrites out"));
  CHECK(editor.answers[nothing]["result"].is_null());
  CHECK_THAT(editor.answers[cuda]["result"].dump(), contains("__global__"));
  CHECK(!std::filesystem::exists(editor.path / "my app/build/app.d"));
}

TEST_CASE("an edit to a header is seen by the file that includes it") {
  Editor editor;
  editor.open(mended());
  editor.hover();
  editor.open("float scale(float v);\n", "scale.hpp");
  editor.hover();
  editor.tell("textDocument/didClose", {{"textDocument", {{"uri", editor.uri("scale.hpp")}}}});
  editor.hover();
  editor.converse();
  REQUIRE(editor.published.size() == 3);
  CHECK(editor.published[0].empty());
  CHECK(editor.published[1][0]["code"] == "kc-host-call");
  CHECK(editor.published[1][0]["relatedInformation"][0]["location"]["uri"] == editor.uri("scale.hpp"));
  CHECK(editor.published[2].empty());
}

TEST_CASE("half-typed code and malformed messages leave the server working") {
  Editor editor;
  editor.open("");
  for (std::size_t length = mistaken.find("kc::parallel"); length < mistaken.find("é"); length += 19) {
    editor.change(mistaken.substr(0, length));
    editor.hover();
  }
  for (const std::string& text : {std::string("{"), std::string("[]"), std::string(100000, '['), std::string("\xff")})
    editor.raw(text);
  editor.tell("textDocument/didOpen", {{"textDocument", 3}});
  const int unknown = editor.ask("textDocument/rename", json::object()),
            wrong = editor.ask("textDocument/hover", {{"position", "x"}});
  editor.change(mistaken);
  editor.hover();
  editor.converse();
  CHECK(editor.answers[0]["error"]["code"] == -32700);
  CHECK(editor.answers[unknown]["error"]["code"] == -32601);
  CHECK(editor.answers[wrong]["error"]["code"] == -32602);
  for (const json& diagnostics : editor.published) CHECK_THAT(diagnostics.dump(), !contains("did not finish"));
  CHECK(editor.published.back()[0]["code"] == "kc-partial-lookup");
}

TEST_CASE("check reports a project as JSON or SARIF, and fixes it") {
  const Editor project;
  write_file(project.path / "my app/app.cpp", mistaken);
  const Ran as_json = project.kernelc({"check", "-p", "my app/build", "--format=json"});
  CHECK(as_json.status == 1);
  const json messages = json::parse(as_json.out);
  REQUIRE(messages.size() == 1);
  CHECK(messages[0]["id"] == "kc-partial-lookup");
  CHECK(messages[0]["begin"] == json{{"line", 6}, {"column", 67}, {"offset", mistaken.find("wi;")}});

  const json sarif = json::parse(project.kernelc({"check", "-DSCALE=1", "my app/app.cpp", "--format", "sarif"}).out);
  const json result = sarif["runs"][0]["results"][0];
  CHECK(result["ruleId"] == "kc-partial-lookup");
  CHECK(sarif["runs"][0]["tool"]["driver"]["rules"] == json::array({{{"id", "kc-partial-lookup"}}}));
  CHECK(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == project.uri());

  CHECK(project.kernelc({"check", "-p", "my app/build", "--fix"}).status == 0);
  CHECK(read_file(project.path / "my app/app.cpp") == mended());
  CHECK_THAT(project.kernelc({"check", "-p", "."}).err, contains("compile_commands.json"));
}

TEST_CASE("Neovim shows the mistake as it is typed, and applies the fix", "[clients]") {
  const Editor editor;
  const Ran ran = editor.run({"env", "XDG_CACHE_HOME=cache", "XDG_STATE_HOME=cache", std::string("KERNELC=") + KERNELC,
                              "nvim", "--headless", "--clean", "-n", "-i", "NONE", "my app/app.cpp", "-S",
                              root + "/tests/compiler/tools/neovim.lua"});
  CHECK(ran.status == 0);
  CHECK(ran.out == "kc-partial-lookup at 'wi'\n");
  CHECK(read_file(editor.path / "my app/app.cpp") == mended());
}

TEST_CASE("plain clangd is silent on correct code, and shows a misused lookup", "[clients]") {
  const Editor editor;
  const auto clangd = [&] {
    return editor.run(
        {"clangd-19", "--check=my app/app.cpp", "--check-locations=false", "--log=error", "--enable-config=false"});
  };
  output_of(clangd());
  write_file(editor.path / "my app/app.cpp", mistaken);
  CHECK_THAT(clangd().err, contains("[kc-partial-lookup]"));
}

}  // namespace
}  // namespace kc::test
