#include <cstring>
#include <string_view>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

struct Padded {
  char tag = 'a';
  double value = tag * 2;
  struct {
    short x, y;
  } inner{1, 2};
  bool operator==(const Padded& other) const {
    return tag == other.tag && value == other.value && inner.y == other.inner.y;
  }
};

struct Left {
  int left;
  explicit Left(int value) : left(value) {}
};

template <class Derived>
struct Doubler {  // NOLINT(bugprone-crtp-constructor-accessibility)
  long spare = 5;
  long twice() const { return 2 * static_cast<const Derived&>(*this).left + spare; }
};

struct Both : Doubler<Both>, Left {
  using Left::Left;
  Both() : Both(7) {}
  Both& operator+=(const Both& other) {
    left += other.left;
    return *this;
  }
};

struct Tracer {
  long& trace;
  int id;
  Tracer(long& log, int digit) : trace(log), id(digit) {}
  Tracer(const Tracer& other) : trace(other.trace), id(other.id + 1) {}
  ~Tracer() { trace = (trace * 10 + id) % 1000000007; }
};

Tracer make_tracer(long& trace, int id) {
  Tracer named(trace, id);
  return named;
}

struct Flags {
  unsigned low : 3;
  int wide : 17;
  bool on : 1;
  bool operator==(const Flags&) const = default;
  auto operator<=>(const Flags& other) const { return wide <=> other.wide; }
};

enum class Colour : std::uint8_t { red = 1, blue = 200 };
constexpr int primes[]{2, 3, 5, 7, 11};
constexpr std::array<Padded, 2> presets{{{.tag = 'x'}, {.tag = 'y', .value = 0.5}}};
constexpr const char* words[]{"zero", "one", "three"};

int square(int v) { return v * v; }
int apply(int (*f)(int), int v) { return f(v); }
int with_default(int a, int b = primes[2]) { return a - b; }

}  // namespace

TEST_CASE("structs keep Clang's layout and their initialisers") {
  const auto made = kc::generate(
      size, [](int i) { return i % 2 ? Padded{.tag = char(i)} : Padded{.value = i * 0.5, .inner = {3, short(i)}}; });
  CHECK(made[3] == Padded{.tag = 3});
  CHECK(made[4] == Padded{.value = 2, .inner = {3, 4}});
  check_against_host([=](int i) {
    auto [tag, value, inner] = made[i];
    Padded several[3];
    several[i % 3] = presets[i % 2];
    return tag + value + inner.y + several[1].value;
  });
  check_against_host([](int i) {
    Both a(i), b;
    const Left& base = a += b;
    return a.twice() + base.left + a.*(&Both::left) + (b.*(&Both::twice))();
  });
}

TEST_CASE("destructors run where and when they do on the host") {
  check_against_host([](int i) {
    long trace = 0;
    [&] {
      const Tracer outer(trace, 1), pair[]{{trace, 2}, {trace, 3}};
      const Tracer& extended = make_tracer(trace, 4);
      for (int k = 0; k < 3; ++k) {
        const Tracer inner(trace, 5);
        if (k == i % 4) continue;
        if (i % 5 == k) break;
        if (i % 7 == k) return;
        trace += i % 2 ? Tracer(trace, 6).id : [](Tracer copy) { return copy.id; }(extended);
      }
      make_tracer(trace, 8);
    }();
    return trace;
  });
}

TEST_CASE("bit-fields, unions and enums") {
  const auto flags = kc::generate(size, [](int i) { return Flags{unsigned(i) & 7, -i * 100, i % 2 == 0}; });
  CHECK(flags[11] == Flags{3, -1100, false});
  const Flags captured{5, -7, true};
  check_against_host([=](int i) {
    Flags own = flags[i];
    own.low += 6;
    --own.wide;
    union {
      float real;
      std::uint32_t bits;
    } pun{float(i)};
    const Colour colour = i % 2 ? Colour::red : Colour::blue;
    return long{own.low} + own.wide + own.on + captured.wide + (own < captured) + pun.bits + static_cast<int>(colour);
  });
}

