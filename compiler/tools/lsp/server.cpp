// kernelc lsp: a language server that runs beside clangd, and says only what kernelc knows.
#include <fcntl.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/FormatVariadic.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "compiler/tools/cli/reports.hpp"
#include "compiler/tools/cli/system.hpp"
#include "compiler/tools/lsp/analysis.hpp"

namespace kc::lsp {
namespace {

using llvm::json::Array;
using llvm::json::Object;
using llvm::json::Value;

constexpr const char* show_cuda = "kernelc.showCuda";

/// A check starts when the user has stopped typing for this long.
constexpr int pause_milliseconds = 100;

constexpr std::size_t deepest_message = 512, longest_message = std::size_t{256} << 20;

struct ProtocolError {
  enum Code : int {
    Parse = -32700,
    Request = -32600,
    NotInitialised = -32002,
    Method = -32601,
    Parameters = -32602,
    Failed = -32803
  };
  Code code;
  std::string message;
};

/// The member at the end of `path`, or null.
const Value& member(const Value& value, std::initializer_list<llvm::StringRef> path) {
  static const Value null = nullptr;
  const Value* at = &value;
  for (const llvm::StringRef key : path) at = at && at->getAsObject() ? at->getAsObject()->get(key) : nullptr;
  return at ? *at : null;
}

template <class T>
T required(std::optional<T> value) {
  if (!value) throw ProtocolError{ProtocolError::Parameters, "a parameter is missing or has the wrong type"};
  return *value;
}

llvm::ArrayRef<Value> elements(const Value& value) {
  const Array* array = value.getAsArray();
  return array ? llvm::ArrayRef(array->data(), array->size()) : llvm::ArrayRef<Value>();
}

using Point = std::pair<std::int64_t, std::int64_t>;

Point point_of(const Value& position) {
  return {required(member(position, {"line"}).getAsInteger()),
          required(member(position, {"character"}).getAsInteger())};
}

std::pair<Point, Point> range_in(const Value& holder) {
  return {point_of(member(holder, {"range", "start"})), point_of(member(holder, {"range", "end"}))};
}

std::string path_of(const Value& uri) {
  llvm::StringRef rest = required(uri.getAsString());
  if (!rest.consume_front("file://") || !rest.starts_with("/"))
    throw ProtocolError{ProtocolError::Parameters, "kernelc reads only file: URIs"};
  std::string path;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    const bool is_escape =
        rest[i] == '%' && i + 2 < rest.size() && llvm::isHexDigit(rest[i + 1]) && llvm::isHexDigit(rest[i + 2]);
    path += is_escape ? static_cast<char>(llvm::hexFromNibbles(rest[i + 1], rest[i + 2])) : rest[i];
    i += is_escape ? 2 : 0;
  }
  return std::filesystem::path(path).lexically_normal();
}

/// LLVM's parser recurses, so it must not see what would overflow the stack.
bool is_too_deep(llvm::StringRef text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= deepest_message; ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == '\\')
      ++i;
    else if (!in_string && (text[i] == '[' || text[i] == '{'))
      ++depth;
    else if (!in_string && depth > 0 && (text[i] == ']' || text[i] == '}'))
      --depth;
  }
  return depth > deepest_message;
}

/// JSON-RPC messages on standard input and output, each after its Content-Length.
class Transport {
 public:
  /// Keeps standard output for itself: whatever else is written there goes to standard error.
  Transport() : output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::signal(SIGPIPE, SIG_IGN);
  }

  /// The text of the next message, or nothing at the end of the input. Skips lines that are not headers.
  std::optional<std::string> receive() {
    constexpr llvm::StringRef header = "content-length:";
    std::optional<std::size_t> length;
    while (true) {
      const std::size_t end = pending_.find('\n');
      if (end == std::string::npos) {
        if (!read_more()) return std::nullopt;
        continue;
      }
      const std::string line = llvm::StringRef(pending_).take_front(end).trim().lower();
      pending_.erase(0, end + 1);
      if (line.empty() && length) break;
      // The rest of a message that was longer than it said may stand before the header.
      const std::size_t at = line.rfind(header);
      std::size_t value = 0;
      if (at != std::string::npos && !llvm::StringRef(line).substr(at + header.size()).trim().getAsInteger(10, value) &&
          value <= longest_message)
        length = value;
    }
    while (pending_.size() < *length)
      if (!read_more()) return std::nullopt;
    std::string message = pending_.substr(0, *length);
    pending_.erase(0, *length);
    return message;
  }

  /// Whether more input comes within this time.
  bool has_input(int milliseconds) const {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    return pending_.find_first_not_of(" \r\n") != std::string::npos || poll(&input, 1, milliseconds) > 0;
  }

  void send(Object message) const {
    message["jsonrpc"] = "2.0";
    const std::string text = llvm::formatv("{0}", Value(std::move(message)));
    // If this fails the client has gone, and the input ends too.
    cli::write_all(output_, "Content-Length: " + std::to_string(text.size()) + "\r\n\r\n" + text);
  }

 private:
  bool read_more() {
    std::array<char, 1 << 16> piece;
    const ssize_t got = llvm::sys::RetryAfterSignal(-1, read, STDIN_FILENO, piece.data(), piece.size());
    if (got > 0) pending_.append(piece.data(), got);
    return got > 0;
  }

  int output_;
  std::string pending_;
};

