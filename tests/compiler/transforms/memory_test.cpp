// The passes that take values out of private memory, and lay out what stays.
#include "compiler/analysis/stack_frame.hpp"
#include "compiler/transforms/transforms.hpp"
#include "tests/compiler/ir/expect.hpp"

namespace kc::test {
namespace {

using namespace analysis;
using namespace transforms;

std::string function(const std::string& body) {
  return "function \"f\" (%0:i1, %1:i32, %2:i64) () {\n" + body + "\nexit ^0\n}";
}

TEST_CASE("promote_memory turns fields into values") {
  expect(promote_memory, function(R"(
    %3 = private.ptr[4] 8:i64
    store %3, 0:i64, %1
    %4 = load.i32 %3, 0:i64
    %5 = load.f32 %3, 0:i64
    %6 = load.i32 %3, 4:i64
    print %4, %5, %6)"),
         function(R"(
    %3 = private.ptr[4] 8:i64
    %5 = bitcast.f32 %1
    print %1, %5, undefined:i32)"));
}

TEST_CASE("a variable that a loop changes becomes its parameter and its result") {
  expect(simplify, function(R"(
    %3 = private.ptr[4] 4:i64
    store %3, 0:i64, 1:i32
    loop ^1 {
      %4 = load.i32 %3, 0:i64
      %5 = slt.i1 %4, %1
      if ^2 %5 { exit ^2 } else { exit ^1 }
      %6 = mul.i32 %4, 3:i32
      store %3, 0:i64, %6
      next
    }
    %7 = load.i32 %3, 0:i64
    print %7)"),
         function(R"(
    %7:i32 = loop ^1 (%4:i32) 1:i32 {
      %5 = slt.i1 %4, %1
      if ^2 %5 { exit ^2 } else { exit ^1 %4 }
      %6 = mul.i32 %4, 3:i32
      next %6
    }
    print %7)"));
}

TEST_CASE("promote_memory leaves what it cannot see through") {
  const std::string use = GENERATE(as<std::string>(), "store %3, %2, 5:i32", "store %3, 1:i64, 5:i8",
                                   "%4 = atomic_add.i32 %3, 0:i64, 1:i32", "store argument[0]:ptr, 0:i64, %3");
  expect_unchanged(promote_memory, function("%3 = private.ptr[4] 16:i64\nstore %3, 0:i64, %1\n" + use +
                                            "\n%5 = load.i32 %3, 0:i64\nprint %5"));
}

TEST_CASE("memory that a group shares is never promoted") {
  expect_unchanged(promote_memory,
                   function("%3 = shared.ptr[4] 4:i64\nstore %3, 0:i64, %1\n%4 = load.i32 %3, 0:i64\nprint %4"));
}

TEST_CASE("simplify follows a pointer that was itself in memory") {
  expect(simplify, function(R"(
    %3 = private.ptr[4] 4:i64
    %4 = private.ptr[8] 8:i64
    store %4, 0:i64, %3
    store[1] %4, 0:i64, 0:i64
    store %3, 0:i64, %1
    %5 = load.ptr %4, 0:i64
    %6 = load.i64[1] %4, 0:i64
    %7 = load.i32 %5, %6
    print %7)"),
         function("print %1"));
}

TEST_CASE("a choice between an element and a variable frees the variable") {
  const std::string before = function(R"(
    %3 = private.ptr[4] 4:i64
    store %3, 0:i64, %1
    %4 = select.ptr %0, argument[0]:ptr, %3
    %5 = select.i64 %0, %2, 0:i64
    %6 = load.i32 %4, %5
    print %6)");
  expect(simplify, before, function(R"(
    %6:i32 = if ^1 %0 {
      %3 = load.i32 argument[0]:ptr, %2
      exit ^1 %3
    } else { exit ^1 %1 }
    print %6)"));
}

TEST_CASE("split_accesses branches only where a private object is a choice") {
  const std::string choice = "%3 = private.ptr[4] 4:i64\n%4 = select.ptr %0, argument[0]:ptr, %3\n";
  expect(split_accesses, function(choice + "store %4, 0:i64, %1"), function(choice + R"(
    if ^1 %0 { store argument[0]:ptr, 0:i64, %1
      exit ^1
    } else { store %3, 0:i64, %1
      exit ^1
    })"));
  expect_unchanged(split_accesses, function("%3 = select.ptr %0, argument[0]:ptr, argument[1]:ptr\nstore %3, %2, %1"));
}

/// Passes a variable by address to a recursive function, which does `also` and then prints it.
std::string passing_down(const std::string& also) {
  return function("%3 = private.ptr[4] 4:i64\nstore %3, 0:i64, 7:i32\ncall[1] %3, 0:i64") +
         "function \"g\" (%0:ptr, %1:i64) () {\n" + also +
         "\n%2 = load.i32 %0, %1\nprint %2\ncall[1] %0, %1\nexit ^0 }";
}

TEST_CASE("promote_arguments passes the value of what a function only reads") {
  const auto to_the_end = [](ir::Module& module) {
    while (promote_arguments(module)) continue;
  };
  expect(to_the_end, passing_down(""), function("call[1] 0:ptr, 0:i64, 7:i32") + R"(
    function "g" (%0:ptr, %1:i64, %2:i32) () {
      print %2
      call[1] 0:ptr, 0:i64, %2
      exit ^0
    })");
  expect_unchanged(to_the_end, passing_down("%3 = atomic_add.i32 %0, %1, 1:i32"));
}

TEST_CASE("lay_out_memory gives planes bytes of their own, in the objects that have them") {
  expect(lay_out_memory, function(R"(
    %3 = private.ptr[8] 24:i64
    %4 = private.ptr[4] 100:i64
    store %3, 8:i64, argument[0]:ptr
    store[3] %3, 8:i64, %2
    store %4, %2, %1)"),
         function(R"(
    %3 = private.ptr[8] 120:i64
    %4 = private.ptr[4] 100:i64
    store %3, 8:i64, argument[0]:ptr
    store %3, 104:i64, %2
    store %4, %2, %1)"));
}

TEST_CASE("objects lie apart, and aligned") {
  const ir::Module module =
      module_of(function("%3 = private.ptr[1] 1:i64\n%4 = shared.ptr[4] 4:i64\n%5 = private.ptr[8] 17:i64"));
  const StackFrame frame = stack_frame_of(module, ir::Op::Private);
  CHECK(frame.offsets.at(module.entry().region()[2]) == 16);
  CHECK(frame.size == 48);
}

TEST_CASE("lay_out_memory holds objects to the limits") {
  expect_unchanged(lay_out_memory, function("%3 = private.ptr[4] 262144:i64\n%4 = shared.ptr[4] 49152:i64"));
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {"%3 = private.ptr[4] %2", "the size of this local array is not a constant"},
      {"%3 = shared.ptr[4] -1:i64", "this shared array has a negative extent"},
      {"%3 = shared.ptr[4] 49153:i64", "shared arrays need 49153 bytes, and the limit is 49152"},
      {"%3 = private.ptr[4] 16:i64\n%4 = private.ptr[4] 9223372036854775807:i64",
       "local arrays need 9223372036854775823 bytes, and the limit is 262144"},
  }));
  ir::Module module = module_of(function(body));
  CHECK_THROWS_WITH(lay_out_memory(module), message);
}

}  // namespace
}  // namespace kc::test
