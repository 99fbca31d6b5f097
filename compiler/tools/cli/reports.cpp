#include "compiler/tools/cli/reports.hpp"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

namespace kc::cli {
namespace {

using frontend::Annotation;
using frontend::Message;
using frontend::SourceSpan;
using llvm::json::Array;
using llvm::json::Object;

const char* level_of(const Message& message) { return message.level == Message::Level::Warning ? "warning" : "error"; }

Object placed(const SourceSpan& span, const std::string& text, const char* key) {
  Object object{{key, as_utf8(text)}};
  if (span.file.empty()) return object;
  object["file"] = as_utf8(span.file);
  for (const auto& [name, at] : {std::pair("begin", span.begin), {"end", span.end}})
    object[name] = Object{{"line", at.line + 1}, {"column", at.column + 1}, {"offset", at.offset}};
  return object;
}

Object region_of(const SourceSpan& span) {
  return Object{{"startLine", span.begin.line + 1},
                {"startColumn", span.begin.column + 1},
                {"endLine", span.end.line + 1},
                {"endColumn", span.end.column + 1}};
}

Object artifact_of(const SourceSpan& span) { return Object{{"uri", uri_of(span.file)}}; }
Object text_of(std::string_view text) { return Object{{"text", as_utf8(text)}}; }

Object location_of(const SourceSpan& span) {
  if (span.file.empty()) return {};
  return Object{{"physicalLocation", Object{{"artifactLocation", artifact_of(span)}, {"region", region_of(span)}}}};
}

Object sarif_result(const Message& message) {
  Array related, replacements;
  for (const Annotation& note : message.notes) {
    Object location = location_of(note.span);
    location["id"] = related.size();
    location["message"] = text_of(note.text);
    related.push_back(std::move(location));
  }
  Object result{{"ruleId", message.id.empty() ? "clang" : message.id},
                {"level", level_of(message)},
                {"message", text_of(message.text)},
                {"locations", message.span.file.empty() ? Array() : Array{location_of(message.span)}},
                {"relatedLocations", std::move(related)}};
  for (const Annotation& fix : message.fixes)
    replacements.push_back(Object{{"deletedRegion", region_of(fix.span)}, {"insertedContent", text_of(fix.text)}});
  if (replacements.empty()) return result;
  Object change{{"artifactLocation", artifact_of(message.fixes[0].span)}, {"replacements", std::move(replacements)}};
  result["fixes"] = Array{Object{{"artifactChanges", Array{std::move(change)}}}};
  return result;
}

}  // namespace

std::string as_utf8(std::string_view text) {
  return llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text);
}

std::string uri_of(std::string_view path) {
  std::string uri = "file://";
  for (const char c : path)
    uri += llvm::isAlnum(c) || std::strchr("/-._~", c) ? std::string(1, c)
                                                       : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return uri;
}

llvm::json::Value json_report(const std::vector<Message>& messages) {
  Array list;
  for (const Message& message : messages) {
    Array notes, fixes;
    for (const Annotation& note : message.notes) notes.push_back(placed(note.span, note.text, "message"));
    for (const Annotation& fix : message.fixes) fixes.push_back(placed(fix.span, fix.text, "replacement"));
    Object entry = placed(message.span, message.text, "message");
    entry["level"] = level_of(message);
    entry["id"] = message.id.empty() ? llvm::json::Value(nullptr) : as_utf8(message.id);
    entry["notes"] = std::move(notes);
    entry["fixes"] = std::move(fixes);
    list.push_back(std::move(entry));
  }
  return list;
}

llvm::json::Value sarif_report(const std::vector<Message>& messages) {
  Array results, rules;
  for (const Message& message : messages) {
    results.push_back(sarif_result(message));
    const llvm::json::Value rule = Object{{"id", message.id.empty() ? "clang" : message.id}};
    if (!llvm::is_contained(rules, rule)) rules.push_back(rule);
  }
  Object run{
      {"tool",
       Object{{"driver", Object{{"name", "kernelc"}, {"version", KERNELC_VERSION_TEXT}, {"rules", std::move(rules)}}}}},
      {"columnKind", "utf16CodeUnits"},
      {"results", std::move(results)}};
  return Object{
      {"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
      {"version", "2.1.0"},
      {"runs", Array{std::move(run)}}};
}

}  // namespace kc::cli
