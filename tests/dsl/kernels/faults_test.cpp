#undef NDEBUG
#include <cassert>
#include <optional>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;
using kc::BoundsError;

TEST_CASE("a fault names its line, its array, its values and its index") {
  const kc::Array<int, 2> grid(size, 5);
  const std::string place = "faults_test.cpp:" + std::to_string(__LINE__ + 1) + ": ";
  const auto work = [=](int i) { grid(i, i == 53 ? 977 : 0) = 1; };
  CHECK_THAT(
      fault_of<BoundsError>(size, work, {.name = "mine"}),
      contains(place +
               "index 977 is outside 'grid', whose extent on axis 1 is 5, at launch index (53) of kernel 'mine'"));
  CHECK(fault_of<BoundsError>(53, work) == "no fault");
}

TEST_CASE("a check that was proved for one launch still guards the next") {
  const kc::Array<int> whole(size + 2), out(size);
  const auto inner = whole.slice(1, size + 1);
  for (const int shift : {0, 1, -1, INT32_MAX, INT32_MIN}) {
    CAPTURE(shift);
    CHECK((fault_of<BoundsError>(size, [=](int i) { inner[i + shift] = 1; }) == "no fault") == (shift == 0));
  }
  CHECK(whole[0] + whole[size + 1] == 0);
  for (const int trips : {0, size, size + 1}) {
    const auto sum = [=](int i) {
      for (int k = 0; k < trips; ++k) out[i] += inner[k];
    };
    CHECK((fault_of<BoundsError>(size, sum) == "no fault") == (trips <= size));
  }
}

TEST_CASE("a reshape on the host that does not fit gives both shapes") {
  CHECK_THROWS_WITH(counting<int>(12).reshape(3, 4).reshape(5, 2), contains("(3, 4)") && contains("(5, 2)"));
}

TEST_CASE("a pointer stays within what it was taken from") {
  const auto m = counting<int>(12).reshape(3, 4);
  const kc::Array<int> out(1);
  int reach = 0;
  const auto from_row = [&](int) { out[0] = (&m[1][0])[reach]; };
  const auto from_whole = [&](int) { out[0] = (&m(1, 0))[reach]; };
  reach = 4;
  CHECK_THAT(fault_of<BoundsError>(1, from_row), contains("reaches element 4 of the 4"));
  CHECK(fault_of<BoundsError>(1, from_whole) == "no fault");
  CHECK(out[0] == 8);
  reach = 1;
  CHECK_THAT(fault_of<BoundsError>(1, [&](int) { out[0] = (&m.transpose()[0][0])[reach]; }),
             contains("element 1 of the 1"));
  CHECK_THAT(fault_of<BoundsError>(2, [&](int i) { out[0] = *(i ? nullptr : &m(0, 0)); }), contains("is null"));
  const auto past_local = [&](int) {
    const int cells[2][2]{{1, 2}, {3, 4}};
    out[0] = cells[0][reach + 1];
  };
  CHECK_THAT(fault_of<BoundsError>(1, past_local), contains("index 2 is outside 'cells[0]'"));
}

TEST_CASE("a pointer that walks a row stops where its array or its row ends") {
  const auto whole = counting<int>(size * 40).reshape(size, 40), part = whole.slice<1>(0, 37);
  const kc::Array<int> out(size);
  const auto walk = [&](const kc::Array<int, 2>& rows, int length) {
    return fault_of<BoundsError>(size, [&](int i) {
      int sum = 0;
      for (const int* at = &rows(i, 0); at < &rows(i, 0) + length; ++at) sum += *at;
      out[i] = sum;
    });
  };
  CHECK(walk(part, 37) == "no fault");
  CHECK(out[1] == 37 * 58);
  CHECK(walk(part, -2) == "no fault");
  CHECK(out[1] == 0);
  CHECK_THAT(walk(part, 38), contains("element 37 of the 37"));
  CHECK(walk(whole, 40) == "no fault");
  CHECK_THAT(walk(whole, 41), contains("launch index (" + std::to_string(size - 1) + ")"));
}

TEST_CASE("what would throw or abort on the host is a fault") {
  const auto x = counting<int>(size);
  const auto checked = [=](int i) { assert(x[i] < 40); };
  CHECK_THAT(fault_of<kc::CheckError>(41, checked), contains("assertion failed: x[i] < 40, at launch index (40)"));
  CHECK_THAT(fault_of<kc::CheckError>(4, [=](int i) { x[i] = std::array{0, 1, 2}.at(i); }),
             contains("std::out_of_range"));
  CHECK_THAT(fault_of<kc::CheckError>(1, [=](int i) { x[i] = std::optional<int>().value(); }),
             contains("bad_optional_access"));
  CHECK_THAT(fault_of<kc::ArithmeticError>(size, [=](int i) { x[i] = 100 % (i - 66); }),
             contains("division of 100 by zero"));
  CHECK_THAT(fault_of<BoundsError>(size, [=](int i) { x.slice(i, i + 2)[0] = 1; }),
             contains("slice(66, 68, 1) is outside 'x'"));
}

TEST_CASE("a launch past a limit is refused before it runs") {
  const kc::Array<int> calls(1);
  CHECK_THAT(fault_of<kc::ShapeError>(129, [=](std::int8_t) { calls[0] = 1; }), contains("holds at most 127"));
  CHECK_THAT(fault_of<kc::ShapeError>(kc::Index{1} << 32, [=](int) { calls[0] = 1; }), contains("use kc::Index"));
  CHECK_THAT(fault_of<kc::ShapeError>(-1, [=](int) { calls[0] = 1; }), contains("negative"));
  for (const int length : {1 << 20, -1}) {
    const kc::Const n = length;
    const auto large = [=](int i) {
      const auto scratch = kc::local<int>(n);
      scratch[i] = 1;
      calls[0] = scratch[calls[0]];
    };
    CHECK_THAT(fault_of<kc::ShapeError>(1, large), contains(length < 0 ? "negative extent" : "the limit is 262144"));
  }
  CHECK(calls[0] == 0);
}
