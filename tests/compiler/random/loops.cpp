// Kernels for the transforms of loops: sums, extremes and recurrences, updates in memory, bytes, and divided indices.
#include "tests/compiler/random/loops.hpp"

#include <fmt/core.h>

#include <array>
#include <map>
#include <random>
#include <vector>

namespace kc::test {
namespace {

/// What a letter after `$` may stand for:
/// - S a statement, L a loop over k, B a statement in it, I an int, F a float, K a place in a row, and C a condition;
/// - R the start of a row, A an algorithm on it, W a loop that moves p along it, and V a statement in that;
/// - T a test that a search goes on past, M a search of bytes, P a test for a better place, and N a count;
/// - G the bytes of a pixel, and Q a statement on them;
/// - E a constant length, and D a term of narrow integers;
/// - O updates in place: H a distance, Z an element of some row, U their loop, X a statement in it, and Y a place;
/// - J a statement that delays, steps or chooses a value, c a comparison, and m a loop whose two ends meet;
/// - e the work on one element, and u the step and the body of a loop that repeats it by hand;
/// - t the type of a word that is copied from bytes, s how many are, and w a statement on it;
/// - a a statement that moves a place on by at most 1, r one that moves it round a ring, and x a load at an extreme.
///
/// Under fast_math, floats hold small whole numbers, so no order changes a sum.
const std::map<char, std::vector<const char*>> grammar{
    {'S',
     {"$L { $B }",
      "$L { $B }",
      "$L { $B $B }",
      "$L { $B $B $B }",
      "for (int j = 0; j < r.few; ++j) { $L { $B } a ^= j; }",
      "$L { int s = k; for (int j = 0; j < r.few; ++j) s += r.in(j, k) * r.in(i, j); r.out(i, k) = s; }",
      "for (int v : r.in[i]) a += v;",
      "for (int k = 0; k < n; ++k) cells[k] = $I; $L b += cells[k];",
      "if (r.few > 5) b += r.none[i];",
      "a += r.in((i + r.height - 1) % r.height, i % n) + r.in(i / n, (i + 1) % n) + r.in(i >> 5, i & 3);",
      "for (int d = -r.few; d <= r.few; ++d) b += r.starts[(i + d + r.height) % r.height];",
      "b += r.starts[i / 2] + r.starts[int(i * 0.7f)] + int(r.wide[(i + 1) / 3]) + r.table[r.flat[i]];",
      "r.total[i] = a; if (r.flat[i] > 99) r.total[i] = -r.total[i]; else b += r.total[i];",
      "r.small(i, 0) = std::min(std::abs(r.flat[i] - 3 * r.flat[i + 1]) + (r.flat[i + 2] * 200 >> 3), 255);",
      "{ const int *row = $R, *p = row; int *q = &r.out(i, 0), k = 0; $W { $V } b += int(p - row) + k; }",
      "{ const int *row = $R, *p = row; int *q = &r.out(i, 0), k = 0; $W { $V $V } }",
      "{ const int* row = $R; int* to = &r.out(i, 0); $L { to[k] = row[$K]; $B } }",
      "{ const int* row = $R; $A }",
      "a += r.starts[i & (n / 4 - 1)] + r.in(i, (i + 1) & (n - 1)) + r.starts[(i - 1) & (r.height - 1)];",
      "if (2 * i + 1 < r.height) a += int(r.wide[2 * i] - r.wide[2 * i + 1]);",
      "{ int k = r.starts[i] % n; while (k < n && $T) ++k; b += k; }",
      "$L { if (!($T)) { a += k; break; } }",
      "{ const std::uint8_t* row = &r.bytes(i, 0); $M }",
      "{ int at = 0; $L if ($P) at = k; a += at; }",
      "{ std::uint8_t least = 200; $L { $N } b += least; }",
      ("{ std::uint64_t m = 0; for (int k = 0; k < std::min(n, 64); ++k) m |= std::uint64_t($C) << k; "
       "a += int(m ^ m >> 29); }"),
      "for (int k = 0; k + 8 <= n; k += $G) { $Q }",
      "if (const int end = $E; end <= n) for (int k = 0; k < end; ++k) { $B }",
      "if (const int end = $E; end <= n) for (int j = 0; j < r.few; ++j) for (int k = 0; k < end; ++k) a += $D;",
      ("if (const int end = $E; end <= n) { int t[75] = {}; for (int j = 0; j < r.few; ++j) "
       "for (int k = 0; k < end; ++k) t[k] += $D; for (int k = 0; k < end; ++k) { b ^= t[k] + k; $B } }"),
      ("for (int j = 0; j < 8; ++j) for (int k = 0; k < 8; ++k) { int s = 0; for (int h = 0; h < 8; ++h) "
       "s += r.in(0, h + j / 2) * r.bytes(h / 2, k); a += s; r.out(i, k) = s; }"),
      "for (int j = 0; j < r.few; ++j) $L { a += $D; $B }",
      "for (int h = 0; h < 7; ++h) for (int j = h % 2; j < r.few; ++j) $L { b += $D; f += $F; }",
      "for (int j = 0; j < r.few; ++j) { b ^= a; $L a += $D; }",
      ("a += r.flat[i / 2] - r.flat[std::min(int(i * 1.7f), r.height)] + r.bytes(0, (i / 3 + 1) % n) + "
       "r.flat[std::min(i * i / 9, i)];"),
      "a += std::max(std::max(r.in(i, 0), r.in(i, 1)), std::min(r.starts[i], r.in(i, 2)));",
      "$O",
      "$O",
      "$O",
      "{ int u = 3, v = i; float w = 1; $L { $J } a += u; b ^= v; g += w; }",
      "{ int u = 3, v = i; float w = 1; $L { $J $J } a += u; b ^= v; g += w; }",
      "{ int u = 3, v = i; float w = 1; for (int j = 0; j < r.few; ++j) $L { $J $B } a += u; b ^= v; g += w; }",
      ("{ const auto f = [&](int k) { $e }; int k = r.starts[i]; for (; k + 4 < n; k += $u } "
       "for (; k < n - 1; ++k) f(k); }"),
      "for (int k = r.starts[i]; k + 8 <= n; k += $G) { $t w = 0; std::memcpy(&w, &r.bytes(i, k), $s); $w }",
      "{ int at = 0; $L { r.out(i, at) = $I; $a } b += at; }",
      "{ const int size = n - r.few; int at = i % size; $L { r.out(i, at) += $I; a += r.in(0, at); $r } b += at; }",
      "for (int h = 1; h < n / 2; h *= 3) for (int j = 0; j + h <= n; j += h) for (int k = j; k < j + h; ++k) { $B }",
      "{ const int* row = $R; const int count = 1 + r.starts[i] * (n - 1) / 7 % n; int at = 0; $x }",
      "$m { $B a += r.in(i, l); } ",
      "$m { r.out(i, k) = r.in(i, l); r.out(i, l) += int(k); }",
      ("std::copy_n(&r.bytes(i, 0), n, &r.small(i, 0)); "
       "std::reverse(&r.small(i, 0), &r.small(i, 0) + n - r.starts[i]);")}},
    {'a', {"at += $C;", "if ($C) ++at;", "if ($C) r.small(i, at++) = $I;", "if ($C) continue; ++at;"}},
    {'r',
     {"if (++at == size) at = 0;", "at = (at + 1) % size;", "at = at == size - 1 ? 0 : at + 1;",
      "at += 3; if (at >= size) at -= size;", "at = at + 1 < size ? at + 1 : 0;", "at = (at + 5) & 7;",
      "if (--at < 0) at += size;"}},
    {'x',
     {"a += *std::max_element(row, row + count);", "a += *std::min_element(row, row + n);",
      "const int* top = std::max_element(row, row + count); a += *top; b += int(top - row);",
      "f += *std::min_element(&r.reals(i, 0), &r.reals(i, 0) + count);", "$L if ($P) at = k; a += r.in(i, at);",
      "$L if ($P) at = k; a += r.in(0, at); b += at;",
      "if (r.starts[i] > 1) { $L if ($P) at = k; } else at = 2; a += r.in(i, at);"}},
    {'m',
     {"for (int k = 0, l = n - 1; k < l; ++k, --l)", "for (int k = r.starts[i], l = n - 1; k <= l; k += 2, --l)",
      "for (std::size_t k = r.starts[i], l = n - 2; k < l; ++k, --l)",
      "for (unsigned k = 1, l = n / 2; l > k; ++k, --l)",
      "for (long k = 0, l = n - 1 - r.starts[i]; k <= l; ++k, l -= 3)"}},
    {'J',
     {"{ const int now = $I; r.out(i, k) = now - u; u = now; }",
      "{ const int now = $I; b += now * u - v; v = u; u = now; }",
      "r.small(i, k) = u; u = $I;",
      "{ const float now = $F; g = std::max(g, now - w); w = now; }",
      "a += u ? 5 : $I; u = 0;",
      "u = a;",
      "v = u;",
      "r.out(i, k) = u >> 3; u += r.starts[i] * 99;",
      "v += r.height; b ^= v;",
      "{ const int old = v; r.out(i, k) = v += r.height; r.small(i, k) = u; u = old; }",
      "u -= r.height + 1; a += u / 8;",
      "w -= r.few; g = std::min(g, w * $F);",
      "r.out(i, k) += int(w * $F); w += 2;",
      "if ($C) u = k;",
      "if ($C) u = $I, w = $F;",
      "if (const int now = $I % 8; now $c u) u = now, v = k;",
      "if (const int now = $I % 8; !(now $c u)) u = now, v = k;",
      "if (const unsigned now = $I; now $c unsigned(v)) v = now, u = k;",
      "if (const float now = $F; now $c w) w = now, u = k;",
      "if (const float now = $F; !(now $c w)) w = now, v = k;",
      "w = std::min(w, $F);"}},
    {'u',
     {"2) { f(k); f(k + 1);", "3) { f(k + 2); f(k + 1); f(k);", "4) { f(k); f(k + 1); f(k + 2); f(k + 3);",
      "4) { f(k); f(k + 1);", "2) { f(k); f(k + 1); r.out(i, k) ^= 1;"}},
    {'e',
     {"r.out(i, k) = r.in(i, k) * 3 + i;", "r.out(i, k) += r.in(i, k + 1) - r.bytes(i, k);",
      "r.small(i, k) += r.in(0, k);", "r.out(i, k) = r.out(i, k + 1) + r.in(i, k);",
      "r.out(i, k + 1) = r.out(i, k) + r.in(i, k);", "r.small(i, k) = $I;", "$e $e"}},
    {'t', {"std::uint16_t", "int", "std::uint64_t", "float"}},
    {'s', {"sizeof w", "sizeof w", "1", "2"}},
    {'w',
     {"a += w > 0;", "w = -w; std::memcpy(&r.small(i, k), &w, sizeof w);",
      "b ^= reinterpret_cast<const std::uint8_t*>(&w)[1];", "$w $w"}},
    {'c', {"<", "<=", ">", ">="}},
    {'O',
     {"if (const int d = $H; 2 * d < n) { int *p = cells, *q = &r.out(i, 0); if (i % 3) std::swap(p, q); "
      "for (int k = 0; k < n; ++k) cells[k] = k, r.out(i, k) = r.in(i, k), r.small(i, k) = r.bytes(i, k); "
      "const auto x = [&](int j) -> auto& { return $Z; }; const auto y = [&](int j) -> auto& { return $Z; }; "
      "$U { $X } for (int k = 0; k < n; ++k) b = b * 3 + cells[k]; }"}},
    {'H', {"r.starts[i]", "r.starts[i] + 12", "r.starts[i] * 5", "r.few", "n / 3", "1", "4", "15", "16", "17", "33"}},
    {'Z', {"r.out(i, j)", "r.out(i, j)", "r.out(i, j)", "r.small(i, j)", "cells[j]", "p[j]", "q[j]"}},
    {'U',
     {"for (int k = d; k < n - d - 1; ++k)", "for (int k = d; k < n - d - 1; ++k)",
      "for (int k = n - d - 2; k >= d; --k)", "for (int k = d; k < n - d - 1; k += 2)"}},
    {'X',
     {"x($Y) += x($Y);", "x($Y) = x($Y) * 3 + y($Y);", "std::swap(x(k), x($Y));", "a += x($Y); x($Y) = $I;",
      "x($Y) = k; b ^= y($Y);", "if ($C) x($Y) = x($Y) + 1;", "x($Y) ^= 5; a = a * 3 + x($Y);",
      "{ const int u = x(k) + x(k + 1), v = x(k + d) - x(k + d + 1); x(k) = v, x(k + 1) = u; $X }", "$X $X"}},
    {'Y', {"k", "k", "k + d", "k - d", "k + 1", "n - 1 - k", "d", "k + std::min(r.starts[i + 1], d)"}},
    {'L',
     {"for (int k = 0; k < n; ++k)", "for (int k = 0; k < n; ++k)", "for (int k = n - 1; k >= 0; --k)",
      "for (int k = 1; k + 1 < n; k += 2)", "for (std::size_t k = 0; k != std::size_t(n); ++k)",
      "for (int k = r.starts[i]; k < n - r.starts[i + 1]; ++k)", "for (int k = 0; k <= i % n; ++k)",
      "for (int k = 0; k < r.in.extent(1); ++k)", "for (std::size_t k = n; k-- > 0;)",
      "for (int k = r.starts[i]; k + 3 <= n; k += 3)", "for (int k = 0; k + 5 < n; k += 2)",
      "for (std::uint8_t k = 0; k < n; ++k)", "for (short k = r.starts[i]; k < short(n); ++k)",
      "for (int k = 0; k < n; k += r.few)", "for (std::size_t k = 0; k < std::size_t(n); k += 2)",
      "for (unsigned k = n - 1; k >= 3; k -= 3)"}},
    {'R', {"&r.in(i, 0)", "&r.in[i][0]", "&r.in(0, 0) + i * n", "&r.in.slice<0>(0, i + 1)(i, 0)", "&r.padded(i, 0)"}},
    {'W',
     {"for (; p != row + n; ++p, ++q, ++k)", "for (const int* end = row + n - r.starts[i]; p < end; ++p, ++q, ++k)",
      "for (; row + n > p + 1; p += 2, ++q, ++k)", "for (int left = n; left--; ++p, ++q, ++k)",
      "for (; k < n / r.few; ++k, p += r.few, ++q)", "for (p += n - 1; p > row; --p, ++q, ++k)",
      "for (; ++p != row + n; ++q, ++k)", "for (; p <= row + n - 2 && *p < 900; ++p, ++q, ++k)",
      "for (int j = 0; j < r.few; ++j) for (const int* end = p + n / 4; p != end; ++p, ++q, ++k)"}},
    {'V', {"a += *p;", "a = a * 3 + *p;", "*q = *p + k;", "*q += a ^= *p;", "if (*p > b) b = *p;", "$B"}},
    {'A',
     {"a += std::accumulate(row, row + n, 0);", "a += std::inner_product(row, row + n, &r.in(0, 0), 1);",
      "std::partial_sum(row, row + n, &r.out(i, 0));", "std::reverse_copy(row, row + n, &r.out(i, 0));",
      "b += int(std::max_element(row, row + n) - row);", "b += int(std::find(row, row + n, row[n / 2]) - row);",
      "b += int(std::copy_if(row, row + n, &r.out(i, 0), [](int v) { return v > 0; }) - &r.out(i, 0));",
      "std::adjacent_difference(row, row + n, &r.out(i, 0));"}},
    {'T',
     {"r.bytes(i, k) < 246", "r.in(i, k) < 980", "r.bytes(i, n - 1 - k) != r.bytes(0, k)", "r.reals(i, k) != 7",
      "r.in(i, k) + r.bytes(i, k) != r.in(i, 1)", "r.in(i, k) * 9 < 8800 + k", "($T && $T)", "($T || $T)"}},
    {'M',
     {"if (const void* at = std::memchr(row, i % 250, n)) a += int(static_cast<const std::uint8_t*>(at) - row);",
      "const int order = std::memcmp(row, &r.bytes(i / 2 * 2, 0), n); a += (order > 0) - (order < 0);",
      "const int order = std::memcmp(row, &r.bytes(i / 2 * 2, 0), 13); a += (order > 0) - (order < 0);",
      "a += int(std::find_if(row, row + n, [](int v) { return v < 4; }) - row);",
      "const std::uint8_t* end = row + n; while (end != row && end[-1] > 3) --end; a += int(end - row);",
      "a += int(std::count_if(row, row + n, [](int v) { return v > 99; }));"}},
    {'P',
     {"r.in(i, k) > r.in(i, at)", "r.reals(i, at) >= r.reals(i, k)", "r.in(i, $K) > r.in(i, at)",
      "r.in(i, k) + r.bytes(i, k) < r.in(i, at) + r.bytes(i, at)", "r.in(0, k) > r.in(i, at)"}},
    {'N',
     {"a += $C;", "if ($C) ++b;", "a += $C; if ($C) ++b;", "if ($C) { ++a; r.small(i, k) = $I; }",
      "a |= ($C) << k % 32;", "if (k < 31) b |= ($C) << k;", "if (k < 31 && $C) a |= 1 << k;",
      "least = std::min(least, r.bytes(i, k));"}},
    {'G', {"4", "8"}},
    {'E', {"8", "9", "16", "24", "32", "64", "75"}},
    {'D',
     {"r.bytes(i, k)", "std::abs(r.bytes(i, k) - r.bytes(j, k))", "r.bytes(i, k) * std::int8_t(r.bytes(j, k))",
      "short(r.in(i, k) * 99) * short(r.in(j, k) * 77 >> 4)",
      "(r.bytes(i, k) - r.bytes(j, k)) * (r.bytes(i, k) - r.bytes(j, k))", "std::abs(r.bytes(i, $K) - r.bytes(j, 1))",
      "r.in(i, k) + j"}},
    {'Q',
     {"for (int c = 0; c < 4; ++c) r.small(i, k + c) = r.bytes(i, k + 3 - c) * r.bytes(i, k + 1) / 255;",
      "for (int c = 0; c < 8; ++c) r.small(i, k + c) = r.bytes(i, k + c % 4) + c;",
      "for (int c = 0; c < 8; ++c) a += std::abs(r.bytes(i, k + c) - r.bytes(0, k + 7 - c)) << c;"}},
    {'B',
     {"a += $I;",
      "a -= $I;",
      "b ^= $I;",
      "b = std::max(b, $I);",
      "a = a * 3 + $I;",
      "if ($C) a += $I;",
      "if ($C) continue;",
      "f += $F;",
      "f += $F * $F;",
      "g = std::max(g, $F);",
      "g = std::fmin(g, $F);",
      "if (const float v = $F; v > g) g = v, b = k;",
      "r.out(i, k) = $I;",
      "r.out(i, k) += $I;",
      "r.out(i, $K) = $I;",
      "r.out(i, k) = a += $I;",
      "if ($C) r.small(i, k) = $I;",
      "r.small(i, k) = $I;",
      "r.total[i] += $I;",
      "r.out(i, k) = r.out(i, $K) + 1;",
      "kc::atomic_add(r.sums[k], $I);",
      "if ($C) break;"}},
    {'I',
     {"r.in(i, k)", "r.in(i, $K)", "int(r.bytes(i, k))", "int(r.bytes(i, $K) * r.bytes(0, k))", "int(k)", "r.in(0, k)",
      "r.in(i, 1)", "int(r.table[r.bytes(i, k)])", "($I + $I)", "($C ? $I : 7)"}},
    {'F', {"r.reals(i, k)", "r.reals(i, $K)", "r.reals(1, k)"}},
    {'K', {"k", "n - 1 - k", "k / 2", "(k + 1) % n", "r.bytes(i, k) % n", "std::max(int(k) - 1, 0)"}},
    {'C', {"r.in(i, k) > 0", "k % 3 == 0", "r.bytes(i, k) > 240", "i % 2 == 0"}},
};

std::string expand(std::string_view pattern, std::mt19937& random) {
  std::string text;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::vector<const char*>* choices = pattern[at] == '$' ? &grammar.at(pattern[++at]) : nullptr;
    text += choices ? expand((*choices)[random() % choices->size()], random) : std::string(1, pattern[at]);
  }
  return text;
}

}  // namespace

// The shapes are a few long rows, many short ones, and enough for small arguments to be bound.
std::string random_loop_kernel(unsigned seed) {
  constexpr std::array shapes{"5, 131", "43, 77", "4201, 13", "601, 40", "6, 32"};
  std::mt19937 random(seed);
  const bool fast_math = random() % 2 == 0, unchecked = random() % 4 == 0;
  return fmt::format(
      "agrees_on_rows({}, {{.fast_math = {}, .unchecked = {}}}, {}, [](int i, const Rows& r) {{\n"
      "    const int n = r.width; int a = i, b = -5, cells[131]; float f = 1, g = -2;\n    {}\n"
      "    return Result{{0, a, b, f, g}};\n  }})",
      seed, fast_math, unchecked, shapes[seed % shapes.size()], expand(seed % 3 == 0 ? "$S\n    $S" : "$S", random));
}

}  // namespace kc::test