TEST_CASE("tables, references and pointers") {
  const auto x = scrambled();
  check_against_host([=](int i) {
    static constexpr float weights[2][2]{{1, 2}, {3, 4}};
    int cells[6]{1, 2};
    int* rows[]{cells, cells + 3};
    int& chosen = i % 2 ? rows[i % 4 / 2][1] : cells[5];
    chosen += primes[i % 5];
    const int *first = &x[0], *last = first + i;
    int sum = 0;
    while (first != last) sum += *first++;
    for (const int cell : cells) sum = sum * 3 + cell;
    for (const int item : {i, 2 * i, 9}) sum += item;
    return sum + weights[i % 2][1] + words[i % 3][2] + (last - &x[0]) + (&x[i] == last) + (rows[0] < rows[1]);
  });
}

TEST_CASE("memcpy and memset keep a variable's pointers whole behind a cast") {
  struct Cursor {
    int count;
    const int* at;
  };
  check_against_host([](int i) {
    const int cells[]{i, 77, 5};
    const Cursor from{1, cells + 1};
    Cursor to{2, cells}, cleared = from;
    std::memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof to);
    std::memset(static_cast<void*>(&cleared), 0, sizeof cleared);
    return 2 * *to.at + (cleared.at == (i % 2 ? cells : nullptr));
  });
}

TEST_CASE("arrays of pointers are equal if their pointers are") {
  check_against_host([](int i) {
    int cells[3]{};
    return int{std::array{cells + 0, cells + 1} == std::array{cells + 0, cells + i % 3}};
  });
}

TEST_CASE("a null pointer stays null when it is cast to a base") {
  check_against_host([](int i) {
    Both both(i);
    const Left *left = i % 2 ? &both : nullptr, *none = nullptr;
    return (left == nullptr) + 2 * (left == none) + (left ? static_cast<const Both*>(left)->twice() : 0);
  });
}

TEST_CASE("large local arrays, and case labels past the signed range") {
  check_against_host([](int i) {
    float cube[8][32][32] = {};
    cube[i % 8][i % 32][3] = 5;
    switch (std::size_t(i) - 1) {
      case std::size_t(-1): return -1.0F;
      default: return cube[2][i % 32][3];
    }
  });
}

TEST_CASE("lambdas, templates and function pointers") {
  check_against_host([](int i) {
    int count = 0;
    auto next = [&count, step = i]() mutable { return count += step++; };
    const auto sum = [](auto... values) { return (0 + ... + values); };
    const auto pick = []<class T>(T value) {
      if constexpr (std::is_integral_v<T>) {
        return value / 2;
      } else {
        return value * 2;
      }
    };
    next(), next();
    if (const int rest = i % 3; rest == 1) count = -count;
    return sum(count, pick(i), pick(i * 0.25), apply(square, i), apply([](int v) { return v + 1; }, i), with_default(i),
               sizeof(Padded));
  });
}

TEST_CASE("a local constant can be returned") {
  check_against_host([](int i) {
    const auto pair = [] {
      constexpr std::pair both(1, 2);
      return both;
    };
    const auto table = [] {
      constexpr std::array values{4, 5, 6};
      return values;
    };
    return 10 * pair().second + table()[i % 3];
  });
}

TEST_CASE("a lambda's copy of a bit-field's binding is a whole number") {
  check_against_host([](int i) {
    struct {
      int low : 5, high : 9;
    } bits{3, i};
    auto [low, high] = bits;
    return [=]() mutable { return low + ++high; }();
  });
}

namespace {

constexpr std::array<std::string_view, 3> labels{"a", "bb", "ccc"};
constexpr std::initializer_list<int> weights{2, 3, 5, 7};
constexpr int fallback = 9;

const std::string_view* last_label() { return &labels.back(); }

}  // namespace

TEST_CASE("each mention of a constant has the same address") {
  check_against_host([](int i) {
    int total = 0;
    for (const auto* label = labels.data() + i % 3; label != last_label(); ++label)
      total += static_cast<int>(label->size());
    total += std::accumulate(weights.begin(), weights.end(), 0);
    const int* chosen = i % 2 ? &fallback : &total;
    return 2 * total + (chosen == &fallback);
  });
}
