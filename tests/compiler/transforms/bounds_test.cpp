// prove_bounds is sound if, wherever its guard passes, the body without checks does just what the checked body does.
#include <algorithm>

#include "compiler/schedule/lower.hpp"
#include "tests/compiler/ir/expect.hpp"
#include "tests/compiler/transforms/machine.hpp"

namespace kc::test {
namespace {

using namespace schedule;
using namespace transforms;

/// A kernel that prints what its check lets through. The code has the launch index as an int in %0, and the arguments
/// as ints: the extent m in %1, n in %2, and s in %3.
class Kernel {
 public:
  explicit Kernel(const std::string& code, Proof proof = Proof::Launch, bool fast_math = false)
      : checked_(module_of(R"(function "entry" () () {
          %0 = trunc.i32[1] index[0]:i64
          %1 = trunc.i32 argument[2]:i64
          %2 = trunc.i32 argument[3]:i64
          %3 = add.i32 argument[4]:i32, 0:i32
          )" + code + "\nexit ^0\n}")),
        proved_(prove(checked_, proof, fast_math)) {}

  struct Launch {
    std::int64_t first = 0, last = 0, m = 0, n = 0, s = 0;
  };

  /// Whether this launch runs with no check at all.
  bool is_fast(const Launch& launch) const {
    const auto is_check = [](const ir::Node& node) { return node.kind() == ir::Kind::Check; };
    return !ir::contains(proved_.body.entry().region(), is_check) && passes(launch);
  }

  /// The first launch, among all mixes of values at the edges, for which the guard is wrong.
  std::string counterexample() const {
    constexpr std::int64_t max = INT32_MAX, min = INT32_MIN;
    using Box = std::pair<std::int64_t, std::int64_t>;
    for (const auto& [first, last] : {Box{0, 0}, {0, 3}, {1, 4}, {3, 3}, {65535, 65537}, {max - 2, max}})
      for (const std::int64_t m : {0L, 1L, 3L, 4L, 5L, 8L, max, max + 1, 1L << 40, INT64_MAX})
        for (const std::int64_t n : {min, -1L, 0L, 1L, 3L, 4L, 5L, 7L, max - 1, max})
          for (const std::int64_t s : {min, -4L, -1L, 0L, 1L, 2L, 3L, 32768L, max - 3, max})
            if (!is_right({first, last, m, n, s}))
              return "first, last, m, n, s = " + Catch::Detail::stringify(std::vector{first, last, m, n, s});
    return "";
  }

  std::string body() const { return code_of(proved_.body); }

 private:
  static Inputs inputs_of(const Launch& l) { return {{0, 0, l.m, l.n, l.s}, l.first, l.last}; }
  bool passes(const Launch& launch) const { return run(proved_.guard.entry(), inputs_of(launch)).values.at(0); }

  bool is_right(const Launch& launch) const {
    if (!passes(launch)) return true;
    Inputs inputs = inputs_of(launch);
    for (inputs.index = launch.first; inputs.index <= launch.last; ++inputs.index)
      if (run(proved_.body.entry(), inputs, 12) != run(checked_.entry(), inputs, 12)) return false;
    return true;
  }

