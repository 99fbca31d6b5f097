#include <fmt/core.h>

#include <charconv>
#include <unordered_map>

#include "compiler/ir/text.hpp"
#include "compiler/ir/verify.hpp"

namespace kc::ir {
namespace {

/// Deeper nesting is refused, since every pass recurses.
constexpr int max_depth = 2000;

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

/// `%number:type "name"`, where a value is defined.
struct Definition {
  std::uint64_t number;
  Type type;
  std::string name;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {}

  Module parse() {
    for (in_.skip_lines(); !in_.at_end(); in_.skip_lines()) parse_declaration();
    if (const auto problem = find_problem(module_)) throw ParseError(*problem);
    return std::move(module_);
  }

 private:
  Type type() { return static_cast<Type>(in_.one_of(type_names, "a type")); }
  Op opcode() { return static_cast<Op>(in_.one_of(op_table, "an operation", &OpInfo::text)); }

  template <class Item>
  void list(char open, char close, Item item) {
    in_.expect(open);
    if (in_.accept(close)) return;
    do item();
    while (in_.accept(','));
    in_.expect(close);
  }

  void parse_declaration() {
    if (in_.accept("file")) {
      files_.push_back(in_.string());
    } else if (in_.accept("kernel")) {
      module_.name = in_.string();
      list('[', ']', [&] { module_.index_limits.push_back(in_.number<std::int64_t>()); });
      module_.location = location();
    } else if (in_.accept("group")) {
      list('[', ']', [&] { module_.group.push_back(in_.number<std::int64_t>()); });
    } else if (in_.accept("total")) {
      list('(', ')', [&] { module_.accumulator.push_back(type()); });
    } else if (in_.accept("coarsened")) {
      module_.threads.coarsening.axis = in_.number<int>();
      if (!in_.accept("by")) in_.fail("expected 'by'");
      module_.threads.coarsening.count = in_.number<int>();
    } else if (in_.accept("threads_per_index")) {
      module_.threads.threads_per_index = in_.number<int>();
    } else if (in_.accept("square")) {
      module_.threads.is_square = true;
    } else if (in_.accept("narrow")) {
      module_.threads.is_narrow = true;
    } else if (in_.accept("object")) {
      HostObject object{in_.number<std::size_t>(), in_.number<std::int64_t>()};
      if (in_.accept("as")) object.path = static_cast<HostObject::Path>(in_.one_of(path_names, "a path"));
      object.symbol = optional_string();
      module_.objects.push_back(std::move(object));
    } else if (in_.accept("argument")) {
      Argument argument{in_.string(), static_cast<Role>(in_.one_of(role_names, "a role")), type(),
                        in_.number<std::size_t>(), in_.number<std::int64_t>()};
      if (argument.type == Type::Ptr) {
        argument.size = in_.number<std::int64_t>();
        argument.rank = in_.number<int>();
      }
      if (in_.accept("as")) {
        argument.source = static_cast<Source>(in_.one_of(source_names, "a source"));
        argument.length = in_.number<std::int64_t>();
      }
      argument.is_privatised = in_.accept("privatised");
      argument.is_streamed = in_.accept("streamed");
      if (in_.accept("if")) argument.flag = in_.number<std::int64_t>();
      module_.arguments.push_back(std::move(argument));
    } else if (in_.accept("global")) {
      module_.globals.push_back({in_.string(), in_.string()});
    } else if (in_.accept("function")) {
      parse_function();
    } else {
      in_.fail("expected a declaration");
    }
  }

  Location location(std::string_view word = "at", int depth = 0) {
    if (!in_.accept(word)) return nullptr;
    if (depth > max_depth) in_.fail("calls are nested too deeply");
    const auto file = in_.number<std::size_t>();
    if (file >= files_.size()) in_.fail("no such file");
    SourcePlace place;
    place.file = files_[file];
    in_.expect(':');
    place.line = in_.number<unsigned>();
    in_.expect(':');
    place.column = in_.number<unsigned>();
    place.subject = optional_string();
    place.caller = location("from", depth + 1);
    Location& known = places_[{file, place.line, place.column, place.subject, place.caller.get()}];
    if (!known) known = std::make_shared<const SourcePlace>(std::move(place));
    return known;
  }

  std::string optional_string() { return in_.peek() == '"' ? in_.string() : ""; }

  Definition definition() {
    in_.expect('%');
    return {in_.number<std::uint64_t>(), in_.accept(':') ? type() : Type::Void, optional_string()};
  }

