// The passes that remove, copy and move code.
#include "compiler/ir/rewriter.hpp"
#include "compiler/schedule/lower.hpp"
#include "compiler/transforms/schedule_steps.hpp"
#include "tests/compiler/ir/expect.hpp"

namespace kc::test {
namespace {

using namespace analysis;
using namespace transforms;

/// `for (%1 = 0; %1 < limit; ++%1) body`
std::string loop_to(const std::string& limit, const std::string& body) {
  return "loop ^1 (%1:i32) 0:i32 {\n%2 = slt.i1 %1, " + limit + "\nif ^2 %2 { exit ^2 } else { exit ^1 }\n" + body +
         "\n%3 = add.i32 %1, 1:i32\nnext %3\n}";
}

void unroll_fully(ir::Function& function) { unroll_loops(function); }
void specialise_fully(ir::Module& module) { specialise_calls(module); }

const std::string s = "argument[4]:i32";

/// x to the n, where n goes down by `step` until it is 0.
std::string power(const std::string& step) {
  return R"(function "power" (%0:i64, %1:i32) (i64) {
    %2 = eq.i1 %1, 0:i32
    if ^1 %2 { exit ^0 1:i64 } else { exit ^1 }
    %3 = sub.i32 %1, )" +
         step + R"(
    %4:i64 = call[1] %0, %3
    %5 = mul.i64 %4, %0
    exit ^0 %5
  })";
}

std::string call_power(const std::string& n) { return entry("%0:i64 = call[1] index[0]:i64, " + n + "\nprint %0"); }

class Doubler : public ir::Rewriter {
  using Rewriter::Rewriter;

  void rewrite(const ir::Node& node) override {
    if (node.op != ir::Op::Add || !is_integer(node.type) || node.operand(0) != node.operand(1))
      return Rewriter::rewrite(node);
    bind(&node, builder().mul(mapped(node.operand(0)), builder().constant(node.type, 2)));
  }
};

void double_by_multiplying(ir::Function& function) { ir::rewrite_with<Doubler>(function); }

TEST_CASE("the manual's transform doubles integers") {
  expect(double_by_multiplying, entry("%0 = add.i64 index[0]:i64, index[0]:i64\nprint %0"),
         entry("%0 = mul.i64 index[0]:i64, 2:i64\nprint %0"));
}

TEST_CASE("remove_dead_code removes what nothing needs, also a value that only feeds itself") {
  expect(remove_dead_code, entry(R"(
    %0 = load.i32 argument[0]:ptr, 0:i64
    %1 = assume_index.i64 index[0]:i64, 4:i64
    %2:i32, %3:i32 = loop ^1 (%4:i32, %5:i32) %0, 0:i32 {
      %6 = mul.i32 %4, %4
      %7 = add.i32 %5, 1:i32
      %8 = slt.i1 %7, argument[4]:i32
      if ^2 %8 { exit ^2 } else { exit ^1 %6, %7 }
      if ^3 %8 { exit ^3 } else { exit ^3 }
      next %6, %7
    }
    print %3)"),
         entry(R"(
    %3:i32 = loop ^1 (%5:i32) 0:i32 {
      %7 = add.i32 %5, 1:i32
      %8 = slt.i1 %7, argument[4]:i32
      if ^2 %8 { exit ^2 } else { exit ^1 %7 }
      next %7
    }
    print %3)"));
}

TEST_CASE("remove_dead_code keeps checks, atomics and loops whose results nobody uses") {
  expect_unchanged(remove_dead_code, entry("%0 = check_index.i64[0] index[0]:i64, 4:i64"));
  expect_unchanged(remove_dead_code, entry("%0 = atomic_add.i32 argument[0]:ptr, 0:i64, 1:i32"));
  expect_unchanged(remove_dead_code, entry(loop_to(s, "")));
}

TEST_CASE("remove_dead_functions numbers calls and function pointers again") {
  const auto printing = [](const std::string& text) { return entry("print \"" + text + "\""); };
  expect(remove_dead_functions,
         entry("call[3]\nprint function[2]:ptr") + entry("call[1]") + printing("pointed to") + printing("called"),
         entry("call[1]\nprint function[2]:ptr") + printing("called") + printing("pointed to"));
}

TEST_CASE("bind_arguments bakes in the values that it is given") {
  const Bindings bindings{.arguments = {std::nullopt, std::nullopt, 6}};
  expect([&](ir::Module& module) { bind_arguments(module, bindings); },
         entry("%0 = mul.i64 argument[2]:i64, 7:i64\nprint %0, argument[3]:i64"),
         entry("print 42:i64, argument[3]:i64"));
}

TEST_CASE("an unchecked launch loses the checks of its indices, and no others") {
  const std::string rest = " index[0]:i64, argument[2]:i64\n%1 = ne.i1 %0, 0:i64\nrequire[division] %1, %0";
  expect([](ir::Module& module) { bind_arguments(module, {.arguments = {}, .unchecked = true}); },
         entry("%0 = check_index.i64[1]" + rest), entry("%0 = assume_index.i64" + rest));
}

TEST_CASE("inline_calls takes the chosen calls, and gives library code the place of the call") {
  const std::string callees = R"(
    function "checked" (%0:i64) (i64) { %1 = check_index.i64[0] %0, argument[2]:i64
      exit ^0 %1 }
    function "other" (%0:i64) () { exit ^0 })";
  const auto inline_first = [](ir::Module& module) {
    CHECK(inline_calls(module.entry(), module, [](const ir::Node& call) { return call.immediate == 1; }));
    const ir::Location place = module.entry().region()[0]->location;
    CHECK((place && place->line == 12));
  };
  expect(inline_first, "file \"a.cpp\"\n" + entry("%0:i64 = call[1] index[0]:i64 at 0:12:3\ncall[2] %0") + callees,
         entry("%0 = check_index.i64[0] index[0]:i64, argument[2]:i64\ncall[2] %0") + callees);
}

