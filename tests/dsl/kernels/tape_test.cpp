// value_and_grad, vjp, detach and checkpoint. tests/compiler/random has random runs of launches.
#include <kernelc/autodiff.hpp>
#include <kernelc/blas.hpp>
#include <kernelc/gemm.hpp>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;
using Floats = kc::Array<const float>;

namespace {

template <class T>
auto sum_of_squares(const kc::Array<const T>& x) {
  return kc::sum<0>(x.size(), [=](int i) { return x[i] * x[i]; });
}

template <class F>
std::vector<float> gradient(F f, const Floats& x) {
  return std::get<1>(kc::value_and_grad(f, x)).to_vector();
}

kc::Array<float> squared(const Floats& x) {
  return kc::generate(x.size(), [=](int i) { return x[i] * x[i]; });
}

}  // namespace

TEST_CASE("a variable may be any view, and may go unused") {
  const auto all = counting<float>(12).reshape(3, 4);
  const auto column = all.transpose()[1].slice(2, -1, -1), unused = counting<float>(2);
  const auto [value, by_column, by_all, by_unused] =
      kc::value_and_grad([&] { return sum_of_squares(all[1]); }, column, all, unused);
  CHECK(value == 16 + 25 + 36 + 49);
  CHECK(by_column.to_vector() == std::vector<float>{0, 10, 0});
  CHECK(by_all.to_vector() == std::vector<float>{0, 0, 0, 0, 8, 10, 12, 14, 0, 0, 0, 0});
  CHECK(by_unused.to_vector() == std::vector<float>{0, 0});
}

TEST_CASE("structs and 16-bit floats have derivatives across launches") {
  struct Particle {
    kc::half charge;
    std::int16_t kind;
    float mass;
  };
  const auto particles = kc::array<Particle>({{2, 3, 5}, {4, 1, 7}});
  const auto scale = kc::array({kc::bfloat16(0.5)});
  const auto f = [&] {
    const auto moved = particles.copy();
    kc::parallel_for(2, [=](int i) {
      moved[i] = {moved[i].charge * moved[i].charge, std::int16_t(moved[i].kind + 1), moved[i].mass * scale[0]};
    });
    return kc::sum<0>(2, [=](int i) { return moved[i].charge * moved[i].kind + moved[i].mass; });
  };
  const auto [value, by_particle, by_scale] = kc::value_and_grad(f, particles, scale);
  CHECK(value == 16 + 32 + 6);
  CHECK(std::array<float, 4>{by_particle[0].charge, float(by_particle[0].kind), by_particle[0].mass,
                             by_particle[1].charge} == std::array<float, 4>{16, 0, 0.5, 16});
  CHECK(by_scale[0] == 12);
}

TEST_CASE("a pull-back can be used often, whatever happens to the arrays") {
  const auto x = kc::array<float>({1, 2, 3});
  const auto [y, pull_back] = kc::vjp([&] { return kc::checkpoint([=] { return squared(squared(x)); }); }, x);
  x.fill(9);
  CHECK(std::get<0>(pull_back(kc::array<float>({1, 0, 0}))).to_vector() == std::vector<float>{4, 0, 0});
  CHECK(std::get<0>(pull_back(kc::array<float>({0, 1, 2}))).to_vector() == std::vector<float>{0, 32, 216});
  CHECK(x.to_vector() == std::vector<float>{9, 9, 9});
  CHECK_THROWS_WITH(pull_back(x.slice(0, 2)), contains("shape (2), and the result (3)"));
}

TEST_CASE("what the host overwrites is saved") {
  const auto x = kc::array<float>({1, 1}), rate = kc::array<float>({2});
  std::vector<float> offsets{1, 2};
  const auto f = [&] {
    const auto y = kc::generate(2, [&](int i) { return x[i] * rate[0] * offsets[i]; });
    rate[0] = 10;
    offsets = {0, 0};
    return kc::sum<0>(2, [=](int i) { return y[i] * rate[0]; });
  };
  CHECK(gradient(f, x) == std::vector<float>{20, 40});
}

TEST_CASE("no derivative flows through a detached view") {
  const auto x = kc::array<float>({1, 2});
  const auto frozen = kc::detach(x);
  CHECK(gradient([&] { return kc::sum<0>(2, [=](int i) { return x[i] * frozen[i]; }); }, x) ==
        std::vector<float>{1, 2});
  const auto f = [&] {
    const auto y = squared(x);
    CHECK(kc::detach(y)[1] == 4);
    CHECK(kc::argmax(y) == 1);
    kc::detach(y).slice(0, 1).assign(x.slice(1, 2));
    return sum_of_squares(y);
  };
  CHECK(gradient(f, x) == std::vector<float>{0, 32});
  frozen[0] = 7;
  CHECK(x[0] == 7);
}

