// Every form of initialiser, against the host.
#include "tests/dsl/kernels/support.hpp"

#pragma clang diagnostic ignored "-Wc99-designator"
#pragma clang diagnostic ignored "-Winitializer-overrides"
#pragma clang diagnostic ignored "-Wmissing-field-initializers"

using namespace kc::test;

namespace {

struct Label {
  int id = 1;
  char plain[9] = "abcdefgh", padded[300] = "xy", braced[4]{"uvw"}, empty[2] = "";
  char16_t wide[4] = u"\u1234z";
  char rows[2][3] = {"pq", "r"};

  int digest(int i) const {
    return id + plain[i % 9] + 3 * padded[i * 4] + 5 * braced[i % 4] + empty[i % 2] + wide[i % 4] + rows[i % 2][i % 3];
  }
};

struct BuiltLabel : Label {
  char own[4] = "own";
  union {
    char letters[4] = "uni";
    int number;
  };
  explicit BuiltLabel(int i) : Label{i} {}
};

template <int N>
struct Padded {
  char text[N] = "pad";
};

struct Point {
  int x, y;
};

struct Segment {
  Point from, to;
  int marks[3];
};

Point point(int i) { return {i, 2 * i + 1}; }

struct Chain {
  int first, second = first + 1;
  unsigned low : 3 = second;
  int : 2;
  int high : 9 = -second;
  Point last{second, this->first};
};

struct Base {
  int value;
  Base(int a, Point b = {7, 8}) : value(a + b.y) {}
};

struct Heir : Base {
  using Base::Base;
  char tag[3] = "ok";
  int twice = 2 * value;
};

constexpr int early = 1, late = 2;
constexpr const int* choose() { return std::is_constant_evaluated() ? &early : &late; }
consteval const int& chosen() { return *choose(); }

}  // namespace

TEST_CASE("a string may be a default member initialiser") {
  check_against_host([](int i) {
    Label plain, some[2]{{i}};
    const Label listed{}, designated{.id = i, .braced = "k"}, parenthesised(i);
    const BuiltLabel built(i);
    return std::array{plain.digest(i),      Label().digest(i),       listed.digest(i),
                      designated.digest(i), parenthesised.digest(i), some[i % 2].digest(i),
                      built.digest(i),      int{built.own[i % 4]},   int{built.letters[i % 4]}};
  });
}

TEST_CASE("the instances of a template pad one string to their own lengths") {
  const auto got = kc::generate(40, [](int i) { return Padded<4>().text[i % 4] + Padded<40>().text[i]; });
  for (int i = 0; i < 40; ++i) CHECK(got[i] == "pad"[std::min(i, 3)] + "pad"[i % 4]);
}

TEST_CASE("an aggregate is built through whatever wraps its initialiser") {
  check_against_host([](int i) {
    const Point marked = __extension__ point(i), picked = __builtin_choose_expr(1, point(i + 1), 0);
    const Point selected = _Generic(i, int: point(i + 2)), literal = (Point){i, 3};
    const Point block = __extension__({
      const int k = i * i;
      point(k);
    });
    const char text[4] = __extension__ "ext";
    return std::array{marked.y, picked.y, selected.y, literal.x, block.y, int{text[i % 4]}};
  });
}

TEST_CASE("a designator may skip elements, or override part of an earlier initialiser") {
  check_against_host([](int i) {
    const int sparse[6]{[1] = i, [4] = -i};
    const Segment line{.from = point(i), .from.y = 5, .to.y = i, .marks[1] = 9};
    return std::array{sparse[i % 6], line.from.x, line.from.y, line.to.x, line.to.y, line.marks[i % 3]};
  });
}

TEST_CASE("a default member initialiser sees the members before it") {
  check_against_host([](int i) {
    const Chain braced{i}, parenthesised(i, 5), filled[70]{{i}, {2, i}};
    const Heir heir(i), other(1, point(i));
    const auto digest = [](const Chain& c) { return c.second + 7 * c.low + 31 * c.high + c.last.x * c.last.y; };
    return std::array{digest(braced), digest(parenthesised), digest(filled[i]), heir.twice + heir.tag[i % 3],
                      other.twice};
  });
}

TEST_CASE("an initialiser that is left out gives zero, or a null pointer") {
  struct Sparse {
    int given;
    __bf16 narrow;
    short beside;
    union {
      int Point::* member;
      long number;
    };
    union {
      const int* pointer;
      long other;
    };
  };
  check_against_host([](int i) {
    Sparse all[2]{{i}};
    all[1].beside = 3;
    const Sparse& s = all[i % 2];
    return std::array<int, 4>{s.given, s.beside, s.member == nullptr, s.pointer == nullptr};
  });
}

TEST_CASE("a constant pointer or reference keeps the value that constant evaluation gave it") {
  struct Tally {
    int step;
    mutable int count;
  };
  check_against_host([](int i) {
    constexpr const int* pointer = choose();
    const int& reference = *choose();
    const int* ordinary = choose();
    constexpr Tally tally{2, 1};
    tally.count += i * tally.step;
    return std::array{*pointer, reference, *ordinary, chosen(), __builtin_abs(*choose()), tally.count};
  });
}
