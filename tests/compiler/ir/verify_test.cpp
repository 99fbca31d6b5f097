#include "tests/compiler/ir/expect.hpp"

namespace kc::test {
namespace {

using namespace ir;

Module with_body(const std::string& body) {
  return module_of("function \"f\" (%0:i32, %1:f32, %2:ptr) () {\n" + body + "\nexit ^0\n}");
}

TEST_CASE("each rule for operations has its message") {
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {"%3 = div.i32 %0, %0", "div in f has the wrong type"},
      {"%3 = add.ptr %2, %2", "add in f has the wrong type"},
      {"%3 = add.i32 %0", "add in f has the wrong number of operands"},
      {"%3 = add.i32 %0, %1", "add in f has an operand of the wrong type"},
      {"%3 = slt.i1 %0, 1:i64", "slt in f has an operand of the wrong type"},
      {"%3 = load.f32 %2, %0", "load in f has an operand of the wrong type"},
      {"%3 = index.i64[0]", "index in f cannot stand in a region"},
      {"print 0:void", "print in f uses something that has no value"},
      {"%3:i32 = barrier", "barrier in f cannot have results"},
      {"block ^1 (%3:i32) { exit ^1 }", "block in f cannot have parameters"},
      {"%3 = trunc.i32 %0", "trunc in f does not narrow"},
      {"%3 = sext.i16 %0", "sext in f does not widen"},
      {"%3 = zext.i32 %0", "zext in f does not widen"},
      {"%3 = fcast.f32 %1", "fcast in f does not change the type"},
      {"%3 = bitcast.f64 %0", "bitcast in f changes the width"},
      {"%3 = math.f32[pow] %1", "math in f has the wrong operands"},
      {"%3 = math.f32[pow] %1, %0", "math in f has the wrong operands"},
      {"store[4] %2, 0:i64, %0", "store in f names no such part of a pointer"},
      {"%3 = private.ptr[3] 8:i64", "private in f has a bad alignment"},
      {"%3 = shared.ptr[32] 8:i64", "shared in f has a bad alignment"},
      {"%3 = check_pointer.i64[0] 0:i64, 8:i64", "check_pointer in f checks no bytes"},
      {"require[axis] 1:i1, %0", "require in f has the wrong values"},
      {"require[slice] 1:i1, 1:i64, 2:i64, 3:i64, 4:i64, 5:i64", "require in f has the wrong values"},
      {"group_shape 8:i64", "group_shape in f does not give an extent for each axis"},
      {"yield %0", "yield in f does not give a total"},
      {"call[1]", "call in f calls no such function"},
      {"call[0] %0, %1", "call in f does not match its callee"},
      {"%3:i32 = call[0] %0, %1, %2", "call in f does not match its callee"},

      {"print 8:ptr", "print in f uses an address as a constant"},
      {"print argument[5]:i32", "print in f uses no such argument"},
      {"print argument[4]:i64", "print in f uses no such argument"},
      {"print global[0]:ptr", "print in f uses no such global"},
      {"print capture[1]:ptr", "print in f uses no such object"},
      {"print function[1]:ptr", "print in f uses no such function"},
      {"print partial[0]:i32", "print in f uses no such part of a total"},
      {"print index[2]:i64", "print in f uses no such axis"},

      {"block ^1 { barrier\n}", "block in f has a region with no terminator"},
      {"exit ^0", "exit in f is not last in its region"},
      {"block ^1 { %3 = add.i32 %0, %0\nexit ^1 }\nprint %3", "print in f uses a value outside its region"},
      {"loop ^1 (%3:i32) %0 { exit ^1 }\nprint %3", "print in f uses a value outside its region"},
      {"%3:i32 = block ^1 { exit ^1 %3 }", "exit in f uses a value outside its region"},
      {"if ^1 1:i1 { %3 = add.i32 %0, %0\nexit ^1 } else { print %3\nexit ^1 }",
       "print in f uses a value outside its region"},
      {"block ^1 { exit ^1 }\nblock ^2 { exit ^1 }", "exit in f leaves a construct that it is not in"},
      {"%3:i32 = block ^1 { exit ^1 %1 }", "exit in f does not give its construct's results"},
      {"loop ^1 (%3:i32) %1 { exit ^1 }", "loop in f does not start its parameters"},
      {"loop ^1 { block ^2 { next }\nnext }", "next in f does not end a loop's body"},
      {"loop ^1 (%3:i32) %0 { next }", "next in f does not give its loop's parameters"},
  }));
  CHECK_THROWS_WITH(with_body(body), message);
}

TEST_CASE("each rule for declarations has its message") {
  CHECK_THROWS_WITH(parse(header), "there is no function");
  const auto [declaration, message] = GENERATE(table<std::string, std::string>({
      {"kernel \"k\" [1, 1, 1, 1, 1]", "the launch has too many axes"},
      {"kernel \"k\" [1]\ngroup [1, 1]", "the group has the wrong rank"},
      {"kernel \"k\" [1]\ngroup [0]", "the group has a bad size"},
      {"kernel \"k\" [1, 1]\ngroup [32, 33]", "the group has a bad size"},
      {"total (ptr)", "a total holds something that is no number"},
      {"object 1 0", "an object has no earlier parent"},
      {"argument \"x\" scalar i32 1 0", "an argument is in no object"},
      {"argument \"x\" scalar i32 0 -4", "an argument is in no object"},
      {"argument \"x\" buffer i64 0 0", "an argument has the wrong type"},
      {"argument \"x\" scalar ptr 0 0 4 1", "an argument has the wrong type"},
      {"argument \"x\" table ptr 0 0 4 0 if 4", "a table has a flag"},
      {"argument \"x\" table ptr 0 0 0 0", "an argument has no size"},
  }));
  CHECK_THROWS_WITH(parse(declaration + "\nfunction \"f\" () () { exit ^0 }"), message);
}

TEST_CASE("a pass that breaks the IR is named, with the user's line") {
  Module module = parse("file \"a.cpp\"\nfunction \"f\" (%0:i32) () { %1 = add.i32 %0, %0 at 0:7:1\nexit ^0 }");
  CHECK_NOTHROW(verify(module, "parse"));
  module.entry().region()[0]->operands.pop_back();
  CHECK_THROWS_AS(verify(module, "vandalise"), InternalError);
  CHECK_THROWS_WITH(verify(module, "vandalise"),
                    contains("invalid IR after vandalise: add from line 7 in f has the wrong number of operands"));
}

}  // namespace
}  // namespace kc::test
