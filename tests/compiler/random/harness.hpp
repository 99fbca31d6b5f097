// What the generated programs share: their inputs, the helpers that their kernels call, and the comparison.
#pragma once
#include <kernelc/kernelc.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <tuple>

inline constexpr int rows = 43, columns = 6;

struct Pair {
  short number;
  float real;
  Pair swapped() const { return {short(std::isnan(real) ? 0 : std::clamp(real, -99.0F, 99.0F)), float(number)}; }
};

struct Result {
  std::int64_t wide;
  int first, second;
  float real, other;
};

/// Under fast_math a zero may have either sign.
inline bool same(const Result& a, const Result& b, bool fast_math) {
  const auto same_real = [&](float x, float y) { return x == y && (fast_math || std::signbit(x) == std::signbit(y)); };
  return a.wide == b.wide && a.first == b.first && a.second == b.second && same_real(a.real, b.real) &&
         same_real(a.other, b.other);
}

inline int wrap(std::int64_t index, std::int64_t extent) { return int((index % extent + extent) % extent); }
inline int quotient(int a, int b) { return b == 0 || b == -1 ? a : a / b; }
inline int to_int(float x) { return x > -1e6F && x < 1e6F ? int(x) : 7; }
inline float settled(float x) { return std::isnan(x) ? 0.5F : x; }
inline void accumulate(int& total, int value) { total = total * 3 + value; }
inline int count_up(int& count) { return ++count % 999; }

// For fast_math. Each takes small whole numbers, and gives one whatever the last digits of its steps are.
inline float whole(float x) { return float(int(x) % 8); }
inline float times_and_over(float x, float y) { return std::rint(x * (2 * y + 1) / (2 * y + 1)); }
inline float root_of_square(float x) { return std::rint(std::sqrt(x * x)); }
inline float over_root_of_square(float x) { return x == 0 ? 0 : std::rint(420 / std::sqrt(x * x)); }
inline float exp_of_log(float x) { return std::rint(std::exp(std::log(x + 8))); }

inline int find_above(kc::Array<const int> values, int least) {
  for (int k = 0; k < values.size(); ++k)
    if (values[k] > least) return k;
  return -1;
}

// What kernels reach through vectors, pointers, globals, vtables and std::functions.
inline int global_shift = 0;
inline std::vector<short> global_table;

struct Rule {
  virtual ~Rule() = default;
  virtual int apply(int v) const { return v ^ 5; }
};

struct ChainedRule : Rule {
  int apply(int v) const override { return next->apply(v) + terms[wrap(v, std::ssize(terms))]; }
  std::vector<int> terms{4, -9, 2};
  std::unique_ptr<Rule> next = std::make_unique<Rule>();
};

struct HostData {
  HostData() {
    for (int i = 0; i < rows; ++i) values.push_back(i * 37 % 101 - 50);
    middle = std::span(values).subspan(5, 11);
    global_shift = 3;
    global_table = {7, -1, 12, 0, 5};
  }

  std::vector<int> values;
  std::span<const int> middle;
  std::shared_ptr<Pair> pair = std::make_shared<Pair>(Pair{21, 0.25F});
  const Pair* absent = nullptr;
  std::unique_ptr<Rule> rule = std::make_unique<ChainedRule>();
  int (*function)(int, int) = quotient;
  std::function<int(int)> closure = [this](int v) { return v + pair->number; };
};

struct Inputs {
  kc::Array<int> x{rows};
  kc::Array<int, 2> m{rows, columns};
  kc::Array<float> y{rows}, z{rows};  ///< z has whole numbers from -7 to 7.

  Inputs() {
    kc::Rng rng(1, 0);
    for (int& value : x) value = int(rng.next() % 41) - 20;
    for (int& value : m.reshape(m.size())) value = int(rng.next() % 2001) - 1000;
    for (float& value : y) value = rng.normal() * 3;
    for (float& value : z) value = float(rng.next() % 15) - 7;
  }
};

/// `kernel(i, out, wait)` returns a Result, and may write row `i` of `out`. In a group, `wait()` is a barrier.
template <bool InGroup = false, class Kernel>
bool agrees(int seed, kc::Options options, Kernel kernel) {
  const kc::Array<int, 2> host_out(columns, rows);
  std::vector<Result> expected;
  for (int i = 0; i < rows; ++i) expected.push_back(kernel(i, host_out.transpose()[i], [] {}));
  bool all = true;
  for (const kc::Device& device : {kc::Device("interpreter"), kc::Device()}) {
    options.device = device;
    const kc::Array<int, 2> out(columns, rows);
    std::string problem;
    try {
      const kc::Array<Result> got(rows);
      const auto run = [=](int i, auto wait) { got[i] = kernel(i, out.transpose()[i], wait); };
      if constexpr (InGroup) {
        kc::parallel_groups(1, rows, [=](kc::Thread<1> t) { run(int(t.local(0)), [&] { t.sync(); }); }, options);
      } else {
        kc::parallel_for(rows, [=](int i) { run(i, [] {}); }, options);
      }
      for (int i = 0; i < rows; ++i)
        if (!same(got[i], expected[i], options.fast_math)) problem = "results differ";
      if (out.to_vector() != host_out.to_vector()) problem = "stores differ";
    } catch (const kc::Error& error) {
      problem = error.what();
    }
    if (!problem.empty()) kc::print("seed {} on {}: {}\n", seed, device.name().c_str(), problem.c_str());
    all = all && problem.empty();
  }
  return all;
}

