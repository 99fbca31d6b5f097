// The tokens of the IR's text form.
#pragma once
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "compiler/ir/text.hpp"

namespace kc::ir {

/// Skips spaces, but not the ends of lines, before each token. `;` starts a comment.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  [[noreturn]] void fail(std::string_view what) const { throw ParseError(fmt::format("line {}: {}", line_, what)); }

  /// The next character, or 0 at the end.
  char peek() {
    take_while([](char c) { return c == ' ' || c == '\t' || c == '\r'; });
    if (rest_.starts_with(';')) take_while([](char c) { return c != '\n'; });
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool at_end() { return peek() == '\0' && rest_.empty(); }

  bool accept(char c) {
    if (peek() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char c) {
    if (!accept(c)) fail(fmt::format("expected '{}'", c));
  }

  void skip_lines() {
    while (accept('\n')) ++line_;
  }

  std::string_view word() {
    peek();
    return take_while([](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_'; });
  }

  bool next_is(std::string_view keyword) const { return Scanner(*this).word() == keyword; }

  bool accept(std::string_view keyword) { return next_is(keyword) && !word().empty(); }

  /// The place in `names` of the next word.
  template <class Names, class Text = std::identity>
  std::size_t one_of(const Names& names, std::string_view what, Text text = {}) {
    const std::string_view name = word();
    const auto found = std::ranges::find(names, name, text);
    if (found == names.end()) fail(fmt::format("'{}' is not {}", name, what));
    return found - names.begin();
  }

  template <class Number, class... Base>
  Number number(Base... base) {
    peek();
    Number value{};
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value, base...);
    if (error != std::errc()) fail("expected a number");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  /// The text up to `stop`, as a scanner of its own.
  Scanner until(char stop) {
    Scanner part = *this;
    part.rest_ = take_while([&](char c) { return c != stop && c != '\n'; });
    return part;
  }

  std::string string() {
    expect('"');
    std::string text;
    while (true) {
      text += take_while([](char c) { return c != '"' && c != '\\' && c != '\n'; });
      if (!rest_.starts_with('\\')) break;
      const std::string_view digits = rest_.substr(1, 2);
      unsigned char byte = 0;
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
        fail("expected two hex digits after '\\'");
      text += static_cast<char>(byte);
      rest_.remove_prefix(3);
    }
    expect('"');
    return text;
  }

 private:
  template <class Predicate>
  std::string_view take_while(Predicate holds) {
    const std::string_view taken(rest_.begin(), std::ranges::find_if_not(rest_, holds));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  int line_ = 1;
};

}  // namespace kc::ir
