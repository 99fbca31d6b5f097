// Array's fill, assign and copy, beside the C library's functions, or on a GPU beside the driver's copies.
#include <cstring>

#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

/// No two of its bytes are the same, so memset could not write it.
constexpr float filler = 1.1f;

/// On the default device.
Array<float> numbered(int n) {
  return generate(n, [](int i) { return static_cast<float>(i); });
}

/// `peer` works on the host's memory, so a GPU goes without it.
Workload beside_host_function(int n, const std::function<void()>& kernel, Contender peer, std::function<void()> reset,
                              std::function<double()> error) {
  std::vector<Contender> contenders{{ours, kernel}};
  if (!is_gpu()) contenders.push_back(std::move(peer));
  constexpr int elements_in_a_run = 1 << 24;
  return {contenders, std::move(reset), std::move(error), 0, Index{8} * n, is_gpu() ? 0 : elements_in_a_run / n};
}

std::function<void()> wiping(const Array<float>& array) {
  return [=] { parallel_for(array.size(), [=](int i) { array[i] = wiped; }); };
}

double distance_from_numbered(const Array<const float>& array) {
  return greatest_error(array, [](Index i) { return i; });
}

}  // namespace

Workload array_fill(int n) {
  const Array<float> to(n);
  Workload workload = beside_host_function(
      n, [=] { to.fill(filler); },
      {.name = "memset", .run = [=] { std::memset(data(to), 1, n * sizeof(float)); }, .is_yardstick = true}, wiping(to),
      [=] { return greatest_error(to, [](Index) { return filler; }); });
  workload.bytes /= 2;
  return workload;
}

Workload array_assign(int n) {
  const Array<const float> from = numbered(n);
  const Array<float> to(n);
  return beside_host_function(
      n, [=] { to.assign(from); }, {"memcpy", [=] { std::memcpy(data(to), data(from), n * sizeof(float)); }},
      wiping(to), [=] { return distance_from_numbered(to); });
}

/// Both sides take their new array from kc::empty.
Workload array_copy(int n) {
  const Array<const float> from = numbered(n);
  const auto to = std::make_shared<Array<float>>();
  const auto by_hand = [=] {
    *to = empty<float>(n);
    std::memcpy(data(*to), data(from), n * sizeof(float));
  };
  return beside_host_function(
      n, [=] { *to = from.copy(); }, {"memcpy", by_hand}, [=] { *to = Array<float>(n); },
      [=] { return distance_from_numbered(*to); });
}

Workload round_trip() {
  constexpr int n = 1 << 23;
  const Array<double> x(n);
  const auto there_and_back = [=] {
    parallel_for(n, [=](int i) { x[i] += 1; });
    data(x);
  };
  auto contenders = peers("round_trip", n, data(x), Array<const double>(x.copy()));
  contenders.insert(contenders.begin(), {ours, there_and_back});
  return {.contenders = contenders,
          .reset = [=] { std::iota(data(x), data(x) + n, 0.0); },
          .error = [=] { return greatest_error(x, [](Index i) { return i + 1; }); },
          .tolerance = 0,
          .calls = 1};
}

}  // namespace kc::bench
