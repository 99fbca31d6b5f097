#include "tests/compiler/random/derivatives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <vector>

namespace kc::test {
namespace {

/// Expands patterns, in which a letter after `$` stands for something random. In a function: F a number, V a variable,
/// I an index below 5, B a condition, S statements, L statements in a loop whose counter is `$k`, and J a jump. Among
/// launches: X, Y and Z are the three arrays in some order, E a number made of `a` and `b`, and R more launches.
class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  std::string expand(std::string_view pattern, int depth) {
    std::string text;
    const std::string counter = fmt::format("k{}", counters_.size());
    std::string arrays = "uvw";
    std::ranges::rotate(arrays, arrays.begin() + below(3));
    if (below(2)) std::swap(arrays[0], arrays[1]);
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] != '$') {
        text += pattern[at];
      } else if (pattern[++at] == 'k') {
        text += counter;
      } else if (pattern[at] >= 'X' && pattern[at] <= 'Z') {
        text += arrays[pattern[at] - 'X'];
      } else if (pattern[at] == 'L') {
        counters_.push_back(counter);
        text += several('T', depth - 1);
        counters_.pop_back();
      } else {
        text += item(pattern[at], depth - 1);
      }
    }
    return text;
  }

 private:
  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  std::string one_of(std::initializer_list<const char*> patterns, int depth) {
    return expand(patterns.begin()[below(patterns.size())], depth);
  }

  std::string several(char kind, int depth) {
    std::string text;
    for (int count = 1 + below(3); count > 0; --count) text += item(kind, depth) + " ";
    return text;
  }

  std::string item(char kind, int depth) {
    const int inner = std::min(depth, 2);
    switch (kind) {
      case 'S': return several('T', depth);
      case 'R': return several('Q', depth);
      case 'T': return statement(depth);
      case 'Q': return launch(depth);
      case 'F': return number(inner);
      case 'V':
        return one_of(
            {"a", "b", "c", "t[$I]", "t[$I]", "p.first", "q[$I % 3].value", "x[$I % 4]", "*(n > 2 ? &a : &t[$I])"},
            inner);
      case 'I':
        return counters_.empty() || below(3) == 0 ? one_of({"1", "3", "n % 5", "m % 5", "q[1].count % 5"}, 0)
                                                  : counters_[below(counters_.size())] + " % 5";
      case 'B': return one_of({"$F < $F", "$F > 0.1", "$I < 2", "n > 2", "$F < 0.3 && $I != 1"}, inner);
      case 'J':
        return one_of({"return $F;", counters_.empty() ? "" : "break;", counters_.empty() ? "" : "continue;"}, inner);
      default:
        return one_of({"a * b", "std::sin(a + 2 * b)", "a - b / 2", "std::tanh(a) * a", "(a > b ? a : std::cos(b))",
                       "0.3", "b", "std::exp(-a * a) + b"},
                      0);
    }
  }

  std::string number(int depth) {
    if (depth <= 0)
      return one_of({"a", "b", "c", "x[0]", "x[1]", "x[2]", "x[3]", "t[$I]", "p.first", "p.second", "q[$I % 3].value",
                     "0.7", "(0.1 * m)"},
                    0);
    return one_of({"($F + $F)",
                   "($F - $F)",
                   "($F * $F)",
                   "($F * $F)",
                   "($F / (2 + std::cos($F)))",
                   "std::sin($F)",
                   "std::tanh($F)",
                   "std::atan2($F, 2 + std::sin($F))",
                   "std::sqrt(1 + square($F))",
                   "std::exp(-square($F))",
                   "std::log(1.5 + std::sin($F))",
                   "std::pow(1.5 + std::sin($F), std::sin($F))",
                   "std::abs($F - 0.21)",
                   "std::max($F, $F + 0.13)",
                   "std::fmin($F, $F - 0.17)",
                   "($B ? $F : $F)",
                   "root_or_zero($F - 0.11)",
                   "-(+$F)",
                   "std::erf($F)",
                   "std::hypot($F, 1)",
                   "$F"},
                  depth);
  }

  std::string statement(int depth) {
    if (depth <= 0 || below(3) == 0)
      return one_of({"$V = std::sin($F);", "$V = std::tanh($F);", "$V *= std::cos($F);", "c += 0.1 * std::sin($F);",
                     "$V = 0.4;", "std::swap(a, $V);", "m = (m * 3 + 1) % 7;", "p = {std::sin($F), p.first};",
                     "q[$I % 3] = {std::sin($F), m};", "if ($B) { $J }"},
                    3);
    return one_of(
        {"if ($B) { $S} else { $S}", "if ($B) { $S}", "for (int $k = 0; $k < n; ++$k) { $L}",
         "for (int $k = 0; $k < 3; ++$k) { $L}", "for (int $k = m; $k > 0; $k -= 2) { $L}",
         "for (int $k = 0; $k < 6 && ($B); ++$k) { $L}", "{ int $k = 0; do { ++$k; $L} while ($k < 4 && ($B)); }",
         "for (int k = 0; k < 100 * n; ++k) { a = 0.99 * a + 0.01 * std::sin(b + t[k % 5]); b = 0.995 * b + 0.004 * a; "
         "}",
         "for (int k = 0; k < 30 * n; ++k) t[(k + m) % 5] = 0.9 * t[(k + m) % 5] + 0.1 * std::sin(t[k % 3] * c);",
         "{ double s[4]; for (int k = 0; k < n % 4 + 1; ++k) s[k] = std::sin($F + k); for (int k = n % 4; k >= 0; --k) "
         "b = std::tanh(b + s[k] * s[0]); }",
         "switch ($I) { case 0: a = std::sin($F); break; case 1: b = std::sin($F); [[fallthrough]]; default: c = "
         "std::sin($F); }",
         "a = [&]() -> double { if ($B) return b; c *= b; return std::sin($F); }();"},
        depth);
  }

  std::string launch(int depth) {
    if (depth > 0 && below(4) == 0)
      return one_of({"for (int step = 0; step < 3; ++step) { $R}", "kc::checkpoint([=] { $R});",
                     "{ const kc::Graph graph([=] { damp($X, $Y); }); graph.replay(); $R graph.replay(); }"},
                    depth);
    return one_of(
        {
            "kc::parallel_for(size, [=](int i) { const double a = $X[i], b = $Y[i]; $Z[i] = $E; });",
            "kc::parallel_for(size, [=](int i) { const double a = $X[i], b = $Y[i]; $X[i] = std::sin($E); $Y[i] *= a; "
            "});",
            "kc::parallel_for(kc::range(1, size - 1), [=](int i) { const double a = $X[i - 1], b = $X[i + 1]; $Y[i] += "
            "0.3 * ($E); });",
            "kc::parallel_for(size, [=](int i) { const double a = $X[(i + 1) % size], b = $X.at_or(0.2, i - 2); $Y[i] "
            "= $E; });",
            "kc::parallel_for({4, 6}, [x = $X.reshape(4, 6), y = $Y.reshape(4, 6)](int i, int j) { const double a = "
            "x.at_or(0.1, i - 1, j), b = x.at_or(0.1, i, j + 1); y(i, j) = x(i, j) * ($E); });",
            "kc::parallel_for(size, [=](int i) { const double a = $X[picks[i]], b = $X[0]; if (i % 3) $Y[i] = $E; });",
            "kc::parallel_for(size, [=](int i) { const double a = $X[i], b = $Y[i]; kc::atomic_add($Z[picks[i]], 0.2 * "
            "($E)); });",
            "kc::parallel_for(12, [x = $X.slice(0, 24, 2), y = $X.slice(1, 24, 2)](int i) { const double a = x[i], b = "
            "y[i]; x[i] = std::sin($E); y[i] = x[i] * a; });",
            "kc::parallel_for(size, [x = $X, y = $X](int i) { const double a = x[i]; y[i] = std::sin(a); const double "
            "b = x[i]; x[i] = $E; });",
            "kc::parallel_for(4, [x = $X.reshape(4, 6), y = $Y](int i) { for (int j = 1; j < x.extent(1); ++j) { const "
            "double a = x(i, j - 1), b = x(i, j); x(i, j) = std::sin($E) * y[j]; } });",
            "for (int row = 1; row < 4; ++row) kc::parallel_for(6, [row, x = $X.reshape(4, 6)](int j) { const double a "
            "= x(row - 1, j), b = x.at_or(0, row - 1, j + 1); x(row, j) = $E; });",
            "kc::parallel_for(size, [=](int i) { $X[i / 12] = std::sin($Y[i / 12 + 5]); }, {.name = \"same value\"});",
            "$X.slice(0, 20).assign($X.slice(4, 24));",
            "$X.assign($Y.slice(23, -1, -1));",
            "$X.slice(3, 9).fill(0.25);",
            "$X.fill(0.5);",
            "$X.reshape(6, 4).assign($Y.copy().reshape(4, 6).transpose());",
            "kc::matmul_into($X.slice(0, 16).reshape(4, 4), $Y.reshape(4, 6), $Z.reshape(4, 6).transpose()); damp($X, "
            "$X);",
            "$X.slice(0, 6).assign(kc::matmul($X.slice(20, 24), $Y.reshape(4, 6))); damp($X, $Y);",
            "$X.assign(kc::inclusive_scan($Y, std::plus<>())); damp($X, $X);",
            "kc::sum_into($X.slice(2, 3), size, [=](int i) { const double a = $Y[i], b = $Z[i]; return ($E) / 9; });",
            "kc::reduce_into($X.slice(7, 8), size, -9.0, [](double a, double b) { return std::max(a, b); }, [=](int i) "
            "{ return $Y[i] + 0.013 * i; });",
            "kc::reduce_into($X.slice(0, 1), 12, 1.0, std::multiplies<>(), [=](int i) { return 1 + 0.2 * std::sin($X[i "
            "+ 1]); });",
            "$X.slice(0, 4).assign(kc::sum<1>({4, 6}, [=](int i, int j) { const double a = $Y[6 * i + j], b = $Z[j]; "
            "return ($E) / 4; }));",
            "kc::parallel_for(size, [=](int i) { $X[i] += 0.011 * i; }); kc::sort($X, $Y);",
            "kc::parallel_groups(3, 8, [=](kc::Thread<1> t) { const int i = t.global(0); const double a = t.sum($X[i]) "
            "/ 8, b = t.shuffle($Y[i], picks[i] % 8); $X[i] = $E; });",
            "kc::parallel_groups(2, 12, [=](kc::Thread<1> t) { const auto s = t.shared<double>(12); s[t.local(0)] = "
            "$X[t.global(0)];"
            " for (int k = 0; k < picks.size() / 8; ++k) { t.sync(); const double a = s[(t.local(0) + 1) % 12], b = "
            "s[k]; t.sync(); s[t.local(0)] = std::sin($E); } $Y[t.global(0)] = s[t.local(0)]; });",
            "kc::parallel_groups(1, size, [=](kc::Thread<1> t) { const double a = "
            "t.warp().inclusive_scan($X[t.local(0)], std::plus<>()) / 9, b = t.warp().sum($Y[t.local(0)]) / 9; "
            "$Y[t.local(0)] = $E; });",
        },
        1);
  }

  std::mt19937 random_;
  std::vector<std::string> counters_;
};

}  // namespace

std::string random_function(unsigned seed) {
  return fmt::format("gradients_agree({}, [](Point x, int n) -> double {{ FUNCTION_START; {} }})", seed,
                     Generator(seed).expand("$S$S return $F + $F * $V + c;", 4));
}

std::string random_launches(unsigned seed) {
  return fmt::format("launches_agree({}, [=](Values u, Values v, Values w) {{ {} }})", seed,
                     Generator(seed).expand("$R$R$R", 3));
}

}  // namespace kc::test
