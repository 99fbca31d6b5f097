#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

int find_pair(kc::Array<const int> x, int wanted) {
  for (int a = 0; a < x.size(); ++a) {
    if (x[a] % 3 == 0) continue;
    for (int b = a; b < x.size(); ++b) {
      if (x[b] > 90) break;
      if (x[a] + x[b] == wanted) return a * 100 + b;
    }
  }
  return -1;
}

float pairwise_sum(kc::Array<const float> values, int n) {
  if (n == 1) return values[0];
  return pairwise_sum(values.slice(0, n / 2), n / 2) + pairwise_sum(values.slice(n / 2, n), n - n / 2);
}

long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

bool is_odd(int n);
bool is_even(int n) { return n == 0 || is_odd(n - 1); }
bool is_odd(int n) { return n != 0 && is_even(n - 1); }

/// Too large to inline, so it stays a function on every device.
int wander(const int* x, int at, int depth, int& visits) {
  ++visits;
  if (depth == 0 || x[at] > 80) return x[at];
  return x[at] % 2 ? wander(x, (at + 5) % size, depth - 1, visits) - wander(x, at / 2, depth - 1, visits)
                   : wander(x, (at * 3) % size, depth - 1, visits) + 1;
}

}  // namespace

TEST_CASE("indices leave loops at different times and by different ways") {
  const auto x = scrambled();
  check_against_host([=](int i) { return find_pair(x, 3 * i - 60); });
  check_against_host([=](int i) {
    int steps = 0, a = 1, b = 2;
    for (long n = i + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) ++steps, std::swap(a, b);
    do {
      if (steps % 5 == 0) continue;
      a += b;
    } while (--steps > 10);
    while (const int rest = a % 7) a += rest > 3 ? 1 : -1;
    return a;
  });
  check_against_host([=](int i) {
    float re = 0, im = 0;
    int step = 0;
    for (; step < 100 && re * re + im * im <= 4; ++step)
      re = std::exchange(im, 2 * re * im + 0.3F) * -im + re * re + x[i] / 90.0F;
    return step;
  });
}

TEST_CASE("a switch falls through, and break and continue find their own statement") {
  const auto x = scrambled();
  check_against_host([=](int i) {
    int sum = 0;
    for (int k = 0; k < i % 9; ++k) {
      switch (const int key = (x[i] + k) % 6; key) {
        int shared;
        case 0: sum += 1; [[fallthrough]];
        default: sum += 10; [[fallthrough]];
        case 1:
        case -1:
          shared = key * 3;
          if (sum % 2) break;
          sum += shared;
          continue;
        case 2: {
          shared = 7;
          if (k > 5) return shared - sum;
        }
      }
      sum += 1000;
    }
    return sum;
  });
}

TEST_CASE("operands run in C++17's order") {
  check_against_host([](int i) {
    int trace = 0, cells[2]{};
    const auto note = [&](int digit) { return trace = trace * 10 + digit, digit; };
    cells[note(1) % 2] = note(2);
    cells[note(3) % 2] += note(4);
    const int shifted = note(5) << note(6);
    const std::pair braced{note(7), note(8)};
    return (i % 2 && note(9)) + trace + cells[1] + shifted + braced.first;
  });
}

TEST_CASE("recursion that constants bound") {
  const auto values = counting<float>(size + 20);
  const auto x = scrambled();
  const kc::Const n = 13, depth = 6;
  check_against_host([=](int i) { return pairwise_sum(values.slice(i, i + n), n) + fibonacci(n + 7) + is_even(n); });
  check_against_host([=](int i) {
    int visits = 0;
    const int end = wander(&x[0], i, depth, visits);
    return end * 1000 + visits;
  });
  check_against_host([=](int i) {
    const auto climb = [&](const auto& self, int level) -> int {
      return level == depth ? x[i] : self(self, level + 1) * 2 + level;
    };
    return climb(climb, 0);
  });
  check_against_host([=](int i) {
    const auto own = kc::local<float>(5);
    own.assign(values.slice(i, i + 5));
    return pairwise_sum(own, int(own.size()));
  });
  const kc::Const large = 80;
  CHECK(kc::generate(1, [=](int) { return fibonacci(large); })[0] == 23416728348467685);
}

TEST_CASE("a recursion that runs away is refused") {
  const kc::Const start = -1;
  const kc::Array<int> out(1);
  CHECK_THAT(fault_of<kc::CompileError>(1, [=](int) { out[0] = is_even(start); }),
             contains("goes deeper than 256 calls"));
}
