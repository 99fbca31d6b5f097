// An operand whose value is not needed is still evaluated, once, if C++ says so.
#include <cmath>
#include <cstring>

#include "tests/dsl/kernels/support.hpp"

#pragma clang diagnostic ignored "-Wvla-cxx-extension"
#pragma clang diagnostic ignored "-Wunused-value"
#pragma clang diagnostic ignored "-Wunevaluated-expression"

using namespace kc::test;

namespace {

int next(int& count) { return count++; }

struct Holder {
  enum { Kind = -4 };
  static constexpr int limit = 9;
  static int twice(int v) { return 2 * v; }
};

Holder hold(int& count) { return ++count, Holder{}; }

/// Appends a digit to `log` when it is made and another when it ends.
struct Witness {
  unsigned& log;
  explicit Witness(unsigned& to) : log(to) { log = log * 7 + 1; }
  ~Witness() { log = log * 7 + 2; }
};

struct Cell {
  unsigned seen;
  Cell(unsigned& log) : seen(log) {}
};

/// Adds to the object that it was lent to when it ends.
struct Loan {
  int* mark = nullptr;
  ~Loan() { ++*mark; }
};

struct Marked {
  int mark = 5;
  Marked(Loan&& loan = Loan()) { loan.mark = &mark; }
};

int bump(int n, const int row[n++]) { return n * 10 + row[0]; }
int corner(int n, int m, const int grid[n++][++m]) { return n * 1000 + m * 100 + int(sizeof *grid); }

int first_of(int value, ...) { return value; }
void increment(int* value) { ++*value; }

}  // namespace

TEST_CASE("a builtin evaluates each of its arguments once") {
  const auto x = scrambled();
  check_against_host([=](int i) {
    int count = i % 5, cells[9]{};
    __builtin_prefetch(&x[next(count)]);
    __builtin_prefetch(cells + [&] { return count++ % 2; }());
    const long hinted = __builtin_expect(i, next(count)) + __builtin_expect_with_probability(i, next(count), 0.5);
    const void* aligned = __builtin_assume_aligned(cells, 4, 4 * next(count));
    const bool is_nan = std::isnan(__builtin_nanf((next(count), "")));
    std::memcpy(cells + next(count) % 2, cells + 4 + next(count) % 2, 0 * next(count));
    const int kind = __builtin_fpclassify(0, 1, 2, 3, 4, float(next(count)));
    return std::array<long, 5>{count, hinted, aligned == cells, is_nan, kind};
  });
}

TEST_CASE("a prefetch of an element past the end is no fault, and its index is evaluated") {
  const auto x = scrambled();
  const auto counts = kc::generate(size, [=](int i) {
    __builtin_prefetch(&x[x[i + size] + next(i)]);
    return i;
  });
  CHECK(counts.to_vector() == counting<int>(size, 1).to_vector());
}

TEST_CASE("what C++ does not evaluate has no effect") {
  check_against_host([](int i) {
    const int sum = sizeof(i++) + noexcept(next(i)) + alignof(int[i++]) + __builtin_constant_p(i++);
    return std::array{sum, i, __builtin_constant_p(size + 1)};
  });
}

TEST_CASE("the object of an enumerator or a static member is evaluated") {
  check_against_host([](int i) {
    const Holder holders[2]{};
    const Holder* at = holders;
    int sum = hold(i).Kind;
    sum += at++->Kind;
    sum += hold(i).limit;
    sum += hold(i).twice(1);
    sum += (*hold(i).twice)(2);
    sum += (&hold(i).twice)(3);
    return std::array<long, 3>{sum, i, at - holders};
  });
}

TEST_CASE("the temporaries of a list end together, after its last element") {
  check_against_host([](int i) {
    unsigned log = i;
    const Cell pair[2]{(Witness(log), Cell(log)), (i % 2 ? Witness(log).log : log)};
    return std::array{pair[0].seen, pair[1].seen, log};
  });
}

TEST_CASE("the temporaries of one element's default arguments end before the next element is built") {
  check_against_host([](int i) {
    Marked few[3], many[100], listed[100]{};
    return std::array{few[i % 3].mark, many[i].mark, listed[i].mark};
  });
}

TEST_CASE("the bound of a variable-length array is evaluated where it is written") {
  check_against_host([](int i) {
    const int cells[24]{i, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    int n = i % 3 + 1;
    using Row = int[n++];
    typedef Row Block[next(n)];
    const std::size_t bytes = sizeof(Row) + 100 * sizeof(Block) + 10000 * sizeof(char[n++]);
    (void)(const int(*)[n++])cells;
    return std::array<std::size_t, 4>{bytes, std::size_t(n), std::size_t(bump(i, cells)),
                                      std::size_t(corner(2, i % 4 + 1, nullptr))};
  });
}

TEST_CASE("a pointer to a variable-length array steps by its size") {
  const auto x = scrambled();
  check_against_host([=](int i) {
    int n = i % 4 + 2;
    const auto rows = (const int(*)[n]) & x[0];
    const auto cube = (const int(*)[2][n]) & x[0];
    n = 100;
    auto last = rows + 5;
    --last;
    return std::array<long, 5>{rows[3][i % 2], (*last)[1], &(*last)[0] - &rows[0][0], cube[2][1][1],
                               long(sizeof *rows)};
  });
  const auto at = [=](int row, int column, int n) {
    return fault_of<kc::BoundsError>(1, [=](int) { x[0] = ((int(*)[n]) & x[0])[row][column]; });
  };
  CHECK(at(5, 9, 10) == "no fault");
  CHECK(at(0, 10, 10) != "no fault");
  CHECK(at(7, 0, 10) != "no fault");
  CHECK(at(1, 0, -10) != "no fault");
}

TEST_CASE("a function pointer may be cast away and back") {
  check_against_host([](int i) {
    const auto hidden = reinterpret_cast<void (*)()>(next);
    reinterpret_cast<int (*)(int&)>(hidden)(i);
    reinterpret_cast<void (*)(void*)>(increment)(&i);
    int (*const variadic)(int, ...) = first_of;
    const int first = variadic(3, next(i), 0.5);
    return first + i;
  });
}

TEST_CASE("a discarded object is destroyed before the temporaries that it was made from") {
  struct Digit {
    int* number;
    int digit;
    ~Digit() { *number = *number * 10 + digit; }
    Digit following() const { return {number, digit + 1}; }
  };
  check_against_host([](int i) {
    int chained = 0, listed = 0, chosen = 0, stepped = 0;
    Digit{&chained, 1}.following().following();
    Digit{&listed, 1}, Digit{&listed, 2};
    i % 2 ? Digit{&chosen, 1}.following() : Digit{&chosen, 5}.following();
    for (int k = 0; k++ < 2; Digit{&stepped, k}.following()) {
    }
    return std::array{chained, listed, chosen, stepped};
  });
}
