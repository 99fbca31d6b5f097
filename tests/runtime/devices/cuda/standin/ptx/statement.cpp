#include "tests/runtime/devices/cuda/standin/ptx/statement.hpp"

namespace kc::standin::ptx {

std::optional<Type> Type::from(std::string_view word) {
  if (word == "pred") return Type{'p', 1};
  if (word.empty() || std::string_view("busf").find(word[0]) == std::string_view::npos) return std::nullopt;
  for (const int width : {8, 16, 32, 64})
    if (word.substr(1) == std::to_string(width)) return Type{word[0], width};
  return std::nullopt;
}

int Statement::take_one_of(std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find_if(choices, [&](std::string_view choice) { return take(choice); });
  return found == choices.end() ? -1 : static_cast<int>(found - choices.begin());
}

Type Statement::take_type() {
  for (auto word = modifiers.begin(); word != modifiers.end(); ++word) {
    if (const std::optional<Type> type = Type::from(*word)) {
      modifiers.erase(word);
      return *type;
    }
  }
  refuse();
}

Space Statement::take_space() {
  return static_cast<Space>(1 + take_one_of({"global", "shared", "local", "param", "const"}));
}

int Statement::operator[](std::size_t operand) const {
  if (operand >= operands.size() || operands[operand].registers.size() != 1) refuse();
  return operands[operand].registers[0];
}

}  // namespace kc::standin::ptx
