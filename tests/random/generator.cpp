#include "tests/random/generator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <vector>

namespace kc::test {
namespace {

/// Expands patterns, in which a letter after `$` stands for something random: I an int, F a float, B a condition,
/// R a row, S statements, L statements in a loop whose counter is `$k`, and J a jump.
class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  std::string expand(std::string_view pattern, int depth) {
    std::string text;
    const std::string counter = fmt::format("k{}", counters_.size());
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] != '$') {
        text += pattern[at];
      } else if (pattern[++at] == 'k') {
        text += counter;
      } else if (pattern[at] == 'L') {
        counters_.push_back(counter);
        text += statements(depth - 1);
        counters_.pop_back();
      } else {
        text += item(pattern[at], depth - 1);
      }
    }
    return text;
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  std::string one_of(std::initializer_list<const char*> patterns, int depth) {
    return expand(patterns.begin()[below(patterns.size())], depth);
  }

  std::string item(char kind, int depth) {
    const int inner = std::min(depth, 2);
    switch (kind) {
      case 'I': return integer(inner);
      case 'F': return real(inner);
      case 'B':
        return one_of({"$I < $I", "$I % 3 == 0", "$F > $F", "(i > 2 && x[i - 3] < $I)",
                       "(i + 1 == rows || $I > x[i + 1])", "n > 3", "i < 20", "unsigned($I) <= 9u", "!($F <= 1)"},
                      inner);
      case 'R':
        return one_of({"m[i]", "m[wrap($I, rows)]", "x.slice(i / 2, i / 2 + 4)", "row.slice(row.size() - 1, -1, -2)",
                       "m.transpose()[i % columns].slice(0, 9, 2)", "(i % 3 ? row : m[n])"},
                      inner);
      case 'J':
        return counters_.empty() || below(5) == 0 ? "return Result{w, a, -b, settled(f), 1};"
               : below(2)                         ? "break;"
                                                  : "continue;";
      default: return statements(depth);
    }
  }

  std::string integer(int depth) {
    if (!counters_.empty() && below(6) == 0) return counters_[below(counters_.size())];
    if (depth <= 0 || below(4) == 0)
      return one_of({"a", "b", "i", "n", "3", "17", "(-5)", "int(baked)", "x[i]", "x[rows - 1 - i]", "p.number",
                     "row[0]", "2147483647"},
                    0);
    return one_of({"($I + $I)",
                   "($I - $I)",
                   "($I * $I)",
                   "($I ^ $I)",
                   "($I & $I)",
                   "($I >> ($I & 31))",
                   "($I << 3)",
                   "($I / 4)",
                   "($I % 7)",
                   "quotient($I, $I)",
                   "int(unsigned($I) % (unsigned($I) | 1))",
                   "int(std::int8_t($I))",
                   "($B ? $I : $I)",
                   "std::min<int>($I, $I)",
                   "x[std::clamp(i + $I % 3, 0, rows - 1)]",
                   "x.at_or(9, $I)",
                   "cells[wrap($I, 4)]",
                   "row[wrap($I, row.size())]",
                   "find_above($R, $I)",
                   "to_int($F)",
                   "int(w >> 7)",
                   "int($B)",
                   "out[$I & 3]"},
                  depth);
  }

  std::string real(int depth) {
    if (depth <= 0 || below(4) == 0) return one_of({"f", "g", "y[i]", "0.1f", "3.0f", "p.real", "scale"}, 0);
    return one_of({"($F + $F)", "($F - $F)", "($F * $F)", "($F * $F + $F)", "($F - $F * $F)", "($F / $F)", "(-$F)",
                   "float($I)", "std::sqrt(std::abs($F))", "std::floor($F)", "std::max<float>($F, $F)",
                   "($B ? $F : $F)", "float($F * 0.3 + $I)", "y[wrap($I, rows)]"},
                  depth);
  }

  std::string statement(int depth) {
    if (depth <= 0 || below(3) == 0)
      return one_of(
          {"a = $I;", "b += $I;", "f = $F;", "g -= $F * $F;", "w = w * 5 + $I;", "cells[wrap($I, 4)] = $I;",
           "out[1] += $I;", "out[wrap($I, columns)] = $I;", "row = $R;", "p = p.swapped();", "p = {short($I), $F};",
           "accumulate($B ? a : cells[i % 4], $I);", "std::swap(a, b);", "if ($B) $J"},
          3);
    return one_of({"if ($B) {$S}", "if ($B) {$S} else {$S}", "for (int $k = 0; $k < n; ++$k) {$L}",
                   "for (int $k = $I & 3; $k >= 0; --$k) {$L}", "for (int $k = 0; $k < 2; ++$k) {$L}",
                   "for (int $k : $R) {$L}", "{ int $k = i; do {$L} while (($k /= 4) > 0); }",
                   "switch ($I % 4) { case 0: {$S} case -1: case 2: {$S} break; default: {$S} }"},
                  depth);
  }

  std::string statements(int depth) {
    std::string text;
    for (std::size_t count = 1 + below(2); count > 0; --count) text += " " + statement(depth);
    return text;
  }

  std::mt19937 random_;
  std::vector<std::string> counters_;
};

}  // namespace

std::string random_kernel(unsigned seed) {
  return Generator(seed).expand(
      "[=](int i, kc::Array<int> out) {\n"
      "    int a = x[i], b = n, cells[4]{1, i}; std::int64_t w = i; float f = y[i], g = scale;\n"
      "    Pair p{3, 0.5f}; auto row = m[i];\n"
      "    $S\n    $S\n"
      "    return Result{w, a + cells[i % 4] + row[0], b + p.number, settled(f + p.real), settled(g)};\n  }",
      4);
}

}  // namespace kc::test
