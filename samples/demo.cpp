// Runs the dense layer on every device, and compares its results and its speed with those of a plain loop.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "dense.hpp"

namespace {

constexpr int rows = 2048, columns = 2048;

std::vector<float> random_values(int count, std::mt19937& engine) {
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(engine);
  return values;
}

std::vector<float> plain_dense(const std::vector<float>& w, const std::vector<float>& x, std::vector<float> sums) {
  for (int i = 0; i < rows; ++i) {
    float sum = sums[i];
    for (int k = 0; k < columns; ++k) sum += w[i * columns + k] * x[k];
    sums[i] = sum;
  }
  return sums;
}

template <class Work>
double milliseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

template <class Work>
double median_milliseconds(const Work& work) {
  std::array<double, 5> times{};
  for (double& time : times) time = milliseconds(work);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// A kernel fuses `a * b + c`, and the loop's compiler may not, so the last digits can differ.
bool agree(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(a, b, [](float p, float q) { return std::abs(p - q) < 1e-3f; });
}

bool run_demo() {
  std::mt19937 engine(1);
  const std::vector<float> w = random_values(rows * columns, engine);
  const std::vector<float> x = random_values(columns, engine), bias = random_values(rows, engine);

  std::printf("A dense layer of %d x %d (samples/dense.cpp), with every index checked.\n", rows, columns);
  std::printf("A first call compiles the kernel for its device, or finds it in the disk cache.\n\n");
  std::printf("%-12s %13s %13s %8s  %s\n", "", "first call", "later calls", "speed", "result");

  std::vector<float> expected;
  const double loop_time = median_milliseconds([&] { expected = plain_dense(w, x, bias); });
  std::printf("%-12s %13s %10.2f ms %7.2fx\n", "plain loop", "", loop_time, 1.0);

  const kc::Array<const float, 2> weights = kc::array(w).reshape(rows, columns);
  const kc::Array<const float> inputs = kc::array(x), biases = kc::array(bias);
  bool all_agree = true;
  for (const kc::Device& device : kc::devices()) {
    kc::Array<float> outputs;
    const auto call = [&] {
      outputs = dense(weights, inputs, biases, {.device = device});
      kc::sync();  // A launch may return before it has run.
    };
    const double first_time = milliseconds(call), time = median_milliseconds(call);
    const bool agrees = agree(outputs.to_vector(), expected);
    std::printf("%-12s %10.2f ms %10.2f ms %7.2fx  %s  (%s)\n", device.name().c_str(), first_time, time,
                loop_time / time, agrees ? "matches" : "DIFFERS", device.description().c_str());
    all_agree = all_agree && agrees;
  }
  return all_agree;
}

}  // namespace

int main() {
  try {
    return run_demo() ? 0 : 1;
  } catch (const kc::Error& error) {
    std::fprintf(stderr, "demo: %s\n", error.what());
    return 1;
  }
}
