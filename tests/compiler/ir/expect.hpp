// Tests of the IR as text before and after.
#pragma once
#include <functional>
#include <string>

#include "compiler/ir/text.hpp"
#include "compiler/ir/verify.hpp"
#include "tests/catch.hpp"

namespace kc::test {

/// A kernel of rank 2 whose arguments are two buffers, then two extents, then an int.
inline const std::string header = R"(kernel "k" [2147483647, 2147483647]
argument "a" buffer ptr 0 0 4 1
argument "b" buffer ptr 0 32 4 1
argument "m" extent i64 0 16
argument "n" extent i64 0 48
argument "s" scalar i32 0 64
)";

inline ir::Module module_of(const std::string& functions) { return ir::parse(header + functions); }

/// A function that takes and gives nothing.
inline std::string entry(const std::string& body) { return "function \"entry\" () () {\n" + body + "\nexit ^0\n}\n"; }

/// Values and labels are numbered afresh, so tests may number them as they like.
inline std::string code_of(const ir::Module& module) { return ir::print(module, ir::Detail::Code); }

/// `pass` takes a module, or each function in turn.
template <class Pass>
void expect(Pass pass, const std::string& before, const std::string& after) {
  INFO(before);
  ir::Module module = module_of(before);
  if constexpr (std::is_invocable_v<Pass, ir::Module&>) {
    pass(module);
  } else {
    for (ir::Function& function : module.functions) pass(function);
  }
  CHECK(ir::find_problem(module).value_or("") == "");
  CHECK(code_of(module) == code_of(module_of(after)));
}

template <class Pass>
void expect_unchanged(Pass pass, const std::string& code) {
  expect(pass, code, code);
}

}  // namespace kc::test