TEST_CASE("unroll_loops writes out a short loop of constant length") {
  expect(unroll_fully, entry(loop_to("3:i32", "print %1")), entry("print 0:i32\nprint 1:i32\nprint 2:i32"));
  expect(unroll_fully, entry(loop_to("0:i32", "print %1")), entry(""));
}

TEST_CASE("an unrolled loop keeps its early exit") {
  const auto leave_if_s_is = [](const std::string& value, const std::string& n) {
    return "%" + n + " = eq.i1 " + s + ", " + value + "\nif ^" + n + " %" + n + " { exit ^1 } else { exit ^" + n +
           " }\nprint " + value + "\n";
  };
  expect(unroll_fully, entry(loop_to("2:i32", leave_if_s_is("%1", "7"))), entry(R"(
    %0 = eq.i1 argument[4]:i32, 0:i32
    if ^1 %0 { exit ^1 } else {
      print 0:i32
      %1 = eq.i1 argument[4]:i32, 1:i32
      if ^2 %1 { exit ^2 } else { print 1:i32
        exit ^2 }
      exit ^1
    })"));
}

TEST_CASE("unroll_loops leaves long loops, and those of unknown length") {
  expect_unchanged(unroll_fully, entry(loop_to("100000:i32", "print %1")));
  expect_unchanged(unroll_fully, entry(loop_to(s, "print %1")));
}

TEST_CASE("unroll_loops leaves a loop that a NaN ends") {
  expect_unchanged(unroll_fully, entry(R"(loop ^1 (%0:f32) 3:f32 {
    %1 = le.i1 0:f32, %0
    if ^2 %1 { exit ^2 } else { exit ^1 }
    %2 = sub.f32 %0, 2:f32
    %3 = sqrt.f32 %2
    next %3
  })"));
}

TEST_CASE("specialise_calls ends recursion on a constant") {
  expect(specialise_fully, call_power("3:i32") + power("1:i32"),
         entry("%0 = mul.i64 index[0]:i64, index[0]:i64\n%1 = mul.i64 %0, index[0]:i64\nprint %1"));
}

TEST_CASE("specialise_calls works each set of constants out once") {
  expect(specialise_fully, entry("%0:i64 = call[1] 80:i64\nprint %0") + R"(
    function "fibonacci" (%0:i64) (i64) {
      %1 = slt.i1 %0, 2:i64
      if ^1 %1 { exit ^0 %0 } else { exit ^1 }
      %2 = sub.i64 %0, 1:i64
      %3 = sub.i64 %0, 2:i64
      %4:i64 = call[1] %2
      %5:i64 = call[1] %3
      %6 = add.i64 %4, %5
      exit ^0 %6
    })",
         entry("print 23416728348467685:i64"));
}

