#include "compiler/analysis/waiting_loops.hpp"
#include "compiler/transforms/transforms.hpp"
#include "tests/compiler/ir/expect.hpp"

using namespace kc;
using namespace kc::test;
using transforms::suspend_waiting_loops;

namespace {

/// A loop that swaps 1 into the first array, does `work`, and ends when %2 is true.
std::string polling(const std::string& work) {
  return entry(R"(loop ^1 (%9:i32) 0:i32 {
    %1 = atomic_swap.i32 argument[0]:ptr, 0:i64, 1:i32
    )" + work + R"(
    if ^2 %2 {
      exit ^1
    } else {
      exit ^2
    }
    %8 = add.i32 %9, 1:i32
    next %8
  })");
}

bool waits(const std::string& code) { return !analysis::find_waiting_loops(module_of(code)).empty(); }

}  // namespace

TEST_CASE("a loop waits if its end may depend on what an atomic returns") {
  CHECK(waits(polling("%2 = eq.i1 %1, 0:i32")));
  CHECK(waits(polling(R"(store argument[1]:ptr, index[0]:i64, %1
    %3 = load.i32 argument[1]:ptr, index[1]:i64
    %2 = eq.i1 %3, 0:i32)")));
  CHECK(!waits(polling("%2 = eq.i1 %9, argument[4]:i32")));
  CHECK(!waits(polling(R"(print %1
    %3 = load.i32 argument[1]:ptr, index[0]:i64
    %2 = eq.i1 %9, %3)")));
}

TEST_CASE("a loop that does not wait is left alone") {
  expect_unchanged(suspend_waiting_loops, polling("print %1\n%2 = eq.i1 %9, argument[4]:i32"));
}

TEST_CASE("a lane that has spun for long leaves, and is resumed after a pause") {
  expect(suspend_waiting_loops, entry(R"(
    %0 = load.i32 argument[1]:ptr, 0:i64
    loop ^1 () {
      %1 = atomic_swap.i32 argument[0]:ptr, 0:i64, 1:i32
      %2 = eq.i1 %1, 0:i32
      if ^2 %2 {
        exit ^1
      } else {
        exit ^2
      }
      next
    }
    print %0)"),
         entry(R"(
    loop ^1 (%0:i32, %1:i32, %2:i32) 0:i32, undefined:i32, undefined:i32 {
      %3:i32, %4:i32 = block ^2 {
        %5 = eq.i1 %0, 0:i32
        %6:i32 = if ^3 %5 {
          %7 = load.i32 argument[1]:ptr, 0:i64
          exit ^3 %7
        } else {
          exit ^3 %1
        }
        %8 = select.i32 %5, 0:i32, %2
        %9 = sle.i1 %0, 1:i32
        if ^4 %9 {
          loop ^5 (%10:i32) %8 {
            %11 = atomic_swap.i32 argument[0]:ptr, 0:i64, 1:i32
            %12 = eq.i1 %11, 0:i32
            if ^6 %12 {
              exit ^5
            } else {
              exit ^6
            }
            %13 = eq.i1 %10, 64:i32
            if ^7 %13 {
              exit ^2 %6, %10
            } else {
              exit ^7
            }
            %14 = add.i32 %10, 1:i32
            next %14
          }
          exit ^4
        } else {
          exit ^4
        }
        print %6
        exit ^1
      }
      pause
      next 1:i32, %3, %4
    })"));
}