class Server {
 public:
  int run() {
    while (true) {
      const auto stale = llvm::find_if(documents_, [](const auto& entry) { return entry.second.is_stale; });
      if (stale != documents_.end() && !transport_.has_input(pause_milliseconds)) {
        check(stale->first);
        continue;
      }
      const std::optional<std::string> text = transport_.receive();
      if (!text || !handle(*text)) return is_shut_down_ ? 0 : 1;
    }
  }

 private:
  struct Document {
    std::string uri;
    Analyser analyser;
    Value findings = nullptr;  ///< From Analyser::check.
    bool is_stale = true;
  };

  /// False if the server is to end.
  bool handle(const std::string& text) {
    const Value message =
        is_too_deep(text) ? nullptr : llvm::expectedToOptional(llvm::json::parse(text)).value_or(nullptr);
    const Value& id = member(message, {"id"});
    const std::optional<llvm::StringRef> method = member(message, {"method"}).getAsString();
    const bool is_request = id != nullptr;
    if (method == "exit") return false;
    if (!method && is_request) return true;  // The answer to a request of ours.
    const auto refuse = [&](int code, const std::string& why) {
      if (is_request || !method)
        transport_.send(Object{{"id", id}, {"error", Object{{"code", code}, {"message", cli::as_utf8(why)}}}});
    };
    try {
      if (!method)
        throw ProtocolError{message.getAsObject() ? ProtocolError::Request : ProtocolError::Parse,
                            "this is no JSON-RPC message"};
      const Value& parameters = member(message, {"params"});
      if (is_request) {
        transport_.send(Object{{"id", id}, {"result", answer(*method, parameters)}});
      } else {
        take_note(*method, parameters);
      }
    } catch (const ProtocolError& error) {
      refuse(error.code, error.message);
    } catch (const std::exception& error) {
      refuse(ProtocolError::Failed, error.what());
    }
    return true;
  }

  Value answer(llvm::StringRef method, const Value& parameters) {
    if (is_shut_down_) throw ProtocolError{ProtocolError::Request, "the server has been shut down"};
    if (method == "initialize") return initialise(parameters);
    if (!is_initialised_) throw ProtocolError{ProtocolError::NotInitialised, "the server has not been initialised"};
    if (method == "shutdown") {
      is_shut_down_ = true;
      return nullptr;
    }
    if (method == "textDocument/hover") return hover(parameters);
    if (method == "textDocument/codeAction") return code_actions(parameters);
    if (method == "workspace/executeCommand" && member(parameters, {"command"}) == show_cuda)
      return cuda(elements(member(parameters, {"arguments"})));
    throw ProtocolError{ProtocolError::Method, "kernelc has no such method"};
  }

  Value initialise(const Value& parameters) {
    is_initialised_ = true;
    shows_documents_ = member(parameters, {"capabilities", "window", "showDocument", "support"}) == true;
    constexpr int whole_texts = 1;
    Object capabilities{{"textDocumentSync", Object{{"openClose", true}, {"change", whole_texts}, {"save", true}}},
                        {"hoverProvider", true},
                        {"codeActionProvider", true},
                        {"executeCommandProvider", Object{{"commands", Array{show_cuda}}}}};
    return Object{{"capabilities", std::move(capabilities)}, {"serverInfo", Object{{"name", "kernelc"}}}};
  }

  void take_note(llvm::StringRef method, const Value& parameters) {
    if (method == "workspace/didChangeWatchedFiles")
      for (auto& [path, document] : documents_) document.is_stale = true;
    if (!method.consume_front("textDocument/")) return;
    const Value& uri = member(parameters, {"textDocument", "uri"});
    const std::string path = path_of(uri);
    if (method == "didOpen") {
      unsaved_[path] = required(member(parameters, {"textDocument", "text"}).getAsString());
      documents_.try_emplace(path, Document{uri.getAsString()->str(), Analyser(path)});
    } else if (method == "didChange" && documents_.contains(path)) {
      for (const Value& change : elements(member(parameters, {"contentChanges"})))
        if (member(change, {"range"}) == nullptr) unsaved_[path] = required(member(change, {"text"}).getAsString());
    } else if (method == "didClose" && documents_.contains(path)) {
      const Value findings = std::exchange(documents_.at(path).findings, nullptr);
      publish(findings);
      documents_.erase(path);
      unsaved_.erase(path);
    } else if (method != "didSave") {
      return;
    }
    for (auto& [other, document] : documents_)
      document.is_stale |= other == path || llvm::is_contained(elements(member(document.findings, {"files"})),
                                                               Value(cli::as_utf8(path)));
  }