TEST_CASE("specialise_calls refuses recursion that does not end") {
  ir::Module unknown = module_of(call_power(s) + power("1:i32"));
  CHECK_THROWS_WITH(specialise_calls(unknown), contains("the recursion of 'power' does not end"));
  ir::Module runaway = module_of(call_power("3:i32") + power("2:i32"));
  CHECK_THROWS_WITH(specialise_calls(runaway), "the recursion of 'power' goes deeper than 256 calls");
}

TEST_CASE("move_code moves invariant arithmetic out of a loop, and leaves loads and checks in it") {
  const std::string product = "%4 = mul.i64 index[0]:i64, argument[2]:i64\n";
  const std::string use = "%5 = check_index.i64[0] %4, argument[3]:i64\n%6 = load.i32 argument[0]:ptr, %5\nprint %6";
  expect(move_code, entry(loop_to(s, product + use)), entry(product + loop_to(s, use)));
}

TEST_CASE("move_code moves arithmetic into the one arm that needs it") {
  const std::string test = "%0 = eq.i1 index[0]:i64, 0:i64\n", product = "%1 = mul.i64 index[0]:i64, 3:i64\n";
  expect(move_code, entry(product + test + "if ^1 %0 { print %1\nexit ^1 } else { exit ^1 }"),
         entry(test + "if ^1 %0 { " + product + "print %1\nexit ^1 } else { exit ^1 }"));
  expect_unchanged(move_code, entry(test + product + "if ^1 %0 { print %1\nexit ^1 } else { print %1\nexit ^1 }"));
}

TEST_CASE("splitting at barriers keeps a loaded value in memory, and computes an index again") {
  expect(split_at_barriers, "group [1, 8]\n" + entry(R"(%0 = mul.i64 thread[1]:i64, 4:i64
    %1 = load.f32 argument[0]:ptr, %0
    barrier
    store argument[1]:ptr, %0, %1)"),
         entry(R"(%0 = private.ptr[4] 4:i64
    each_thread ^1 {
      exit ^1
    }
    each_thread ^2 {
      %1 = mul.i64 thread[1]:i64, 4:i64
      %2 = load.f32 argument[0]:ptr, %1
      store %0, 0:i64, %2
      exit ^2
    }
    each_thread ^3 {
      %3 = mul.i64 thread[1]:i64, 4:i64
      %4 = load.f32 %0, 0:i64
      store argument[1]:ptr, %3, %4
      exit ^3
    })"));
}

TEST_CASE("threads of neighbouring rows are jammed if they share loads") {
  const auto jam_two = [](ir::Module& module) { jam_threads(module, 2); };
  const std::string store = "\nbarrier\nstore argument[1]:ptr, thread[0]:i64, %0";
  const std::string shares = "group [4, 8]\n" + entry("%0 = load.i8 argument[0]:ptr, thread[1]:i64" + store);
  expect(jam_two, shares, entry(R"(%0 = load.i8 argument[0]:ptr, thread[1]:i64
    barrier
    %1 = mul.i64 thread[0]:i64, 2:i64
    store argument[1]:ptr, %1, %0
    %2 = add.i64 %1, 1:i64
    store argument[1]:ptr, %2, %0)"));
  expect_unchanged(jam_two, "group [4, 8]\n" + entry("%0 = load.i8 argument[0]:ptr, thread[0]:i64" + store));
  expect_unchanged([](ir::Module& module) { jam_threads(module, 3); }, shares);
}

TEST_CASE("the pipeline lets a Const end recursion, and leaves its source as it was") {
  const ir::Module source = module_of(call_power(s) + power("1:i32"));
  const std::string before = ir::print(source);
  Bindings bindings;
  bindings.arguments.resize(5);
  bindings.arguments[4] = 2;
  CHECK(code_of(schedule::specialise(source, bindings)) ==
        code_of(module_of(entry("%0 = mul.i64 index[0]:i64, index[0]:i64\nprint %0"))));
  CHECK(ir::print(source) == before);
}

}  // namespace
}  // namespace kc::test
