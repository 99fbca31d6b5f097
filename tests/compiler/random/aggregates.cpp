#include "tests/compiler/random/aggregates.hpp"

#include <fmt/format.h>

#include <array>
#include <random>
#include <vector>

namespace kc::test {
namespace {

struct Member {
  enum class Kind { Number, Text, Pointer, Union, Struct };
  Kind kind;
  std::string name{};      ///< Empty for a base.
  std::string type{};      ///< Of each element.
  std::size_t count = 0;   ///< Of an array's elements. Otherwise 0.
  std::size_t width = 0;   ///< Of a bit-field.
  std::size_t nested = 0;  ///< Which struct.
};
using Kind = Member::Kind;

struct Struct {
  std::vector<Member> members;
  bool has_defaults = true;  ///< For every member, so that `S s;` can be read.
};

/// Where an initialiser stands, which decides what it may read.
enum class Scope { Kernel, Constant };

class AggregateGenerator {
 public:
  explicit AggregateGenerator(unsigned seed) : random_(seed), is_packed_(seed % 3 == 0) {}

  std::string statements() {
    std::string text;
    for (std::size_t count = 2 + below(2); count > 0; --count) text += declare_struct() + "\n    ";
    for (int count = 0; count < 4; ++count) text += "{ " + declare_object() + " w = w * 3 + v.digest(i); }\n    ";
    return text;
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  static std::string name_of(std::size_t number) { return fmt::format("S{}", number); }

  Member struct_member() {
    const std::size_t nested = below(structs_.size());
    return {.kind = Kind::Struct, .type = name_of(nested), .nested = nested};
  }

  Member any_member() {
    constexpr std::array numbers{"int", "std::uint8_t", "std::int64_t", "short", "float", "bool"};
    switch (below(structs_.empty() ? 7 : 10)) {
      case 0: return {.kind = Kind::Number, .type = below(2) ? "int" : "unsigned", .width = 2 + below(20)};
      case 1: return {.kind = Kind::Number, .type = numbers[below(4)], .count = below(4) ? 3U : 70U};
      case 2: return {.kind = Kind::Text, .type = below(4) ? "char" : "char16_t", .count = 4 + below(4)};
      case 3: return {.kind = Kind::Pointer, .type = "const char*"};
      case 4: return {.kind = Kind::Union, .type = "int"};
      case 5:
      case 6: return {.kind = Kind::Number, .type = numbers[below(numbers.size())]};
      default: {
        Member member = struct_member();
        member.count = member.nested == 0 && below(2) ? 2 : 0;
        return member;
      }
    }
  }

  std::string declare_struct() {
    Struct made;
    std::string head = (is_packed_ ? "struct [[gnu::packed]] " : "struct ") + name_of(structs_.size()), body,
                digest = "0";
    if (!structs_.empty() && below(3) == 0) {
      const Member& base = made.members.emplace_back(struct_member());
      head += " : " + base.type;
      digest = base.type + "::digest(k)";
      made.has_defaults = structs_[base.nested].has_defaults;
    }
    const bool all_defaults = below(2);
    std::string earlier;  // A number that a default member initialiser may read.
    for (std::size_t count = 2 + below(3); count > 0; --count) {
      Member member = any_member();
      member.name = fmt::format("m{}_{}", structs_.size(), made.members.size());
      const bool is_number = member.kind == Kind::Number && member.count == 0;
      std::string text = member.type + " " + member.name;
      if (member.count) text += fmt::format("[{}]", member.count);
      if (member.width) text += fmt::format(" : {}", member.width);
      if (!all_defaults && below(2)) {
        made.has_defaults = false;
      } else if (is_number && !earlier.empty() && below(2)) {
        text += fmt::format(" = {}({} + 1)", member.type, earlier);
      } else {
        text += " = " + value(member, Scope::Constant);
      }
      body += member.kind == Kind::Union ? fmt::format(" union {{ {}; char {}_bytes[6]; }};", text, member.name)
                                         : fmt::format(" {};{}", text, member.width && below(2) ? " int : 3;" : "");
      digest = fmt::format("({}) * 31 + {}", digest, read(member));
      if (is_number && member.type != "float") earlier = member.name;
      made.members.push_back(member);
    }
    structs_.push_back(made);
    return fmt::format("{} {{{} std::int64_t digest(int k) const {{ return {}; }} }};", head, body, digest);
  }

  static std::string read(const Member& member) {
    const std::string element = member.count ? fmt::format("{}[k % {}]", member.name, member.count) : member.name;
    if (member.kind == Kind::Struct) return element + ".digest(k / 2)";
    if (member.kind == Kind::Pointer) return fmt::format("({0} ? {0}[k % 3] : 7)", element);
    return "std::int64_t(" + element + ")";
  }

  std::string value(const Member& member, Scope scope) {
    if (member.kind == Kind::Text && below(4)) {
      const std::string text = fmt::format("{}\"{}\"", member.type == "char" ? "" : "u",
                                           std::string_view("kernels").substr(0, below(member.count)));
      return below(3) ? text : "{" + text + "}";
    }
    if (member.count == 0) return element(member, scope);
    std::vector<std::string> items(below(std::min<std::size_t>(member.count, 3) + 1));
    for (std::string& item : items) item = element(member, scope);
    if (items.size() == 1 && below(2)) items[0] = fmt::format("[{}] = {}", below(member.count), items[0]);
    return fmt::format("{{{}}}", fmt::join(items, ", "));
  }

  std::string element(const Member& member, Scope scope) {
    if (member.kind == Kind::Struct) return below(3) ? braces(member.nested, scope) : expression(member.nested, scope);
    if (member.kind == Kind::Pointer) return below(4) ? "\"words\" + 1" : "nullptr";
    if (scope == Scope::Constant) return fmt::format("{}({})", member.type, below(200));
    return fmt::format("{}({})", member.type, below(3) ? "$I % 999" : "count_up(b)");
  }

  /// The first few members, in order.
  std::string positional(std::size_t number, Scope scope, bool may_elide) {
    const std::vector<Member>& members = structs_[number].members;
    std::vector<std::string> items;
    for (std::size_t i = 0, given = 1 + below(members.size()); i < given; ++i) {
      const Member& member = members[i];
      if (may_elide && member.kind == Kind::Number && member.count == 3 && below(2)) {
        for (int k = 0; k < 3; ++k) items.push_back(element(member, scope));
      } else if (!may_elide && member.kind == Kind::Struct && member.count == 0) {
        items.push_back(expression(member.nested, scope));  // Braces alone could mean a copy of the outer struct.
      } else if (!may_elide && (member.count || member.kind == Kind::Union)) {
        break;
      } else {
        items.push_back(member.kind == Kind::Union ? "{" + value(member, scope) + "}" : value(member, scope));
      }
    }
    return fmt::to_string(fmt::join(items, ", "));
  }

  std::string braces(std::size_t number, Scope scope) {
    if (below(2)) return "{" + positional(number, scope, true) + "}";
    std::vector<std::string> items;
    for (const Member& member : structs_[number].members)
      if (!member.name.empty() && below(2)) items.push_back(fmt::format(".{} = {}", member.name, value(member, scope)));
    return fmt::format("{{{}}}", fmt::join(items, ", "));
  }

  /// A value of the struct's own type.
  std::string expression(std::size_t number, Scope scope) {
    const std::string type = name_of(number);
    switch (below(scope == Scope::Kernel ? 8 : 4)) {
      case 0: return type + "()";
      case 1: return type + "(" + positional(number, scope, false) + ")";
      case 2:
      case 3: return type + braces(number, scope);
      case 4: return "(" + type + ")" + braces(number, scope);
      case 5: return "[&]() -> " + type + " { return " + braces(number, scope) + "; }()";
      case 6: return "__extension__({ " + type + " inner" + braces(number, scope) + "; inner; })";
      default: {
        const std::string first = expression(number, scope);
        return "(i % 3 ? " + first + " : " + type + braces(number, scope) + ")";
      }
    }
  }

  /// Declares `v`.
  std::string declare_object() {
    const std::size_t number = below(2) ? structs_.size() - 1 : below(structs_.size());
    const std::string type = name_of(number);
    switch (below(8)) {
      case 0: return type + (structs_[number].has_defaults ? " v;" : " v{};");
      case 1: return fmt::format("{} v{};", type, braces(number, Scope::Kernel));
      case 2: return fmt::format("static constexpr {} v = {};", type, braces(number, Scope::Constant));
      case 3: return fmt::format("constexpr {} v{};", type, braces(number, Scope::Constant));
      case 4: return fmt::format("{} all[3]{{{}}}; auto v = all[i % 3];", type, braces(number, Scope::Kernel));
      case 5: return fmt::format("{0} v{{}}; new (&v) {0}{1};", type, braces(number, Scope::Kernel));
      case 6: return fmt::format("const {}& v = {};", type, expression(number, Scope::Kernel));
      default: return fmt::format("{} v = {};", type, expression(number, Scope::Kernel));
    }
  }

  std::mt19937 random_;
  bool is_packed_;  ///< All structs or none, so that no member function gets a misaligned object.
  std::vector<Struct> structs_;
};

}  // namespace

std::string random_aggregates(unsigned seed) { return AggregateGenerator(seed).statements(); }

}  // namespace kc::test
