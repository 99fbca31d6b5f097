#include "tests/compiler/random/generator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "tests/compiler/random/aggregates.hpp"

namespace kc::test {
namespace {

/// What a kernel works on.
enum class Style {
  Rows,
  /// The same for fast_math, with floats that no fusing, reordering or approximation can change: they are small
  /// multiples of 1/4, whose sums and products are exact. Any other function's true result is a whole number, and the
  /// computed one is rounded to it.
  ExactRows,
  HostRows,  ///< Rows, and also vectors, pointers, globals and callees that the launch chooses.
  Grid,
  /// A grid's kernel with no branch or loop, whose accesses move with the last index, so that a GPU can make vectors.
  Elementwise,
};

/// Expands patterns, in which a letter after `$` stands for something random: I an int, F a float, B a condition,
/// R a row, S statements, L statements in a loop whose counter is `$k`, and J a jump. T is one statement with no jump.
/// G and H are like S and L, but the whole group reaches them together, so they may hold barriers.
/// Among exact floats, W is a whole number from -7 to 7.
/// On a grid, C is one of the index's own cells, and O one of three in a row. N is an input near it, X an index,
/// and D a small distance.
class Generator {
 public:
  Generator(unsigned seed, Style style) : random_(seed), style_(style) {}

  std::string expand(std::string_view pattern, int depth) {
    std::string text;
    const std::string counter = fmt::format("k{}", counters_.size());
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] != '$') {
        text += pattern[at];
      } else if (pattern[++at] == 'k') {
        text += counter;
      } else if (pattern[at] == 'L' || pattern[at] == 'H') {
        counters_.push_back(counter);
        text += pattern[at] == 'L' ? statements(depth - 1) : together(depth - 1);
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
    if (style_ == Style::Grid && kind != 'S') return grid_item(kind, inner);
    if (style_ == Style::Elementwise && kind != 'S') return elementwise_item(kind, inner);
    switch (kind) {
      case 'I': return integer(inner);
      case 'F': return style_ == Style::ExactRows ? exact_real(inner) : real(inner);
      case 'W':
        return one_of({"z[i]", "z[rows - 1 - i]", "3.0f", "whole(f)", "whole(g)", "whole(p.real)", "float(a % 8)"}, 0);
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
      case 'G': return together(depth);
      case 'T': return statement_that_stays();
      default: return statements(depth);
    }
  }

  std::string grid_item(char kind, int depth) {
    switch (kind) {
      case 'C':
        return one_of({"g.own(i, j, 0)", "g.own(i, j, 1)", "g.own(i, j, 2)", "g.own(i, j, 3)", "g.own(i, j, 4)",
                       "g.flat[at]", "g.flat[at + 1]", "g.flat[at + 2]", "g.other(i, j, 1)", "g.other(i, j, 2)"},
                      0);
      case 'O': return fmt::format("g.own(i, j, {})", below(3));
      case 'D':
        if (!counters_.empty() && below(2)) return counters_[below(counters_.size())];
        return one_of({"0", "1", "2", "(-1)", "(-2)"}, 0);
      case 'X': return one_of({"i + $D", "j + $D", "i - j", "2 * j + $D", "i / 2", "(i + j) % 5", "n - j"}, 0);
      case 'N':
        return one_of({"g.in(i + 8 + $D, j + 8)", "g.in(i + 7, j + 8) + g.in(i + 8, j + 8) + g.in(i + 9, j + 8)",
                       "g.in(i + 8, j + 8 + $D)", "g.in(8 + $D, j)", "g.in.at_or(9, $X, $X)",
                       "g.in(std::clamp($X, 0, g.height - 1), std::clamp($X, 0, g.width - 1))",
                       "(i > 0 && j + 1 < g.width ? g.in(i - 1, j + 1) : 3)"},
                      0);
      case 'B':
        return one_of(
            {"$X < 2", "$X >= g.width", "i + 1 < g.height", "j == 1", "n > 3", "unsigned($X) < 90u", "$I < $I"}, depth);
      default:
        if (depth <= 0 || below(4) == 0) return one_of({"a", "b", "($X)", "int($C)", "int($C)", "($N)", "($N)"}, 0);
        return one_of({"($I + $I)", "($I * 3 - $I)", "($I ^ $I)", "($B ? $I : $I)", "cells[$I & 3]"}, depth);
    }
  }

  std::string elementwise_item(char kind, int depth) {
    if (kind == 'C') return below(2) ? "g.plane(i, j)" : fmt::format("g.quads(i, j)[{}]", below(4));
    if (depth <= 0 || below(3) == 0)
      return one_of({"a", "b", "i", "j", "int($C)", "g.in(i, j)", "g.in(i + 1, j + 4)", "g.in(i, 3)"}, 0);
    return one_of({"($I + $I)", "($I * 3 - $I)", "($I ^ $I)", "std::max<int>($I, $I)"}, depth);
  }

