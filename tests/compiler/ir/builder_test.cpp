// What the Builder does to any code that is copied through it: folding, sharing, and tidying constructs.
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/transforms.hpp"
#include "tests/compiler/ir/expect.hpp"

namespace kc::test {
namespace {

using namespace ir;

void rebuild(Function& function) {
  rewrite_with(function);
  transforms::remove_dead_code(function);
}

std::string function(const std::string& body) {
  return "function \"f\" (%0:i32, %1:i32, %2:f32, %3:i1, %4:ptr) () {\n" + body + "\nexit ^0\n}";
}

void folds(const std::string& before, const std::string& after) { expect(rebuild, function(before), function(after)); }
void stays(const std::string& body) { expect_unchanged(rebuild, function(body)); }

TEST_CASE("a scoped map forgets its newest entries, also after it has grown") {
  const auto collides = [](int key) { return static_cast<std::size_t>(key / 3); };
  ScopedMap<int, int, decltype(collides)> map;
  for (int key = 0; key < 1000; ++key) map.insert(key, -key);
  map.insert(7, 1);
  map.truncate(50);
  map.insert(999, 1);
  for (int key = 0; key < 1000; ++key) {
    const int* value = map.find(key);
    CHECK((value ? *value : 2) == (key < 50 ? -key : key == 999 ? 1 : 2));
  }
}

TEST_CASE("constants fold, also where C++ leaves the result undefined") {
  const auto [operation, value] = GENERATE(table<std::string, std::string>({
      {"add.i32 2147483647:i32, 1:i32", "-2147483648:i32"},
      {"mul.i8 16:i8, 17:i8", "16:i8"},
      {"sdiv.i64 -9223372036854775808:i64, -1:i64", "-9223372036854775808:i64"},
      {"srem.i64 -9223372036854775808:i64, -1:i64", "0:i64"},
      {"sdiv.i32 -7:i32, 2:i32", "-3:i32"},
      {"srem.i32 -7:i32, 2:i32", "-1:i32"},
      {"udiv.i32 -1:i32, 2:i32", "2147483647:i32"},
      {"sdiv.i32 7:i32, 0:i32", "0:i32"},
      {"shl.i32 1:i32, 33:i32", "2:i32"},
      {"ashr.i8 -128:i8, 7:i8", "-1:i8"},
      {"lshr.i8 -128:i8, 7:i8", "1:i8"},
      {"clz.i16 0:i16", "16:i16"},
      {"ctz.i32 0:i32", "32:i32"},
      {"add_sat.i64 9223372036854775807:i64, 1:i64", "9223372036854775807:i64"},
      {"mul_sat.i64 -4294967296:i64, 4294967296:i64", "-9223372036854775808:i64"},
      {"slt.i1 -1:i32, 0:i32", "1:i1"},
      {"ult.i1 -1:i32, 0:i32", "0:i1"},
      {"sext.i64 -1:i8", "-1:i64"},
      {"zext.i64 -1:i8", "255:i64"},
      {"ftos.i32 3e9:f32", "2147483647:i32"},
      {"ftos.i64 -1e30:f64", "-9223372036854775808:i64"},
      {"ftos.i32 #7fc00000:f32", "0:i32"},
      {"ftou.i8 -1:f32", "0:i8"},
      {"ftou.i8 300:f32", "255:i8"},
      {"add.f32 16777216:f32, 1:f32", "16777216:f32"},
      {"fma.f32 4097:f32, 4097:f32, -16785408:f32", "1:f32"},
      {"rint.f32 2.5:f32", "2:f32"},
      {"round.f32 2.5:f32", "3:f32"},
      {"fmin.f32 #7fc00000:f32, 1:f32", "1:f32"},
      {"ne.i1 #7fc00000:f32, #7fc00000:f32", "1:i1"},
      {"eq.i1 0:f32, -0:f32", "1:i1"},
      {"to_half.i16 2049:f32", "#6800:i16"},
      {"math.f64[pow] 2:f64, 10:f64", "1024:f64"},
      {"check_index.i64[0] 3:i64, 4:i64", "3:i64"},
  }));
  folds("%9 = " + operation + "\nprint %9", "print " + value);
}

TEST_CASE("identities fold") {
  const auto [operation, value] = GENERATE(table<std::string, std::string>({
      {"add.i32 0:i32, %0", "%0"},
      {"sub.i32 %0, %0", "0:i32"},
      {"mul.i32 %0, 0:i32", "0:i32"},
      {"mul.i32 1:i32, %0", "%0"},
      {"srem.i32 %0, 1:i32", "0:i32"},
      {"and.i32 %0, -1:i32", "%0"},
      {"or.i32 %0, -1:i32", "-1:i32"},
      {"sle.i1 %0, %0", "1:i1"},
      {"select.f32 %3, %2, %2", "%2"},
      {"select.i1 %3, 1:i1, 0:i1", "%3"},
  }));
  folds("%9 = " + operation + "\nprint %9", "print " + value);
}

TEST_CASE("what could change a bit or hide a fault is left alone") {
  const std::string operation =
      GENERATE(as<std::string>(),
               "mul.f32 %2, 0:f32",  // NaN, infinity, and the sign of zero.
               "add.f32 %2, 0:f32",  // -0 + 0 is 0.
               "sub.f32 %2, %2", "div.f32 %2, %2", "div.f32 %2, 3:f32", "eq.i1 %2, %2", "le.i1 %2, %2",
               "sdiv.i32 %0, %0",  // 0 / 0 is 0.
               "check_index.i64[0] 4:i64, 4:i64", "check_index.i64[0] -1:i64, 4:i64");
  stays("%9 = " + operation + "\nprint %9");
}

TEST_CASE("pairs that only look foldable are left alone") {
  stays("%8 = add.f32 %2, 1:f32\n%9 = add.f32 %8, 2:f32\nprint %9");
  stays("%8 = mul.f32 %2, %2\n%9 = add.f32 %8, %2\nprint %9");
  stays("%8 = lt.i1 %2, 1:f32\n%9 = xor.i1 %8, 1:i1\nprint %9");
  stays("%8 = add.i32 %0, 1:i32\n%9 = slt.i1 %0, %8\nprint %9");
  stays("%8 = trunc.i8 %0\n%9 = sext.i32 %8\nprint %9");
  stays("%8 = sext.i64 %0\n%9 = add.i64 %8, 1:i64\nprint %9");
}

TEST_CASE("pairs fold") {
  folds("%7 = add.i32 %0, 3:i32\n%8 = sub.i32 %7, 1:i32\n%9 = mul.i32 %8, 4:i32\nprint %9",
        "%8 = mul.i32 %0, 4:i32\n%9 = add.i32 %8, 8:i32\nprint %9");
  folds("%8 = add.i32 %0, %1\n%9 = sub.i32 %8, %0\nprint %9", "print %1");
  folds("%8 = slt.i1 %0, %1\n%9 = xor.i1 %8, 1:i1\nprint %9", "%9 = sle.i1 %1, %0\nprint %9");
  folds("%8 = slt.i1 %0, %1\n%9 = select.i32 %8, %1, %0\nprint %9", "%9 = smax.i32 %1, %0\nprint %9");
  folds("%8 = sext.i64 %0\n%9 = trunc.i32 %8\nprint %9", "print %0");
  folds("%8 = trunc.i32[1] index[0]:i64\n%9 = sext.i64 %8\nprint %9", "print index[0]:i64");
  folds("%8 = select.i32 %3, 1:i32, 2:i32\n%9 = mul.i32 %8, 4:i32\nprint %9",
        "%9 = select.i32 %3, 4:i32, 8:i32\nprint %9");
}

TEST_CASE("a repeated operation is shared") {
  folds("%8 = add.i32 %0, %1\n%9 = add.i32 %1, %0\nprint %8, %9", "%8 = add.i32 %0, %1\nprint %8, %8");
  folds("%8 = load.f32 %4, 0:i64\n%9 = load.f32 %4, 0:i64\nprint %8, %9", "%8 = load.f32 %4, 0:i64\nprint %8, %8");
  folds("store %4, 0:i64, %2\n%9 = load.f32 %4, 0:i64\nprint %9", "store %4, 0:i64, %2\nprint %2");
  stays("%8 = sub.i32 %0, %1\n%9 = sub.i32 %1, %0\nprint %8, %9");
}

TEST_CASE("a load is not shared across what may have written") {
  const std::string between = GENERATE(as<std::string>(), "store argument[0]:ptr, 0:i64, %2", "barrier",
                                       "if ^1 %3 { store %4, 0:i64, %2\nexit ^1 } else { exit ^1 }");
  stays("%8 = load.f32 %4, 0:i64\n" + between + "\n%9 = load.f32 %4, 0:i64\nprint %8, %9");
}

TEST_CASE("a load in a loop sees the store of the trip before") {
  stays(R"(store %4, 0:i64, 0:i32
    loop ^1 {
      %8 = load.i32 %4, 0:i64
      %9 = add.i32 %8, 1:i32
      store %4, 0:i64, %9
      if ^2 %3 { exit ^2 } else { exit ^1 }
      next
    })");
}

TEST_CASE("a branch whose way is known dissolves") {
  folds("if ^1 0:i1 { print %0\nexit ^1 } else { print %1\nexit ^1 }", "print %1");
  folds("require[assertion] %3\nif ^1 %3 { print %0\nexit ^1 } else { print %1\nexit ^1 }",
        "require[assertion] %3\nprint %0");
}

TEST_CASE("a cheap branch becomes a select, unless it touches memory") {
  folds("%9:i32 = if ^1 %3 { %8 = add.i32 %0, %1\nexit ^1 %8 } else { exit ^1 %0 }\nprint %9",
        "%8 = add.i32 %0, %1\n%9 = select.i32 %3, %8, %0\nprint %9");
  stays("%9:i32 = if ^1 %3 { %8 = load.i32 %4, 0:i64\nexit ^1 %8 } else { exit ^1 %0 }\nprint %9");
}

TEST_CASE("an early return becomes a select") {
  expect(rebuild, R"(function "f" (%0:i1, %1:f32) (f32) {
    if ^1 %0 { exit ^0 0:f32 } else { exit ^1 }
    %2 = neg.f32 %1
    exit ^0 %2
  })",
         R"(function "f" (%0:i1, %1:f32) (f32) {
    %2 = neg.f32 %1
    %3 = select.f32 %0, 0:f32, %2
    exit ^0 %3
  })");
}

TEST_CASE("nothing follows a requirement that cannot hold") {
  expect(rebuild, "function \"f\" () () { require[thrown] 0:i1\nbarrier\nexit ^0 }",
         "function \"f\" () () { require[thrown] 0:i1\nunreachable }");
}

}  // namespace
}  // namespace kc::test