  const Value& check(const std::string& path) {
    if (!documents_.contains(path)) throw ProtocolError{ProtocolError::Parameters, "that file is not open"};
    Document& document = documents_.at(path);
    if (!std::exchange(document.is_stale, false)) return document.findings;
    Value before = std::exchange(document.findings, nullptr);
    try {
      document.findings = document.analyser.check(unsaved_);
    } catch (const std::exception& error) {
      const Object start{{"line", 0}, {"character", 0}};
      Object problem{{"range", Object{{"start", Object(start)}, {"end", Object(start)}}},
                     {"severity", 2},
                     {"source", "kernelc"},
                     {"message", cli::as_utf8(error.what())}};
      document.findings = Object{{"diagnostics", Object{{cli::as_utf8(path), Array{std::move(problem)}}}}};
    }
    (*document.findings.getAsObject())["diagnostics"].getAsObject()->try_emplace(cli::as_utf8(path), Array{});
    publish(document.findings, before);
    return document.findings;
  }

  /// The diagnostics that the checks of all open files have found in `path`, without repeats.
  Array diagnostics_in(const std::string& path) const {
    Array all;
    for (const auto& [source, document] : documents_)
      for (const Value& diagnostic : elements(member(document.findings, {"diagnostics", path})))
        if (llvm::none_of(all, [&](const Value& known) {
              return range_in(known) == range_in(diagnostic) &&
                     member(known, {"message"}) == member(diagnostic, {"message"});
            }))
          all.push_back(diagnostic);
    return all;
  }

  /// Sends the diagnostics of each file that either set of findings mentions.
  void publish(const Value& findings, const Value& before = nullptr) const {
    std::set<std::string> paths;
    for (const Value* those : {&findings, &before})
      if (const Object* files = member(*those, {"diagnostics"}).getAsObject())
        for (const auto& file : *files) paths.insert(file.first.str());
    for (const std::string& path : paths) {
      const std::string uri = documents_.contains(path) ? documents_.at(path).uri : cli::uri_of(path);
      transport_.send(Object{{"method", "textDocument/publishDiagnostics"},
                             {"params", Object{{"uri", uri}, {"diagnostics", diagnostics_in(path)}}}});
    }
  }

  /// The innermost one.
  Value hover(const Value& parameters) {
    const Point at = point_of(member(parameters, {"position"}));
    const Value* best = nullptr;
    for (const Value& candidate :
         elements(member(check(path_of(member(parameters, {"textDocument", "uri"}))), {"hovers"}))) {
      const auto [begin, end] = range_in(candidate);
      if (begin <= at && at < end && (!best || (range_in(*best).first <= begin && end <= range_in(*best).second)))
        best = &candidate;
    }
    return best ? *best : nullptr;
  }

  Value code_actions(const Value& parameters) {
    const Value& uri = member(parameters, {"textDocument", "uri"});
    const std::string path = path_of(uri);
    const auto [begin, end] = range_in(parameters);
    const Value& findings = check(path);
    Array actions;
    for (const Value& diagnostic : diagnostics_in(path)) {
      const llvm::ArrayRef<Value> edits = elements(member(diagnostic, {"data"}));
      const auto [first, last] = range_in(diagnostic);
      if (edits.empty() || last.first < begin.first || end.first < first.first) continue;
      std::vector<llvm::StringRef> texts;
      for (const Value& edit : edits) texts.push_back(required(member(edit, {"newText"}).getAsString()));
      actions.push_back(
          Object{{"title", "Write " + llvm::join(texts, " ... ")},
                 {"kind", "quickfix"},
                 {"isPreferred", true},
                 {"diagnostics", Array{diagnostic}},
                 {"edit", Object{{"changes", Object{{uri.getAsString()->str(), member(diagnostic, {"data"})}}}}}});
    }
    if (llvm::is_contained(elements(member(findings, {"launches"})), Value(begin.first)))
      actions.push_back(
          Object{{"title", "Show this kernel's CUDA"}, {"command", show_cuda}, {"arguments", Array{uri, begin.first}}});
    return actions;
  }

  /// Takes a URI and a line, and gives the text. A client that can open files is also asked to show it.
  Value cuda(llvm::ArrayRef<Value> arguments) {
    if (arguments.size() != 2 || !documents_.contains(path_of(arguments[0])))
      throw ProtocolError{ProtocolError::Parameters, "the arguments are the URI of an open file, and a line"};
    std::string text =
        documents_.at(path_of(arguments[0])).analyser.cuda(unsaved_, required(arguments[1].getAsInteger()));
    if (shows_documents_) {
      const std::string name = "kernel" + std::to_string(++shown_) + ".cu", file = scratch_.file(name);
      std::ofstream(file) << text;
      transport_.send(Object{{"id", name},
                             {"method", "window/showDocument"},
                             {"params", Object{{"uri", cli::uri_of(file)}, {"takeFocus", true}}}});
    }
    return text;
  }

  Transport transport_;
  std::map<std::string, Document> documents_;  ///< By path.
  Unsaved unsaved_;
  cli::ScratchFolder scratch_;
  int shown_ = 0;
  bool shows_documents_ = false, is_initialised_ = false, is_shut_down_ = false;
};

}  // namespace
}  // namespace kc::lsp

int kc::cli::serve(const Arguments& arguments) {
  if (!arguments.empty() && arguments != Arguments{"--stdio"}) throw Misuse("lsp takes no arguments");
  return lsp::Server().run();
}