  std::string grid_statement(int depth) {
    if (depth <= 0 || below(3) > 0)
      return one_of({"a += $I;", "b = $I;", "$C = $I;", "$C = $I; $C = $I;", "$C += $C; a ^= $C; $C = b;",
                     "$O = a; $O = $O * 3; b += $O; $O = b; $O -= $O; a ^= $O;", "std::swap($C, $C);",
                     "cells[$I & 3] = $I;", "kc::atomic_add(g.sums[$I & 15], $I);"},
                    2);
    return one_of({"if ($B) {$S}", "if ($B) {$S} else {$S}", "for (int $k = 0; $k < n; ++$k) {$L}",
                   "for (int $k = -1; $k <= 1; ++$k) {$L}", "for (int $k = n; $k > 0; $k -= 3) {$L}",
                   "if ($B) return a;", "if ($B) b += g.in($X, $X);"},
                  depth);
  }

  std::string integer(int depth) {
    if (!counters_.empty() && below(6) == 0) return counters_[below(counters_.size())];
    if (style_ == Style::HostRows && below(3) == 0)
      return one_of({"host->values[i]", "host->values[wrap($I, host->values.size())]", "host->middle[wrap($I, 11)]",
                     "host->values.back()", "host->pair->number", "(host->absent ? host->absent->number : $I)",
                     "($B ? host->pair.get() : &p)->number", "global_shift", "global_table[wrap($I, 5)]",
                     "host->rule->apply($I)", "host->function($I, $I)", "host->closure($I)"},
                    depth);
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

  std::string exact_real(int depth) {
    if (depth <= 0 || below(4) == 0) return one_of({"$W", "($W * $W)", "($W * 0.25f)", "($W / 2)"}, 0);
    return one_of(
        {"($F + $F)", "($F - $F)", "($W * $W + $F)", "($F - $W * $W)", "(-$F)", "float($I % 99)", "std::floor($F)",
         "std::max<float>($F, $F)", "($B ? $F : $F)", "z[wrap($I, rows)]", "times_and_over($W, $W)",
         "root_of_square($W)", "over_root_of_square($W)", "exp_of_log($W)", "std::rint(std::pow($W, 2.0f))"},
        depth);
  }

  std::string statement(int depth) {
    if (style_ == Style::Grid) return grid_statement(depth);
    if (style_ == Style::Elementwise)
      return one_of({"a += $I;", "b = $I;", "g.plane(i, j) = $I;", "g.plane(i, j) += $I;",
                     "for (auto& part : g.quads(i, j)) part += $I;", "kc::atomic_add(g.sums[$I & 15], $I);"},
                    3);
    const bool is_exact = style_ == Style::ExactRows;
    if (is_exact && depth > 0 && below(4) == 0)
      return one_of({"f = 0; for (int v : $R) f += float(v % 8) * z[wrap(v, rows)];",
                     "{ float s = $F; for (int v = 0; v < rows; ++v) s += z[v] * z[(i + v) % rows]; g = s; }",
                     "{ float s = 0; for (int v = 0; v <= i; ++v) s += z[v] * $W; f = s; }"},
                    2);
    if (depth <= 0 || below(3) == 0)
      return one_of(
          {"a = $I;", "b += $I;", "f = $F;", is_exact ? "g = $F - $W * $W;" : "g -= $F * $F;", "w = w * 5 + $I;",
           "cells[wrap($I, 4)] = $I;", "out[1] += $I;", "out[wrap($I, columns)] = $I;", "row = $R;", "p = p.swapped();",
           "p = {short($I), $F};", "accumulate($B ? a : cells[i % 4], $I);", "std::swap(a, b);", "if ($B) $J"},
          3);
    return one_of({"if ($B) {$S}", "if ($B) {$S} else {$S}", "for (int $k = 0; $k < n; ++$k) {$L}",
                   "for (int $k = $I & 3; $k >= 0; --$k) {$L}", "for (int $k = 0; $k < 2; ++$k) {$L}",
                   "for (int $k : $R) {$L}", "{ int $k = i; do {$L} while (($k /= 4) > 0); }",
                   "switch ($I % 4) { case 0: {$S} case -1: case 2: {$S} break; default: {$S} }"},
                  depth);
  }

  std::string statement_that_stays() {
    while (true)
      if (std::string text = statement(0); text.find("if (") == std::string::npos) return text;
  }

  std::string together(int depth) {
    if (depth <= 0) return one_of({"$T wait();", "wait(); $T", "if ($B) {$T} wait(); $T"}, 2);
    return one_of({"$G $G", "if (n > 3) {$G} else {$T}", "if (n == baked) {$T} else {$G} $T",
                   "for (int $k = 0; $k < n; ++$k) {$H}", "for (int $k = 0;; ++$k) {$H if ($k > n - 3) break; $T}",
                   "for (int $k = 0; $k < n; ++$k) { if ($k != 1) {$H if ($B) { $T if ($B) continue; }} $T}"},
                  depth);
  }

  std::string statements(int depth) {
    std::string text;
    for (std::size_t count = 1 + below(2); count > 0; --count) text += " " + statement(depth);
    return text;
  }

  std::mt19937 random_;
  Style style_;
  std::vector<std::string> counters_;
};

constexpr std::array cells{"int", "std::uint8_t", "int", "short", "std::int64_t", "int", "int"};

// The shapes are those that get coarsened, unrolled and edge variants, and lanes on either axis.
std::string grid_kernel(unsigned seed, const std::string& options) {
  constexpr std::array shapes{"301, 131", "11003, 3", "203, 259", "2603, 13", "5, 7001"};
  constexpr auto shared_loads = "for (int k = 0; k < n; ++k) b += g.in(k, j) * g.in(k + 1, j) + g.in(i, k);";
  return Generator(seed, Style::Grid)
      .expand(fmt::format("agrees_on_grid<{}>({}, {}, {}, {}, [=](int i, int j, const auto& g) {{\n"
                          "    int a = $N, b = n, cells[4]{{1, i}}; const int at = (i * g.width + j) * 3;\n"
                          "    {} $S $S\n"
                          "    return a * 5 + b + cells[1];\n  }})",
                          cells[seed % cells.size()], seed, options, shapes[seed % shapes.size()], seed % 3 == 0,
                          seed % 11 < 6 ? shared_loads : "$S"),
              3);
}

// The rows are aligned for vectors in all but the last shape. One kernel in four starts with a loop for a warp.
std::string elementwise_kernel(unsigned seed, const std::string& options) {
  constexpr std::array shapes{"67, 144", "1203, 4", "3, 2080", "515, 16", "41, 130"};
  constexpr auto row_sums = "for (int k = 1; k < g.height; ++k) { a += g.in(k, j) ^ i; b = std::min(b, g.in(k, 0)); }";
  return Generator(seed, Style::Elementwise)
      .expand(fmt::format("agrees_on_grid<{}>({}, {}, {}, false, [=](int i, int j, const auto& g) {{\n"
                          "    int a = j, b = n;\n    {} $S $S\n    return a * 5 + b;\n  }})",
                          cells[seed % cells.size()], seed, options, shapes[seed % shapes.size()],
                          seed / 8 % 4 == 3 ? row_sums : ""),
              3);
}

}  // namespace

// Most kernels are short, since those get the widest lanes and the most copies of their bodies.
std::string random_kernel(unsigned seed) {
  const auto choice = std::mt19937(~seed)();
  const bool fast_math = choice % 4 == 0, unchecked = choice / 4 % 4 == 0;
  const std::string options = fmt::format("{{.fast_math = {}, .unchecked = {}}}", fast_math, unchecked);
  if (seed % 8 == 2) return grid_kernel(seed, options);
  if (seed % 8 == 6) return elementwise_kernel(seed, options);
  const bool is_long = seed % 16 == 0, has_group = seed % 8 == 1, has_aggregates = seed % 8 == 4;
  return Generator(seed, fast_math       ? Style::ExactRows
                         : seed % 4 == 3 ? Style::HostRows
                                         : Style::Rows)
      .expand(
          fmt::format(
              "{}({}, {}, [=](int i, kc::Array<int> out, auto wait) {{\n"
              "    int a = x[i], b = n, cells[4]{{1, i}}; std::int64_t w = i; float {};\n"
              "    Pair p{{3, 0.5f}}; auto row = m[i];\n"
              "    {}\n"
              "    return Result{{w, a + cells[{}] + row[0], b + p.number, settled(f + p.real), settled(g)}};\n  }})",
              has_group ? "agrees<true>" : "agrees", seed, options,
              fast_math ? "f = z[i], g = n" : "f = y[i], g = scale",
              has_aggregates ? random_aggregates(seed)
              : is_long      ? "$S\n    $S"
              : has_group    ? "$G if ($B) $J"
                             : "$S",
              is_long ? "i % 4" : "1"),
          is_long ? 4 : 2);
}

}  // namespace kc::test
