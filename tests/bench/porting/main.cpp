// porting-cost: what it costs a kernel to use code and data as an existing program has them. Each row's time is over
// the first row's in the same round.
#include <fmt/core.h>
#include <kernelc/kernelc.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <numeric>

#include "callees.hpp"

namespace {

struct Row {
  const char* name;
  std::function<void()> run;
};

struct Law {
  virtual ~Law() = default;
  virtual float at(float x) const = 0;
};

struct Polynomial : Law {
  float at(float x) const override { return polynomial(x); }
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double microseconds(const std::function<void()>& run, int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) run();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
}

void compare(const char* title, int calls, const std::vector<Row>& rows) {
  constexpr int rounds = 21;
  std::vector<std::vector<double>> times(rows.size()), ratios(rows.size());
  for (const Row& row : rows) row.run();
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      times[i].push_back(microseconds(rows[i].run, calls));
      ratios[i].push_back(times[i].back() / times[0].back());
    }
  }
  fmt::print("{:<32}{:>10}{:>8}\n", title, "us", "ratio");
  for (std::size_t i = 0; i < rows.size(); ++i)
    fmt::print("  {:<30}{:>10.3f}{:>8.2f}\n", rows[i].name, median(times[i]), median(ratios[i]));
}

void compare_callees(const char* title, int count, int calls) {
  std::vector<float> from(count, 1), to(count);
  const kc::Array<float> x = kc::wrap(std::span(from)), y = kc::wrap(std::span(to));
  float (*const volatile chosen)(float) = polynomial;
  float (*pointer)(float) = chosen;
  const std::unique_ptr<Law> law = std::make_unique<Polynomial>();
  const std::function<float(float)> function = [](float v) { return polynomial(v); };
  compare(
      title, calls,
      {{"a function in a header", [&] { kc::parallel_for(count, [&](int i) { y[i] = polynomial(x[i]); }); }},
       {"a function in another file",
        [&] { kc::parallel_for(count, [&](int i) { y[i] = polynomial_elsewhere(x[i]); }); }},
       {"a function pointer", [&] { kc::parallel_for(count, [&](int i) { y[i] = pointer(x[i]); }); }},
       {"a virtual call", [&] { kc::parallel_for(count, [&](int i) { y[i] = law->at(x[i]); }); }},
       {"a std::function", [&] { kc::parallel_for(count, [&](int i) { y[i] = function(x[i]); }); }},
       {"vectors in place of Arrays", [&] { kc::parallel_for(count, [&](int i) { to[i] = polynomial(from[i]); }); }}});
}

/// Times each kind of loop alone, and then as they take turns. Either one's idle threads could hold up the other.
void compare_alternation(int count, int calls) {
  std::vector<float> x(count, 1), y(count);
  const std::array<std::function<void()>, 2> loops{
      [&] { kc::parallel_for(count, [&](int i) { y[i] = polynomial(x[i]); }); },
      [&] {
#pragma omp parallel for
        for (int i = 0; i < count; ++i) y[i] = polynomial(x[i]);
      }};
  std::array<std::vector<double>, 2> alone, in_turn;
  for (std::size_t kind = 0; kind < 2; ++kind)
    for (int call = 0; call < calls; ++call) alone[kind].push_back(microseconds(loops[kind], 1));
  for (int call = 0; call < 2 * calls; ++call) in_turn[call % 2].push_back(microseconds(loops[call % 2], 1));
  const auto mean = [](const std::vector<double>& times) {
    return std::accumulate(times.begin() + 1, times.end(), 0.0) / double(times.size() - 1);
  };
  fmt::print("{:<32}{:>10}{:>8}\n", fmt::format("In turn, over {} floats", count), "mean us", "/ alone");
  for (std::size_t kind = 0; kind < 2; ++kind)
    fmt::print("  {:<30}{:>10.3f}{:>8.2f}\n", kind == 0 ? "a launch" : "an OpenMP loop", mean(in_turn[kind]),
               mean(in_turn[kind]) / mean(alone[kind]));
}

}  // namespace

int main() {
  compare_callees("A kernel over 65,536 floats", 1 << 16, 2000);
  compare_callees("A launch of one index", 1, 50000);
  compare_alternation(1 << 20, 2000);
  compare_alternation(1 << 24, 100);
}
