#include "runtime/npy/header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace kc::runtime::npy {
namespace {

using detail::NumberType;

/// The few Python literals that a header holds.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(fmt::format("'{}'", token));
  }

  void expect_end() {
    skip_space();
    if (!rest_.empty()) refuse("its end");
  }

  /// Calls `item` for each of the items before `close`.
  void sequence(std::string_view close, const auto& item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (!quote || end == rest_.npos) refuse("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) refuse("True or False");
    return false;
  }

  Index extent() {
    skip_space();
    Index value = -1;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr;
    if (value < 0) refuse("an extent");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 wrote this.
    return value;
  }

  [[noreturn]] static void refuse(std::string_view expected) {
    throw Flaw(fmt::format("its header is damaged: {} was expected", expected));
  }

 private:
  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  std::string_view rest_;
};

/// From a code such as "<f4".
NumberType type_of(std::string_view code) {
  static constexpr std::array<std::string_view, 16> known{"b1", "i1", "i2", "i4", "i8",  "u1", "u2",  "u4",
                                                          "u8", "f2", "f4", "f8", "f16", "c8", "c16", "c32"};
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (std::ranges::count(known, code)) return {NumberType::Kind{code[0]}, std::stoi(std::string(code.substr(1)))};
  const auto is_any_of = [&](const char* letters) { return code.find_first_of(letters) == 0; };
  throw Flaw(fmt::format("it holds {}, not numbers", is_any_of("O")    ? "Python objects"
                                                     : is_any_of("SU") ? "strings"
                                                     : is_any_of("Mm") ? "dates or durations"
                                                                       : "an unknown dtype"));
}

}  // namespace

Header parse_header(std::string_view text) {
  std::optional<std::string_view> code;
  std::optional<bool> is_fortran;
  std::optional<std::vector<Index>> shape;
  Literals in(text);
  in.expect("{");
  in.sequence("}", [&] {
    const std::string_view key = in.string();
    in.expect(":");
    if (key == "descr") {
      if (in.accept("[")) throw Flaw("it holds records, not numbers: save each field by itself");
      code = in.string();
    } else if (key == "fortran_order") {
      is_fortran = in.boolean();
    } else if (key == "shape") {
      in.expect("(");
      shape.emplace();
      in.sequence(")", [&] { shape->push_back(in.extent()); });
    } else {
      Literals::refuse("'descr', 'fortran_order' or 'shape'");
    }
  });
  in.expect_end();
  if (!code || !is_fortran || !shape) Literals::refuse(!code ? "'descr'" : !shape ? "'shape'" : "'fortran_order'");
  return {type_of(*code), code->starts_with('>'), *is_fortran, *shape};
}

std::string make_header(NumberType type, std::span<const Index> shape) {
  // NumPy leaves room for the first extent to grow, and starts the data at a multiple of 64 bytes.
  constexpr std::size_t prefix_size = magic.size() + 4, growth_digits = 21, alignment = 64;
  std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': {}, }}", type.bytes == 1 ? '|' : '<',
                  static_cast<char>(type.kind), type.bytes, tuple_of(shape));
  if (!shape.empty()) text.append(growth_digits - fmt::formatted_size("{}", shape[0]), ' ');
  text.append(alignment - (prefix_size + text.size() + 1) % alignment, ' ') += '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size()) + static_cast<char>(text.size() >> 8) + text;
}

std::string name_of(NumberType type) {
  using enum NumberType::Kind;
  const auto sized = [&](const char* name) { return fmt::format("{}{}", name, 8 * type.bytes); };
  switch (type.kind) {
    case Bool: return "bool";
    case Signed: return sized("int");
    case Unsigned: return sized("uint");
    case Float: return sized("float");
    case Complex: return sized("complex");
    case Brain: return sized("bfloat");
  }
  return "";
}

std::string tuple_of(std::span<const Index> shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace kc::runtime::npy