TEST_CASE("the library's functions have derivatives") {
  const auto x = kc::array<float>({3, -1, 2, -4});
  CHECK(gradient([&] { return sum_of_squares(kc::copy_if(x, [](float v) { return v > 0; })); }, x) ==
        std::vector<float>{6, 0, 4, 0});
  const auto scanned = [&] { return kc::sum<0>(4, kc::exclusive_scan(x, 1, std::multiplies<>())); };
  CHECK(gradient(scanned, x) == std::vector<float>{-2, 9, -3, 0});
  const auto batched = [&] {
    return kc::sum<0>(8, kc::matmul(counting<float>(8).reshape(2, 2, 2), x.reshape(2, 2)).reshape(8));
  };
  CHECK(gradient(batched, x) == std::vector<float>{12, 12, 16, 16});
  const auto nested = [&] {
    return kc::sum<0>(4, [=](int i) { return kc::grad([](float v) { return v * v * v; }, x[i]); });
  };
  CHECK(gradient(nested, x) == std::vector<float>{18, -6, 12, -24});
}

TEST_CASE("long sums along either axis have derivatives") {
  const auto x = counting<float>(70 * 300).reshape(70, 300);
  const auto f = [&] {
    const auto down = kc::sum<0>(x.shape(), x), across = kc::sum<1>(x.shape(), x);
    return kc::sum<0>(300, [=](int j) { return down[j] * j + across.at_or(0, j) * 1000 * j; });
  };
  const auto [value, slopes] = kc::value_and_grad(f, x);
  CHECK(kc::sum(x.shape(), [slopes = slopes](int i, int j) { return slopes(i, j) != 1000 * i + j; }) == 0);
}

TEST_CASE("a checkpoint is called again, on the arrays that it started from") {
  const auto u = kc::array<float>({1, 2});
  int calls = 0;
  const auto f = [&] {
    for (int part = 0; part < 3; ++part)
      kc::checkpoint([=, &calls] {
        ++calls;
        kc::parallel_for(2, [=](int i) { u[i] *= u[i] + part; });
      });
    return kc::sum<0>(2, u);
  };
  CHECK(gradient(f, u) == std::vector<float>{2 * 3 * 6, 4 * 9 * 42});
  CHECK(calls == 6);
  CHECK(u.to_vector() == std::vector<float>{8, 440});
}

TEST_CASE("a derivative that would be lost is refused") {
  const auto x = kc::array<float>({1, 2});
  const auto refusal = [&](auto f) -> std::string {
    try {
      kc::value_and_grad([&] { return sum_of_squares(f()); }, x);
    } catch (const kc::Error& error) {
      return error.what();
    }
    return "none";
  };
  const auto at = [](int line) { return contains("tape_test.cpp:" + std::to_string(line)); };
  const int line = __LINE__;
  const auto bits = [&] { return kc::generate(2, [=](int i) { return float(std::bit_cast<int>(x[i]) >> 20); }); };
  const auto swap = [&] { return kc::generate(2, [=](int i) { return kc::atomic_exchange(x[0], x[1]) + i; }); };
  CHECK_THAT(refusal(bits), at(line + 1) && contains("with_gradient"));
  CHECK_THAT(refusal(swap), at(line + 2) && contains("atomic"));
  CHECK(refusal([&] { return bits(), x; }) == "none");
  const auto locked = [&] {
    const kc::Array<float> total(2);
    kc::parallel_for(2, [=, lock = kc::Array<int>(1)](int i) {
      while (kc::atomic_cas(lock[0], 0, 1) != 0) {
      }
      total[i] += x[i];
      kc::atomic_exchange(lock[0], 0);
    });
    return total;
  };
  CHECK_THAT(refusal(locked), contains("waits for other threads"));
  CHECK_THAT(refusal([&] { return kc::array({squared(x)[0]}); }), contains("'squared' (") && contains("detach"));
  CHECK_THAT(refusal([&] { return kc::array({kc::blas::nrm2(x)}); }), contains("detach"));
  CHECK_THAT(refusal([&] { return kc::detach(x)[0] = 5, x; }), contains("has written through kc::detach"));
  std::vector<float> host(2);
  CHECK_THAT(refusal([&] { return kc::parallel_for(2, [&](int i) { host[i] = x[i]; }), x; }),
             contains("'host', which is host memory"));
  CHECK_THAT(refusal([&] { return std::get<1>(kc::value_and_grad([&] { return sum_of_squares(x); }, x)); }),
             contains("cannot be differentiated in turn"));

  Floats state = x;
  const auto rebinding = [&] {
    for (int step = 0; step < 2; ++step) kc::checkpoint([&] { state = squared(state); });
    return state;
  };
  CHECK_THAT(refusal(rebinding), contains("made other launches"));
  float factor = 2, rise = 0;
  const auto scaled = [&] {
    return kc::checkpoint([&] {
      const kc::Array<float> factors = kc::array({factor += rise});
      const Floats first = kc::generate(2, [=](int i) { return factors[0] * x[i]; });
      factors[0] = 3;
      return kc::generate(2, [=](int i) { return factors[0] * first[i]; });
    });
  };
  CHECK(refusal(scaled) == "none");
  rise = 1;
  CHECK_THAT(refusal(scaled), contains("made other launches or arrays"));
  CHECK_THROWS_WITH(kc::value_and_grad([&] { return squared(x); }, x), contains("returned the shape (2)"));
#if !__has_feature(address_sanitizer)  // It moves locals off the stack.
  const auto dangling = [&] {
    const Floats local = squared(x);
    return kc::checkpoint([&] { return squared(local); });
  };
  CHECK_THAT(refusal(dangling), contains("capture by value"));
#endif
}
