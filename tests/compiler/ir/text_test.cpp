#include <limits>

#include "tests/compiler/ir/expect.hpp"
#include "tests/support/scratch.hpp"

namespace kc::test {
namespace {

using namespace ir;

const std::string every_form = R"(file "app.cpp"
file "my \22lib\22/row.hpp"
kernel "dense" [2147483647, 255] at 0:4:10
object 0 8
argument "w" buffer ptr 1 0 4 2
argument "w.extent0" extent i64 1 16
argument "w.stride0" stride i64 1 32
argument "scale" scalar f32 0 0
argument "n" constant i32 0 4
argument "taps" table ptr 0 16 12 0
global "bytes" "\00\ff\41"
function "entry" () () {
  %0 = check_index.i64[0] index[0]:i64, argument[1]:i64 at 0:5:17 "w"
  %1:f32 "sum" = loop ^1 (%2:i32 "k", %3:f32) 0:i32, -0.5:f32 at 0:6:3 {
    %4 = slt.i1 %2, argument[4]:i32
    if ^2 %4 {
      exit ^2
    } else {
      exit ^1 %3
    }
    %5 = add.i32 %2, 1:i32
    %6 = math.f32[pow] %3, argument[3]:f32 "power" at 1:2:1
    next %5, %6
  }
  %7:f32, %8:i1 = call[1] %1, global[0]:ptr
  require[assertion] %8, %0 "x > 0\0a"
  %9 = private.ptr[8] 16:i64
  store[2] %9, 0:i64, undefined:i64
  %10 = trunc.i32[1] %0
  print %7, %10 "%f %d"
  store argument[0]:ptr, %0, %7
  exit ^0
}
function "helper" (%0:f32 "x", %1:ptr) (f32, i1) {
  %2 = eq.i1 %1, 0:ptr
  exit ^0 %0, %2
}
)";

TEST_CASE("what is parsed prints as it was written") { CHECK(print(parse(every_form)) == every_form); }

TEST_CASE("the manual's example is valid, and as the printer writes it") {
  const std::string manual = read_file(IR_MANUAL), opening = "```llvm\n";
  REQUIRE_THAT(manual, contains(opening));
  const std::size_t start = manual.find(opening) + opening.size();
  const std::string example = manual.substr(start, manual.find("```", start) - start);
  CHECK(print(parse(example)) == example);
}

TEST_CASE("the text fills in the module") {
  const Module module = parse(every_form);
  CHECK(module.index_limits == std::vector<std::int64_t>{INT32_MAX, 255});
  CHECK(module.arguments[0] == Argument{"w", Role::Buffer, Type::Ptr, 1, 0, 4, 2});
  CHECK(module.globals[0].bytes == std::string("\0\xff\x41", 3));
  const SourcePlace& place = *module.entry().region()[0]->location;
  CHECK((place.file == "app.cpp" && place.line == 5 && place.column == 17 && place.subject == "w"));
}

TEST_CASE("code alone has no header, names or locations") {
  const std::string code = code_of(parse(every_form));
  CHECK(code.starts_with("function \"\" () () {\n  %0 = check_index.i64[0] index[0]:i64, argument[1]:i64\n"));
  CHECK_THAT(code, !contains("sum") && !contains(" at ") && contains("\"%f %d\""));
}

TEST_CASE("comments, spaces and the choice of numbers mean nothing") {
  CHECK(code_of(parse("; one\r\n\nfunction \"f\" ( %70:i8 ) (i8) { ; two\n\t%3 = add.i8 %70 , 255:i8\nexit ^0 %3 }")) ==
        "function \"\" (%0:i8) (i8) {\n  %1 = add.i8 %0, -1:i8\n  exit ^0 %1\n}\n");
}

TEST_CASE("constants keep every bit") {
  using Single = std::numeric_limits<float>;
  using Double = std::numeric_limits<double>;
  const std::vector<std::pair<Type, Bits>> constants{
      {Type::I1, 1},
      {Type::I8, 0x80},
      {Type::I64, Bits{1} << 63},
      {Type::I64, ~Bits{0}},
      {Type::F32, bits_of(0.1f)},
      {Type::F32, bits_of(-0.f)},
      {Type::F32, bits_of(Single::max())},
      {Type::F32, bits_of(Single::denorm_min())},
      {Type::F32, bits_of(-Single::infinity())},
      {Type::F32, 0x7FA00001},
      {Type::F64, bits_of(1 / 3.0)},
      {Type::F64, bits_of(Double::denorm_min())},
      {Type::F64, 0xFFF8000000000123},
  };
  for (const auto& [type, bits] : constants) {
    Module module = parse("function \"f\" () () { print 0:i8\nexit ^0 }");
    module.entry().region()[0]->operands = {module.entry().constant(type, bits)};
    INFO(print(module));
    CHECK(parse(print(module)).entry().region()[0]->operand(0)->immediate == bits);
  }
}

TEST_CASE("a name may hold any byte") {
  Module module = parse("function \"f\" () () { exit ^0 }");
  for (int byte = 0; byte < 256; ++byte) module.name += static_cast<char>(byte);
  CHECK(parse(print(module)).name == module.name);
}

TEST_CASE("the parser says what is wrong, and on which line") {
  const auto [line, message] = GENERATE(table<std::string, std::string>({
      {"%1 = plus.i32 %0, %0", "'plus' is not an operation"},
      {"%1 = add.i33 %0, %0", "'i33' is not a type"},
      {"%1 = math.f32[gamma9] 1:f32", "'gamma9' is not a function"},
      {"require[oops] 1:i1", "'oops' is not a fault"},
      {"%1 = add.i32 %0, %7", "%7 is not defined"},
      {"%0 = add.i32 %0, %0", "%0 is defined twice"},
      {"exit ^3", "^3 is not defined"},
      {"add.i32 %0, %0", "expected one result"},
      {"%1 = add.i32 %0, 1.5:i32", "expected a number"},
      {"%1 = add.i32 %0, 1", "expected ':'"},
      {"%1 = add.i32 %0, add:i32", "expected an operand"},
      {"%1 = add.i32 %0, %0 at 0:1:1", "no such file"},
      {"print \"open", "expected '\"'"},
      {R"(print "\5z")", "expected two hex digits after '\\'"},
      {R"(print "\ 5")", "expected two hex digits after '\\'"},
      {"block {", "expected '^'"},
      {"if ^1 1:i1 { exit ^1 }", "expected 'else'"},
  }));
  CHECK_THROWS_WITH(parse("function \"f\" (%0:i32) () {\n" + line + "\nexit ^0\n}"), "line 2: " + message);
}

TEST_CASE("text that is no module is refused") {
  CHECK_THROWS_WITH(parse("\n\nint main() {}"), "line 3: expected a declaration");
  CHECK_THROWS_WITH(parse("argument \"x\" pointer i32 0 0"), "line 1: 'pointer' is not a role");

  std::string deep = "function \"f\" () () {";
  for (int i = 0; i < 5000; ++i) deep += " block ^1 {";
  CHECK_THROWS_WITH(parse(deep), "line 1: regions are nested too deeply");
}

TEST_CASE("text that is cut short anywhere is refused") {
  for (std::size_t size = 0; size < every_form.rfind('}'); ++size) {
    INFO(size);
    CHECK_THROWS_AS(parse(every_form.substr(0, size)), ParseError);
  }
}

}  // namespace
}  // namespace kc::test