/// What a kernel of a large launch works on. Index (i, j) has row (i, j) of `own` and `other`, three cells of
/// `flat`, and element (i, j) of `plane` and `quads`.
template <class Cell>
struct Grid {
  int height, width;
  kc::Array<const int, 2> in;  ///< Has a margin.
  bool overlaps;
  kc::Array<Cell, 3> own{height, width, 5}, other = overlaps ? own.template slice<2>(1, 5) : own.copy();
  kc::Array<Cell> flat{height * width * 3};
  kc::Array<Cell, 2> plane{height, width};
  kc::Array<std::array<Cell, 4>, 2> quads{height, width};
  kc::Array<int> sums{16};
  kc::Array<int, 2> results{height, width};

  auto contents() const {
    return std::tuple(own.to_vector(), other.to_vector(), flat.to_vector(), plane.to_vector(), quads.to_vector(),
                      sums.to_vector(), results.to_vector());
  }
};

/// `kernel(i, j, grid)` returns an int. If it faults on the host, it must on each device, so then it is checked.
template <class Cell, class Kernel>
bool agrees_on_grid(int seed, kc::Options options, int height, int width, bool overlaps, Kernel kernel) {
  const kc::Array<int, 2> in(height + 16, width + 16);
  kc::Rng rng(1, 0);
  for (int& value : in.reshape(in.size())) value = int(rng.next() % 2001) - 1000;
  const auto outcome = [&](auto launch) -> std::optional<decltype(std::declval<Grid<Cell>>().contents())> {
    const Grid<Cell> g{height, width, in, overlaps};
    for (const std::span<Cell> cells : {g.own.host_span(), g.flat.host_span(), g.plane.host_span()})
      std::iota(cells.begin(), cells.end(), Cell{});
    try {
      launch([=](int i, int j) { g.results(i, j) = kernel(i, j, g); });
      return g.contents();
    } catch (const kc::BoundsError&) {
      return std::nullopt;
    }
  };
  const auto expected = outcome([&](auto run) {
    for (int at = 0; at < height * width; ++at) run(at / width, at % width);
  });
  options.unchecked = options.unchecked && expected;
  bool all = true;
  for (const kc::Device& device : {kc::Device("interpreter"), kc::Device()}) {
    options.device = device;
    if (outcome([&](auto run) { kc::parallel_for({height, width}, run, options); }) == expected) continue;
    kc::print("seed {} on {}: results differ\n", seed, device.name().c_str());
    all = false;
  }
  return all;
}

/// What a kernel of loops works on. Index i may write row i of `out` and `small`, and element i of `total`.
struct Rows {
  Rows(int row_count, int length, bool is_exact) : height(row_count), width(length) {
    kc::Rng rng(1, 0);
    for (int& value : in.host_span()) value = int(rng.next() % 2001) - 1000;
    padded.assign(in);
    for (int& value : starts) value = int(rng.next() % 9);
    for (double& value : wide) value = rng.next() % 1000;
    for (const auto& all : {bytes.host_span(), flat.host_span()})
      for (std::uint8_t& value : all) value = rng.next() % table.size();
    for (short& value : table) value = short(rng.next());
    for (float& value : reals.host_span()) value = is_exact ? float(rng.next() % 15) - 7 : rng.normal();
  }

  int height, width, few = 3;
  kc::Array<int, 2> in{height, width}, out{height, width};
  kc::Array<int, 2> padded = kc::Array<int, 2>(height, width + 3).slice<1>(0, width);
  kc::Array<std::uint8_t, 2> bytes{height, width}, small{height, width};
  kc::Array<float, 2> reals{height, width};
  kc::Array<int> starts{height + 1}, total{height}, sums{width}, none;
  kc::Array<double> wide{height};
  kc::Array<std::uint8_t> flat{height + 2};
  kc::Array<short> table{250};
};

template <class Kernel>
bool agrees_on_rows(int seed, kc::Options options, int height, int width, Kernel kernel) {
  const auto outcome = [&](auto launch) {
    const Rows r(height, width, options.fast_math);
    const kc::Array<Result> results(height);
    launch([=](int i) { results[i] = kernel(i, r); });
    return std::pair(results.to_vector(),
                     std::tuple(r.out.to_vector(), r.small.to_vector(), r.total.to_vector(), r.sums.to_vector()));
  };
  const auto [expected, stored] = outcome([&](auto run) {
    for (int i = 0; i < height; ++i) run(i);
  });
  bool all = true;
  for (const kc::Device& device : {kc::Device("interpreter"), kc::Device()}) {
    options.device = device;
    const auto got = outcome([&](auto run) { kc::parallel_for(height, run, options); });
    const auto is_same = [&](const Result& a, const Result& b) { return same(a, b, options.fast_math); };
    if (got.second == stored && std::ranges::equal(got.first, expected, is_same)) continue;
    kc::print("seed {} on {}: results differ\n", seed, device.name().c_str());
    all = false;
  }
  return all;
}