  ir::Module checked_;
  Proved proved_;
};

/// Checks the int `index` against m.
std::string access(const std::string& index, const std::string& widen = "sext") {
  return "\n%90 = " + widen + ".i64 " + index + "\n%91 = check_index.i64[0] %90, argument[2]:i64\nprint %91\n";
}

/// `for (int %10 = start; test; %10 += step) a[%10]`
std::string for_loop(const std::string& start, const std::string& test, const std::string& step) {
  return "loop ^1 (%10:i32) " + start + " {\n%11 = " + test + "\nif ^2 %11 { exit ^2 } else { exit ^1 }" +
         access("%10") + "%12 = add.i32 %10, " + step + "\nnext %12\n}";
}

/// `do a[%10]; while (%12 = %10 + step, test)`
std::string do_loop(const std::string& start, const std::string& test, const std::string& step) {
  return "loop ^1 (%10:i32) " + start + " {" + access("%10") + "%12 = add.i32 %10, " + step + "\n%11 = " + test +
         "\nif ^2 %11 { exit ^2 } else { exit ^1 }\nnext %12\n}";
}

TEST_CASE("a[i] needs no check up to the last element, and no further") {
  const Kernel kernel(access("%0"));
  CHECK(kernel.body() == "function \"\" () () {\n  print index[0]:i64\n  exit ^0\n}\n");
  CHECK(kernel.is_fast({.last = 9, .m = 10}));
  CHECK_FALSE(kernel.is_fast({.last = 10, .m = 10}));
  CHECK_FALSE(kernel.is_fast({.last = 0, .m = 0}));
}

TEST_CASE("a[i + s] is held to both ends, and to what an int holds") {
  const Kernel kernel("%4 = add.i32 %0, %3" + access("%4"));
  CHECK(kernel.is_fast({.first = 1, .last = 10, .m = 10, .s = -1}));
  CHECK_FALSE(kernel.is_fast({.first = 0, .last = 9, .m = 10, .s = -1}));
  CHECK_FALSE(kernel.is_fast({.first = 0, .last = 9, .m = 10, .s = 1}));
  CHECK(kernel.is_fast({.last = INT32_MAX - 1, .m = 1L << 40, .s = 1}));
  CHECK_FALSE(kernel.is_fast({.last = INT32_MAX, .m = 1L << 40, .s = 1}));
}

TEST_CASE("an index that follows from a float keeps its check under fast_math") {
  const std::string code = "%4 = stof.f32 %2\n%5 = stof.f32 %3\n%6 = div.f32 %4, %5\n%7 = ftos.i32 %6" + access("%7");
  CHECK(Kernel(code).is_fast({.m = 3, .n = 14, .s = 5}));
  CHECK_FALSE(Kernel(code, Proof::Launch, true).is_fast({.m = 3, .n = 14, .s = 5}));
}

TEST_CASE("a product that overflows 64 bits does not fool the guard") {
  const Kernel kernel(
      "%4 = mul.i64 index[0]:i64, argument[3]:i64\n%5 = check_index.i64[0] %4, argument[2]:i64\nprint %5");
  CHECK(kernel.is_fast({.last = 4, .m = INT64_MAX, .n = 1L << 60}));
  CHECK_FALSE(kernel.is_fast({.last = 4, .m = INT64_MAX, .n = 1L << 62}));
}

TEST_CASE("loops need no check when they stay inside") {
  const Kernel up(for_loop("0:i32", "slt.i1 %10, %2", "1:i32"));
  CHECK(up.is_fast({.m = 10, .n = 10}));
  CHECK(up.is_fast({.m = 10, .n = -5}));
  CHECK(up.is_fast({.m = 0, .n = 0}));
  CHECK_FALSE(up.is_fast({.m = 10, .n = 11}));

  const Kernel inclusive(for_loop("0:i32", "sle.i1 %10, %2", "1:i32"));
  CHECK(inclusive.is_fast({.m = 10, .n = 9}));
  CHECK_FALSE(inclusive.is_fast({.m = 10, .n = 10}));
  CHECK_FALSE(inclusive.is_fast({.m = 1L << 40, .n = INT32_MAX}));

  const Kernel down(for_loop("%2", "sle.i1 %3, %10", "-1:i32"));
  CHECK(down.is_fast({.m = 10, .n = 9, .s = 0}));
  CHECK_FALSE(down.is_fast({.m = 10, .n = 9, .s = -1}));
}

TEST_CASE("a stepped loop is held to the last index that it reaches") {
  const Kernel kernel(for_loop("0:i32", "slt.i1 %10, %2", "4:i32"));
  CHECK(kernel.is_fast({.m = 9, .n = 12}));
  CHECK_FALSE(kernel.is_fast({.m = 8, .n = 12}));
  CHECK_FALSE(kernel.is_fast({.m = 12, .n = 13}));
  CHECK_FALSE(kernel.is_fast({.m = 1L << 40, .n = INT32_MAX}));
}

TEST_CASE("a loop that ends on != must meet its end") {
  const Kernel unit(for_loop("%3", "ne.i1 %10, %2", "1:i32"));
  CHECK(unit.is_fast({.m = 10, .n = 10, .s = 2}));
  CHECK_FALSE(unit.is_fast({.m = 10, .n = 1, .s = 2}));

  const Kernel stepped(for_loop("0:i32", "ne.i1 %10, %2", "4:i32"));
  CHECK(stepped.is_fast({.m = 9, .n = 12}));
  CHECK_FALSE(stepped.is_fast({.m = 100, .n = 10}));
}

TEST_CASE("the user's own test counts") {
  const Kernel kernel("%4 = slt.i1 %0, %2\nif ^1 %4 { exit ^1 } else { exit ^0 }" + access("%0"));
  CHECK(kernel.is_fast({.last = 1000, .m = 10, .n = 10}));
  CHECK_FALSE(kernel.is_fast({.last = 1000, .m = 10, .n = 11}));
}

TEST_CASE("a divisor that is an argument is checked once") {
  const Kernel kernel("%4 = ne.i1 %3, 0:i32\nrequire[division] %4");
  CHECK(kernel.is_fast({.s = 3}));
  CHECK_FALSE(kernel.is_fast({.s = 0}));
}

TEST_CASE("an index that comes from memory keeps its check") {
  CHECK_THAT(Kernel("%4 = load.i32 argument[1]:ptr, 0:i64" + access("%4")).body(), contains("check_index"));
}

TEST_CASE("the interior of a stencil needs no clamps") {
  const std::string code = "%4 = add.i32 %0, %3\n%5 = smax.i32 %4, 0:i32\n%6 = smin.i32 %5, %2" + access("%6");
  CHECK(Kernel(code).is_fast({.last = 9, .m = 10, .n = 9, .s = -1}));
  const Kernel interior(code, Proof::Interior);
  CHECK_THAT(interior.body(), !contains("smax") && !contains("smin"));
  CHECK(interior.is_fast({.first = 1, .last = 10, .m = 10, .n = 9, .s = -1}));
  CHECK_FALSE(interior.is_fast({.first = 0, .last = 9, .m = 10, .n = 9, .s = -1}));
}

void expect_sound(const std::string& code, Proof proof = Proof::Launch) {
  INFO(code);
  CHECK(Kernel(code, proof).counterexample() == "");
}

TEST_CASE("the guard is sound for arithmetic") {
  for (const std::string op : {"add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "ashr", "lshr", "smin", "smax"}) {
    expect_sound("%4 = " + op + ".i32 %0, %3" + access("%4"));
    expect_sound("%4 = add.i32 %0, %2\n%5 = " + op + ".i32 %4, %3" + access("%5"));
  }
  expect_sound("%4 = sub.i32 %2, %0" + access("%4"));
  expect_sound("%4 = mul.i32 %0, %0" + access("%4"));
  expect_sound("%4 = mul.i32 %0, -2:i32\n%5 = add.i32 %4, %2" + access("%5"));
  expect_sound("%4 = shl.i32 %0, 15:i32" + access("%4"));
  expect_sound("%4 = add.i32 %0, %3\n%5 = and.i32 %4, 4:i32" + access("%5"));
  expect_sound("%4 = add.i32 %0, %3" + access("%4", "zext"));
  expect_sound("%4 = trunc.i16 %0" + access("%4"));
  expect_sound("%4 = trunc.i16 %0" + access("%4", "zext"));
}

TEST_CASE("the guard is sound under each test that the user may write") {
  for (const Proof proof : {Proof::Launch, Proof::Interior}) {
    for (const std::string op : {"slt", "sle", "ult", "ule", "eq", "ne"}) {
      for (const std::string operands : {"%4, %2", "%2, %4", "%4, 1:i32", "%4, %1"}) {
        const std::string test = "%4 = add.i32 %0, %3\n%5 = " + op + ".i1 " + operands + "\nif ^1 %5 {";
        expect_sound(test + access("%4") + "exit ^1 } else { exit ^1 }", proof);
        expect_sound(test + "exit ^0 } else { exit ^1 }" + access("%4"), proof);
      }
    }
  }
  expect_sound("%4 = add.i32 %0, %3\n%5 = smax.i32 %4, 0:i32\n%6 = smin.i32 %5, %2" + access("%6"), Proof::Interior);
}

TEST_CASE("the guard is sound for loops") {
  for (const std::string step : {"1:i32", "3:i32", "-1:i32", "-2:i32", "1073741824:i32", "%3"}) {
    for (const std::string op : {"slt", "sle", "ult", "ne"}) {
      const std::string start = step == "%3" ? "%0" : "%3";
      const bool down = step.starts_with('-');
      const auto test = [&](const std::string& k) { return op + ".i1 " + (down ? "%2, " + k : k + ", %2"); };
      expect_sound(for_loop(start, test("%10"), step));
      expect_sound(do_loop(start, test("%12"), step));
      expect_sound(do_loop("%0", test("%10"), step));
    }
  }
  expect_sound(for_loop("%3", "sle.i1 %10, %0", "1:i32"));
  expect_sound(for_loop("%3", "ne.i1 %10, %0", "1:i32"));
  expect_sound(for_loop("%3", "slt.i1 %10, %2", "-1:i32"));
}

TEST_CASE("a counter that wraps does not keep to multiples of its step") {
  expect_sound(R"(loop ^1 (%10:i32) 0:i32 {
    print %10
    %11 = ult.i1 %10, %2
    if ^2 %11 {)" +
               access("%10") + R"(exit ^2 } else { exit ^2 }
    %12 = add.i32 %10, 1073741825:i32
    next %12
  })");
}

TEST_CASE("a counter that follows one that wraps does not keep to multiples of its step") {
  expect_sound(R"(loop ^1 (%10:i32, %20:i32) 0:i32, 1:i32 {
    print %10
    %11 = ult.i1 %10, %2
    if ^2 %11 {)" +
               access("%20") + R"(exit ^2 } else { exit ^2 }
    %12 = add.i32 %10, 1073741825:i32
    %22 = add.i32 %20, 1073741825:i32
    next %12, %22
  })");
}

/// The loop of `for_loop`, with a second counter from `start` in steps of `step` as the index.
std::string follower(const std::string& first, const std::string& test, const std::string& pace,
                     const std::string& start, const std::string& step) {
  return "loop ^1 (%10:i32, %20:i32) " + first + ", " + start + " {\n%11 = " + test +
         "\nif ^2 %11 { exit ^2 } else { exit ^1 }" + access("%20") + "%12 = add.i32 %10, " + pace +
         "\n%22 = add.i32 %20, " + step + "\nnext %12, %22\n}";
}

TEST_CASE("a counter keeps pace with one that has another step") {
  const Kernel up(follower("0:i32", "slt.i1 %10, %2", "2:i32", "%0", "%3"));
  CHECK(up.is_fast({.last = 1, .m = 14, .n = 9, .s = 3}));
  CHECK_FALSE(up.is_fast({.last = 1, .m = 13, .n = 9, .s = 3}));
  const Kernel down(follower("%2", "ne.i1 %10, 0:i32", "-1:i32", "0:i32", "4:i32"));
  CHECK(down.is_fast({.m = 17, .n = 5}));
  CHECK_FALSE(down.is_fast({.m = 16, .n = 5}));
  for (const std::string step : {"1:i32", "-2:i32", "1073741825:i32", "%3"}) {
    for (const std::string op : {"slt", "sle", "ult", "ne"}) {
      expect_sound(follower("1:i32", op + ".i1 %10, %2", "3:i32", "%0", step));
      expect_sound(follower("%2", op + ".i1 1:i32, %10", "-1:i32", "%0", step));
      expect_sound(follower("%3", op + ".i1 %10, %0", "2:i32", "4:i32", step));
    }
  }
}

TEST_CASE("an index under the mask n - 1 is below n") {
  const Kernel kernel("%4 = add.i32 %0, %3\n%5 = add.i32 %2, -1:i32\n%6 = and.i32 %4, %5" + access("%6"));
  CHECK(kernel.is_fast({.last = 99, .m = 8, .n = 8, .s = -1}));
  CHECK_FALSE(kernel.is_fast({.last = 99, .m = 7, .n = 8, .s = -1}));
  CHECK(kernel.counterexample().empty());
}

TEST_CASE("the terms that a pointer shares with its lower bound cancel") {
  // (i * n + i + s) - (n > 4 ? 0 : i * n)
  const Kernel kernel(R"(%4 = mul.i64 index[0]:i64, argument[3]:i64
    %5 = add.i64 %4, index[0]:i64
    %6 = sext.i64 %3
    %7 = add.i64 %5, %6
    %8 = slt.i1 4:i32, %2
    %9 = select.i64 %8, 0:i64, %4
    %10 = sub.i64 %7, %9
    %11 = check_pointer.i64[1] %10, argument[2]:i64
    print %11)");
  CHECK(kernel.is_fast({.last = 3, .m = 5, .n = 4, .s = 1}));
  CHECK_FALSE(kernel.is_fast({.last = 3, .m = 4, .n = 4, .s = 1}));
  CHECK(kernel.is_fast({.last = 3, .m = 20, .n = 5, .s = 1}));
  CHECK_FALSE(kernel.is_fast({.last = 3, .m = 19, .n = 5, .s = 1}));
  CHECK(kernel.counterexample().empty());
}

TEST_CASE("an unsigned counter may go down in steps, if its test keeps it from passing 0") {
  const Kernel kernel(for_loop("%2", "ule.i1 %3, %10", "-3:i32"));
  CHECK(kernel.is_fast({.m = 10, .n = 9, .s = 3}));
  CHECK_FALSE(kernel.is_fast({.m = 10, .n = 8, .s = 2}));
  CHECK(kernel.counterexample().empty());
}

TEST_CASE("a loop over tiles needs no check if the tiles fill the array") {
  const Kernel kernel(R"(loop ^1 (%10:i32) 0:i32 {
      %11 = slt.i1 %10, %2
      if ^2 %11 { exit ^2 } else { exit ^1 }
      print %10
      loop ^3 (%12:i32) 0:i32 {
        %13 = slt.i1 %12, %3
        if ^4 %13 { exit ^4 } else { exit ^3 }
        %14 = add.i32 %10, %12)" +
                      access("%14") + "%15 = add.i32 %12, 1:i32\nnext %15\n}\n%16 = add.i32 %10, %3\nnext %16\n}");
  CHECK(kernel.is_fast({.m = 12, .n = 12, .s = 4}));
  CHECK_FALSE(kernel.is_fast({.m = 13, .n = 13, .s = 4}));
  CHECK(kernel.counterexample().empty());
}

/// `for (int %10 = 0, %20 = index; %10 < trips; ++%10) a[%20]`, where `update` computes the next place as %29.
Kernel moving_place(const std::string& trips, const std::string& update) {
  return Kernel("loop ^1 (%10:i32, %20:i32) 0:i32, %0 {\n%11 = slt.i1 %10, " + trips +
                    "\nif ^2 %11 { exit ^2 } else { exit ^1 }" + access("%20") + update +
                    "\n%12 = add.i32 %10, 1:i32\nnext %12, %29\n}",
                Proof::Interior);
}

TEST_CASE("a place that some trips advance needs no check if there is room for all of them") {
  for (const std::string update :
       {"%22 = zext.i32 %21\n%29 = add.i32 %20, %22", "%22 = add.i32 %20, 1:i32\n%29 = select.i32 %21, %22, %20"}) {
    CAPTURE(update);
    const Kernel kernel = moving_place("%2", "%21 = ne.i1 %10, %3\n" + update);
    CHECK(kernel.is_fast({.last = 2, .m = 12, .n = 10}));
    CHECK_FALSE(kernel.is_fast({.last = 3, .m = 12, .n = 10}));
    CHECK(kernel.counterexample().empty());
  }
}

TEST_CASE("a place in a ring needs no check if it starts there, and the array holds the ring") {
  const std::string one = "%21 = add.i32 %20, 1:i32\n", some = "%21 = add.i32 %20, %3\n";
  for (const std::string& update :
       {one + "%22 = eq.i1 %21, %2\n%29 = select.i32 %22, 0:i32, %21",
        one + "%22 = slt.i1 %21, %2\n%29 = select.i32 %22, %21, 0:i32", some + "%29 = srem.i32 %21, %2",
        some + "%22 = sle.i1 %2, %21\n%23 = sub.i32 %21, %2\n%29 = select.i32 %22, %23, %21"}) {
    CAPTURE(update);
    const Kernel kernel = moving_place("9:i32", update);
    CHECK(kernel.is_fast({.last = 4, .m = 5, .n = 5, .s = 2}));
    CHECK_FALSE(kernel.is_fast({.last = 5, .m = 5, .n = 5, .s = 2}));
    CHECK_FALSE(kernel.is_fast({.last = 4, .m = 5, .n = 6, .s = 2}));
    CHECK(kernel.counterexample().empty());
  }
  const Kernel leaping = moving_place("9:i32", some + "%22 = eq.i1 %21, %2\n%29 = select.i32 %22, 0:i32, %21");
  CHECK_FALSE(leaping.is_fast({.m = 5, .n = 5, .s = 2}));
  CHECK(leaping.counterexample().empty());
}

TEST_CASE("what is known of a loop's limit on this trip says nothing of earlier trips") {
  expect_sound(R"(loop ^1 (%10:i32, %11:i32) 0:i32, 18:i32 {
    %12 = ult.i1 %11, 1:i32
    if ^2 %12 {)" +
               access("%10") + R"(exit ^2 } else { exit ^2 }
    %13 = slt.i1 %10, %11
    if ^3 %13 { exit ^3 } else { exit ^1 }
    %14 = add.i32 %10, 1:i32
    %15 = add.i32 %11, -6:i32
    next %14, %15
  })");
}

}  // namespace
}  // namespace kc::test