  void define(const Definition& defined, Node* value) {
    if (!values_.emplace(defined.number, value).second) in_.fail(fmt::format("%{} is defined twice", defined.number));
    if (!defined.name.empty()) value->name = defined.name;
  }

  void parse_parameters(Node& owner) {
    list('(', ')', [&] {
      const Definition parameter = definition();
      define(parameter, function_->add_parameter(owner, parameter.type));
    });
  }

  void parse_function() {
    function_ = &module_.functions.emplace_back(in_.string(), Types{}, Types{});
    values_.clear();
    labels_ = {{0, &function_->body()}};
    parse_parameters(function_->body());
    list('(', ')', [&] { function_->add_result(function_->body(), type()); });
    function_->set_routine(in_.accept("routine"));
    parse_region(function_->region(), 0);
  }

  void parse_region(Region& region, int depth) {
    if (depth > max_depth) in_.fail("regions are nested too deeply");
    in_.expect('{');
    for (in_.skip_lines(); !in_.accept('}'); in_.skip_lines()) {
      Node* node = region.emplace_back(parse_operation());
      for (std::size_t i = 0; i < node->regions.size(); ++i) {
        if (i > 0 && !in_.accept("else")) in_.fail("expected 'else'");
        parse_region(node->regions[i], depth + 1);
      }
    }
  }

  std::uint64_t immediate(Op op) {
    if (!in_.accept('[')) return 0;
    const Immediate form = info(op).immediate;
    const std::uint64_t value = form == Immediate::Math
                                    ? in_.one_of(math_functions(), "a function", &MathFunction::name)
                                : form == Immediate::Fault ? in_.one_of(fault_names, "a fault")
                                                           : in_.number<std::uint64_t>();
    in_.expect(']');
    return value;
  }

  Node* lookup(const std::unordered_map<std::uint64_t, Node*>& table, char sigil) {
    const auto number = in_.number<std::uint64_t>();
    const auto found = table.find(number);
    if (found == table.end()) in_.fail(fmt::format("{}{} is not defined", sigil, number));
    return found->second;
  }

  Node* operand() {
    if (in_.accept('%')) return lookup(values_, '%');
    if (in_.peek() >= 'a' && in_.peek() <= 'z') {
      const Op op = opcode();
      if (info(op).kind != Kind::Leaf || op == Op::Constant) in_.fail("expected an operand");
      const std::uint64_t number = immediate(op);
      in_.expect(':');
      return function_->leaf(op, type(), number);
    }
    Scanner literal = in_.until(':');
    in_.expect(':');
    const Type of = type();
    const Bits bits = literal.accept('#') ? literal.number<Bits>(16)
                      : of == Type::F32   ? bits_of(literal.number<float>())
                      : of == Type::F64   ? bits_of(literal.number<double>())
                                          : literal.number<std::int64_t>();
    if (!literal.at_end()) in_.fail("expected a number");
    return function_->constant(of, bits);
  }

  bool at_operand() {
    const char c = in_.peek();
    return c != '\n' && c != '\0' && c != '"' && c != '{' && c != '}' && !in_.next_is("at");
  }

  Node* parse_operation() {
    std::vector<Definition> results;
    if (in_.peek() == '%') {
      do results.push_back(definition());
      while (in_.accept(','));
      in_.expect('=');
    }
    const Op op = opcode();
    Node* node = function_->create(op, in_.accept('.') ? type() : Type::Void);
    node->immediate = immediate(op);
    if (node->kind() == Kind::Construct || op == Op::Exit) in_.expect('^');
    if (node->kind() == Kind::Construct) labels_[in_.number<std::uint64_t>()] = node;
    if (op == Op::Exit) node->owner = lookup(labels_, '^');
    if (in_.peek() == '(') parse_parameters(*node);
    if (at_operand()) {
      do node->operands.push_back(operand());
      while (in_.accept(','));
    }
    node->name = optional_string();
    node->location = location();
    if (node->type != Type::Void && results.size() != 1) in_.fail("expected one result");
    for (const Definition& result : results)
      define(result, node->type != Type::Void ? node : function_->add_result(*node, result.type));
    return node;
  }

  Scanner in_;
  Module module_;
  Function* function_ = nullptr;
  std::vector<std::string> files_;
  std::map<std::tuple<std::size_t, unsigned, unsigned, std::string, const SourcePlace*>, Location> places_;
  std::unordered_map<std::uint64_t, Node*> values_, labels_;
};

}  // namespace

Module parse(std::string_view text) { return Parser(text).parse(); }

}  // namespace kc::ir
