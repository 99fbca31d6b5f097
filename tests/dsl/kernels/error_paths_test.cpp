// Paths that end in a throw or an exit, the calls that lead to a fault, and printf.
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "tests/dsl/kernels/support.hpp"
#include "tests/support/output.hpp"

using namespace kc::test;
using kc::CheckError;

namespace {

int failures = 0;

[[noreturn]] void declared_only(const char* why);
void declared_only(const char*) { std::exit(1); }

constexpr int line_of_complain = __LINE__ + 1;
void complain(const std::string& why) { throw std::invalid_argument("complaint: " + why); }

#define REQUIRE_SMALL(x)                              \
  do {                                                \
    if ((x) > 5) {                                    \
      std::fprintf(stderr, "%d is not small\n", (x)); \
      std::abort();                                   \
    }                                                 \
  } while (false)

int judge(int kind, int x) {
  if (kind == 0 && x > 5) {
    std::ostringstream text;
    for (int k = 0; k < x; ++k) text << "too many " << k;
    ++failures;
    throw std::runtime_error(text.str());
  }
  if (kind == 1 && x > 5) complain("large " + std::to_string(x));
  if (kind == 2) REQUIRE_SMALL(x);
  if (kind == 3) return x > 5 ? throw x : x;
  switch (kind == 4 ? x / 6 : 0) {
    case 0: return x;
    default: std::cerr << "no such case" << '\n'; declared_only("giving up");
  }
}

struct Fatal {
  [[noreturn]] ~Fatal() { std::abort(); }
  std::ostream& stream() { return text; }
  std::ostringstream text;
};

struct Discard {
  void operator&(std::ostream&) const {}
};

std::string at_line(int line) { return "error_paths_test.cpp:" + std::to_string(line); }

}  // namespace

TEST_CASE("a path that must fail is a fault with its literals, whatever it does on the way") {
  const kc::Array<int> out(size);
  const std::array<std::string, 5> expected{"threw 'std::runtime_error': too many",
                                            "large complaint:", "aborted: %d is not small", "threw 'int'",
                                            "no such case giving up"};
  for (int kind = 0; kind < 5; ++kind) {
    const auto work = [=](int i) { out[i] = judge(kind, i); };
    CHECK(fault_of<CheckError>(6, work) == "no fault");
    CHECK(out[5] == 5);
    CHECK_THAT(fault_of<CheckError>(7, work), contains(expected[kind]) && contains("launch index (6)"));
  }
  CHECK(failures == 0);
}

TEST_CASE("a path may end in a temporary's destructor, as logging macros do") {
  const auto work = [](int i) { i < 5 ? void() : Discard() & Fatal().stream() << "too far: " << i; };
  CHECK(fault_of<CheckError>(5, work) == "no fault");
  CHECK_THAT(fault_of<CheckError>(6, work), contains("Fatal': too far:"));
}

TEST_CASE("a fault gives the calls that led to it") {
  const kc::Array<int> out(size);
  constexpr int line = __LINE__;
  const auto inner = [=](int i) -> int& { return out[i]; };
  const auto outer = [=](int i) { inner(i + 1) = 1; };
  const std::string message = fault_of<kc::BoundsError>(size, [=](int i) { outer(i); });
  CHECK_THAT(message, contains(at_line(line + 1) + ": index") && contains(", called from ") &&
                          contains(at_line(line + 2) + ", from ") && contains(at_line(line + 3)));
  CHECK_THAT(fault_of<CheckError>(1, [=](int) { out[0] = judge(1, 9); }),
             contains(at_line(line_of_complain) + ": ") && contains(at_line(__LINE__ - 1)));
}

TEST_CASE("printf prints what C's does") {
  const kc::Array<int> x = counting<int>(1, -42);
  const auto work = [=](int i) {
    const int n = x[i];
    std::printf("%d|%5i|%-6d|%+03d|% d|%u|%#x|%o|%hhd|%lld|%zu|{%%}\n", n, n, n, -n, -n, n, -n, -n, n * 7,
                n * (1LL << 40), sizeof n);
    std::printf("%f|%.2e|%-10.3g|%G|%3c|%-5s|%.2s|", n / 8.0, n * 1e5F, n / 9.0, 1e-10 * n, 'a' - n % 5, "ab", "xyz");
    std::putchar('!');
    std::puts("{end}");
  };
  const std::string expected = written_to(stdout, [&] { work(0); });
  CHECK(written_to(stdout, [&] {
          kc::parallel_for(1, work);
          kc::sync();
        }) == expected);
}
