// Kernels in IR text, which both the source tests and the device tests use.
#pragma once
#include <string>

namespace kc::test {

/// The arguments 0 to 6 of every kernel: a, its extent, b, its extent, c, n, and if it is used, table. See Captures.
inline std::string module_text(const std::string& functions, int rank = 1, int element_size = 4) {
  std::string limits = "9223372036854775807";
  for (int axis = 1; axis < rank; ++axis) limits += ", 9223372036854775807";
  const bool has_table = functions.find("argument[6]") != std::string::npos;
  const std::string array = " " + std::to_string(element_size) + " 1\n";
  return "file \"app.cpp\"\nkernel \"test\" [" + limits + "] at 0:1:1\n" +                        //
         "argument \"a\" buffer ptr 0 0" + array + "argument \"a.extent0\" extent i64 0 16\n" +   //
         "argument \"b\" buffer ptr 0 32" + array + "argument \"b.extent0\" extent i64 0 48\n" +  //
         "argument \"c\" buffer ptr 0 64" + array + "argument \"n\" scalar i64 0 96\n" +          //
         (has_table ? "argument \"table\" table ptr 0 104 16 0\n" : "") + functions;
}

/// a[i] = b[i] + n
inline const std::string add_text = R"(function "add" () () {
  %0 = check_index.i64[0] index[0]:i64, argument[3]:i64 at 0:7:3 "b"
  %1 = mul.i64 %0, 4:i64
  %2 = load.i32 argument[2]:ptr, %1
  %3 = trunc.i32 argument[5]:i64
  %4 = add.i32 %2, %3
  %5 = check_index.i64[0] index[0]:i64, argument[1]:i64 at 0:8:3 "a"
  %6 = mul.i64 %5, 4:i64
  store argument[0]:ptr, %6, %4 at 0:8:3
  exit ^0
})";

/// a[i] = table[i]
inline const std::string look_up_text = R"(function "f" () () {
  %0 = mul.i64 index[0]:i64, 4:i64
  %1 = load.i32 argument[6]:ptr, %0
  store argument[0]:ptr, %0, %1
  exit ^0
})";

/// a[i] = the Fibonacci number i, by a loop whose variables change places.
inline const std::string fibonacci_text = R"(function "fibonacci" () () {
  %0:i32 = loop ^1 (%1:i64 "k", %2:i32 "low", %3:i32 "high") 0:i64, 1:i32, 0:i32 {
    %4 = slt.i1 %1, index[0]:i64
    if ^2 %4 {
      exit ^2
    } else {
      exit ^1 %3
    }
    %5 = add.i32 %2, %3
    %6 = add.i64 %1, 1:i64
    next %6, %3, %5
  }
  %7 = mul.i64 index[0]:i64, 4:i64
  store argument[0]:ptr, %7, %0
  exit ^0
})";

/// a[i] = 10 * x + y for the first x and y below 10 whose product is i, or -1.
inline const std::string factors_text = R"(function "factors" () () {
  %0:i64 "found" = loop ^1 (%1:i64 "x") 0:i64 {
    %2 = eq.i1 %1, 10:i64
    if ^2 %2 {
      exit ^1 -1:i64
    } else {
      exit ^2
    }
    loop ^3 (%3:i64 "y") 0:i64 {
      %4 = slt.i1 %3, 10:i64
      if ^4 %4 {
        exit ^4
      } else {
        exit ^3
      }
      block ^5 {
        %5 = mul.i64 %1, %3
        %6 = ne.i1 %5, index[0]:i64
        if ^6 %6 {
          exit ^5
        } else {
          exit ^6
        }
        %7 = mul.i64 %1, 10:i64
        %8 = add.i64 %7, %3
        exit ^1 %8
      }
      %9 = add.i64 %3, 1:i64
      next %9
    }
    %10 = add.i64 %1, 1:i64
    next %10
  }
  %11 = mul.i64 index[0]:i64, 4:i64
  %12 = trunc.i32 %0
  store argument[0]:ptr, %11, %12
  exit ^0
})";

}  // namespace kc::test
