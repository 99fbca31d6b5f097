#include <optional>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

struct Model {
  std::vector<int> never_used{1, 2, 3};
  kc::Array<int> data = scrambled();
  char tag = 3;
  double weights[3]{0.5, 1.5, -2};

  auto by_pointer() const {
    return [this](int i) { return data[i] * weights[i % 3] + tag; };
  }
};

struct Offset {
  int by;
  auto by_copy() const {
    return [*this](int i) { return i + by; };
  }
  int operator()(int i) const { return i * by; }
};

template <class Derived>
struct Field {
  const Derived& self() const { return static_cast<const Derived&>(*this); }
  auto by_reference() const {
    return [this](int i) { return self().at(i); };
  }
  auto by_pointer() const {
    return [this](int i) { return static_cast<const Derived*>(this)->at(i); };
  }

 private:
  Field() = default;
  friend Derived;
};

struct Ramp : Field<Ramp> {
  int slope = 7, steps[3]{1, 2, 3};
  kc::Array<int> noise = scrambled();
  int at(int i) const { return slope * i + steps[i % 3] + noise[i]; }
};

}  // namespace

TEST_CASE("a captured base leads to the derived class that it is a template of") {
  const Ramp ramp;
  const Field<Ramp>& field = ramp;
  check_against_host(field.by_reference());
  check_against_host(field.by_pointer());
  check_against_host([&](int i) { return field.self().slope + i; });
}

TEST_CASE("every form of capture reaches the kernel") {
  const auto x = scrambled();
  char small = 3;
  double wide = 0.25;
  bool flag = true;
  const auto inner = [&](int i) { return x[i] * small; };
  check_against_host([=](int i) { return flag ? x[i] + small + wide : 0; });
  check_against_host([&](auto i) { return inner(i) + wide; });
  check_against_host(
      [inner, &wide, twice = 2 * small, &alias = small](int i) mutable { return inner(i) + wide + twice + alias; });
  const Model model;
  check_against_host(model.by_pointer());
  check_against_host(Offset{4}.by_copy());
  check_against_host(Offset{5});
  [&](auto... values) { check_against_host([... copies = values](int i) { return (i + ... + copies); }); }(small, wide,
                                                                                                           7L);
}

TEST_CASE("a launch sees its captures as they were") {
  int value = 1;
  int table[]{1, 2, 3};
  const auto got = kc::generate(3, [&](int i) { return value * table[i]; });
  value = table[0] = 50;
  CHECK(got.to_vector() == std::vector{1, 2, 3});
}

TEST_CASE("captured tables and views can be chosen at run time") {
  const auto x = scrambled();
  std::array<short, 300> table{};
  std::iota(table.begin(), table.end(), 5);
  const std::array views{x, counting<int>(size), x.slice(size - 1, -1, -1)};
  const std::optional<float> present = 2.5F, absent;
  int a = 3, b = 4;
  check_against_host([=](int i) { return table[x[i] + 100] + views[i % 3][i] + x.extent(i % 1); });
  check_against_host([&](int i) {
    const int* chosen = &a;
    for (int k = 0; k < i % 3; ++k) chosen = k ? &x[i] : &b;
    return *chosen + std::max(a, x[i]) + (i % 2 ? present : absent).value_or(-1) +
           std::accumulate(&table[i], &table[i] + 3, 0);
  });
}

TEST_CASE("each value of a Const gets its own version") {
  for (const double value : {0.0, -0.0, 2.5}) {
    const kc::Const<double> baked = value;
    const kc::Const count = 3;
    CHECK(kc::generate(count, [=](int) { return std::copysign(count + baked, baked); })[2] ==
          std::copysign(3 + value, value));
  }
}

TEST_CASE("a captured optional may hold a view, or nothing") {
  struct Layer {
    kc::Array<const int> bias;
    int gain;
  };
  const auto x = scrambled();
  std::optional<kc::Array<int>> bias;
  std::optional<Layer> layer;
  for (const bool present : {true, false, true}) {
    bias = x.slice(size - 1, -1, -1);
    layer = Layer{counting<int>(size), 3};
    if (!present) bias.reset(), layer.reset();  // What they held is freed, and its bytes stay behind.
    check_against_host([=](int i) { return bias.value_or(x)[i] + (layer ? layer->gain * layer->bias[i] : -1); });
    check_against_host([&](int i) { return bias ? (*bias)[i] : x[i]; });
  }
  bias.reset();
  CHECK(fault_of<kc::BoundsError>(1, [=](int i) { x[i] = (*bias)[i]; }) != "no fault");
}
