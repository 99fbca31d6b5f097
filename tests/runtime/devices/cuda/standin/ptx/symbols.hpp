// The names of a PTX module: registers, literals, and variables in each space.
#pragma once
#include <map>
#include <unordered_map>

#include "tests/runtime/devices/cuda/standin/ptx/statement.hpp"
#include "tests/runtime/devices/cuda/standin/ptx/tokens.hpp"

namespace kc::standin::ptx {

struct Variable {
  std::string_view name;
  Bits address;
  std::size_t size;
};

/// No function recurses, so each has registers and local memory of its own, at fixed places.
class Symbols {
 public:
  Symbols(Tokens& tokens, Program& program) : tokens_(tokens), program_(program) {}

  /// Local memory that a scope within a function declares is used again after it.
  void open_scope();
  void close_scope();
  void start_function() { next_local_ = program_.local_bytes; }

  // Each reads what follows the word that gives the space, without the final semicolon.
  void declare_registers();
  Variable declare_variable(Space space);

  void add(const Variable& variable);
  const Variable& variable(std::string_view name) const;
  int new_register() { return program_.register_count++; }
  int constant(Bits value);

  Operand read_operand();

 private:
  struct Scope {
    std::unordered_map<std::string, int> registers = {};
    std::map<std::string_view, Variable> variables = {};
    std::size_t first_local = 0;
  };

  Bits read_number();
  Bits allocate(Space space, std::size_t size, std::size_t alignment);
  const Variable* find_variable(std::string_view name) const;
  int read_value();
  int special(std::string_view name);

  Tokens& tokens_;
  Program& program_;
  std::vector<Scope> scopes_{1};
  std::map<Bits, int> constants_;
  std::size_t next_local_ = 0;
};

}  // namespace kc::standin::ptx
