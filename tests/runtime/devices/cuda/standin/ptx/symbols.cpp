#include "tests/runtime/devices/cuda/standin/ptx/symbols.hpp"

#include <fmt/core.h>

#include <cstring>
#include <ranges>

namespace kc::standin::ptx {

void Symbols::open_scope() { scopes_.push_back({.first_local = next_local_}); }

void Symbols::close_scope() {
  next_local_ = scopes_.back().first_local;
  scopes_.pop_back();
}

/// An integer, or the bits of a float as 0f or 0d and hex digits.
Bits Symbols::read_number() {
  const bool is_negative = tokens_.accept("-");
  const std::string word(tokens_.take());
  const bool is_real = word.size() > 2 && word[0] == '0' && std::strchr("fFdD", word[1]);
  char* end = nullptr;
  const Bits value = is_real ? std::strtoull(word.c_str() + 2, &end, 16) : std::strtoull(word.c_str(), &end, 0);
  if (*end != '\0' && std::string_view(end) != "U") throw Error(fmt::format("'{}' is not a number", word));
  return is_negative ? -value : value;
}

void Symbols::declare_registers() {
  tokens_.take();  // Instructions give the types.
  do {
    const std::string name(tokens_.take());
    if (tokens_.accept("<")) {
      for (Bits i = 0, count = read_number(); i < count; ++i) scopes_.back().registers[name + std::to_string(i)] = -1;
      tokens_.expect(">");
    } else {
      scopes_.back().registers[name] = -1;
    }
  } while (tokens_.accept(","));
}

Bits Symbols::allocate(Space space, std::size_t size, std::size_t alignment) {
  std::size_t data_bytes = program_.data.size();
  std::size_t& used = space == Space::Shared      ? program_.shared_bytes
                      : space == Space::Local     ? next_local_
                      : space == Space::Parameter ? program_.parameter_bytes
                                                  : data_bytes;
  const std::size_t offset = (used + alignment - 1) / alignment * alignment;
  used = offset + size;
  program_.data.resize(data_bytes);
  program_.local_bytes = std::max(program_.local_bytes, next_local_);
  return (space == Space::Shared ? 0 : window_of(space)) + offset;
}

Variable Symbols::declare_variable(Space space) {
  std::size_t alignment = tokens_.accept(".align") ? read_number() : 1;
  const std::optional<Type> type = Type::from(tokens_.take().substr(1));
  if (!type) throw Error(fmt::format("the executor does not know the type of '{}'", tokens_.statement()));
  if (tokens_.accept(".ptr")) {  // What it points to does not matter.
    tokens_.accept(".global");
    if (tokens_.accept(".align")) read_number();
  }
  Variable made{tokens_.take(), 0, static_cast<std::size_t>(type->size())};
  alignment = std::max(alignment, made.size);
  for (; tokens_.accept("["); tokens_.expect("]")) made.size *= read_number();
  made.address = allocate(space, made.size, alignment);
  if (space == Space::Constant && tokens_.accept("=")) {
    const bool is_list = tokens_.accept("{");
    for (std::size_t at = 0; at == 0 || (at < made.size && tokens_.accept(",")); at += type->size()) {
      const Bits value = read_number();
      std::memcpy(&program_.data[made.address - window_of(space) + at], &value, type->size());
    }
    if (is_list) tokens_.expect("}");
  }
  add(made);
  return made;
}

void Symbols::add(const Variable& variable) { scopes_.back().variables[variable.name] = variable; }

const Variable* Symbols::find_variable(std::string_view name) const {
  for (const Scope& scope : std::views::reverse(scopes_))
    if (const auto found = scope.variables.find(name); found != scope.variables.end()) return &found->second;
  return nullptr;
}

const Variable& Symbols::variable(std::string_view name) const {
  if (const Variable* found = find_variable(name)) return *found;
  throw Error(fmt::format("the executor does not know '{}'", name));
}

int Symbols::constant(Bits value) {
  const auto [known, is_new] = constants_.try_emplace(value);
  if (is_new) program_.constants.emplace_back(known->second = new_register(), value);
  return known->second;
}

int Symbols::special(std::string_view name) {
  constexpr std::array<std::string_view, 6> names{"%tid", "%ntid", "%ctaid", "%nctaid", "%laneid", "%lanemask_lt"};
  const auto* found = std::ranges::find(names, name.substr(0, name.find('.')));
  if (found == names.end()) return constant(variable(name).address);
  const int number = scopes_[0].registers[std::string(name)] = new_register();
  program_.specials.push_back(
      {static_cast<Program::Special::Kind>(found - names.begin()), std::max(name.back() - 'x', 0), number});
  return number;
}

int Symbols::read_value() {
  if (tokens_.peek() == "-" || std::isdigit(static_cast<unsigned char>(tokens_.peek()[0])))
    return constant(read_number());
  const std::string name(tokens_.take());
  if (name == "_") return Program::discarded_register;
  for (Scope& scope : std::views::reverse(scopes_))
    if (const auto found = scope.registers.find(name); found != scope.registers.end())
      return found->second < 0 ? found->second = new_register() : found->second;
  return special(name);
}

Operand Symbols::read_operand() {
  Operand operand;
  if (tokens_.accept("[")) {
    const Variable* named = find_variable(tokens_.peek());
    operand.is_kernel_parameter = named && named->address >> 56 << 56 == window_of(Space::Parameter);
    operand.registers = {read_value()};
    if (tokens_.accept("+")) operand.offset = static_cast<std::int64_t>(read_number());
    tokens_.expect("]");
  } else if (tokens_.accept("{")) {
    do operand.registers.push_back(read_value());
    while (tokens_.accept(","));
    tokens_.expect("}");
  } else {
    do operand.registers.push_back(read_value());
    while (tokens_.accept("|"));
  }
  return operand;
}

}  // namespace kc::standin::ptx
