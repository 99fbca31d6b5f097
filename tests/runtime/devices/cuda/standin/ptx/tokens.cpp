#include "tests/runtime/devices/cuda/standin/ptx/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "tests/runtime/devices/cuda/standin/ptx/program.hpp"

namespace kc::standin::ptx {
namespace {

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' || c == '%' || c == '.';
}

std::size_t length_of_token(std::string_view text) {
  if (text[0] == '"') return text.find('"', 1) + 1;
  std::size_t length = 0;
  while (length < text.size() && (is_in_word(text[length]) || text.substr(length).starts_with("::")))
    length += text[length] == ':' ? 2 : 1;
  return std::max<std::size_t>(length, 1);
}

}  // namespace

Tokens::Tokens(std::string_view text) {
  constexpr std::array<std::string_view, 5> whole_lines{".loc", ".file", ".version", ".target", ".address_size"};
  const auto skip_past = [&](std::string_view end) {
    text.remove_prefix(std::min(text.find(end), text.size() - end.size()) + end.size());
  };
  while (!text.empty()) {
    const std::string_view token = text.substr(0, length_of_token(text));
    if (text.starts_with("//") || std::ranges::count(whole_lines, token)) {
      skip_past("\n");
    } else if (text.starts_with("/*")) {
      skip_past("*/");
    } else {
      if (!std::isspace(static_cast<unsigned char>(token[0]))) all_.push_back(token);
      text.remove_prefix(token.size());
    }
  }
}

std::string_view Tokens::take() {
  if (at_end()) throw Error("the PTX ends too early");
  return all_[next_++];
}

bool Tokens::accept(std::string_view token) {
  const bool is_next = peek() == token;
  next_ += is_next;
  return is_next;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) throw Error(fmt::format("the PTX has '{}' where '{}' should stand", statement(), token));
}

void Tokens::skip_braces() {
  expect("{");
  for (int depth = 1; depth > 0;) {
    const std::string_view token = take();
    depth += (token == "{") - (token == "}");
  }
}

std::string_view Tokens::statement() const {
  const auto end = std::find(all_.begin() + static_cast<std::ptrdiff_t>(next_), all_.end(), ";");
  return end == all_.end() ? peek() : std::string_view(peek().begin(), end->begin());
}

}  // namespace kc::standin::ptx
