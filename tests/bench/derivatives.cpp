// Gradients of five of GradBench's problems, in double, beside the function alone and beside JAX and PyTorch. Each has
// its parameters in one flat array. peers/derivatives.py has the peers' forms.
#include <kernelc/autodiff.hpp>

#include "tests/bench/peers.hpp"

namespace kc::bench {
namespace {

using Vector = Array<const double>;
using Matrix = Array<const double, 2>;

Array<double> random_doubles(Index size, float low, float high) {
  return generate(size, [values = random_array(size, low, high)](Index i) { return double{values[i]}; });
}

/// The gradient is checked by a central difference in a random direction.
template <class F, class... Sizes>
Workload gradient_of(const std::string& name, F f, const Vector& x, const Vector& data, Sizes... sizes) {
  const Vector direction = random_doubles(x.size(), -1, 1);
  const auto at = [&](double step) {
    return f(generate(x.size(), [=](Index i) { return x[i] + step * direction[i]; })).to_vector()[0];
  };
  constexpr double step = 1e-6;
  const double slope = (at(step) - at(-step)) / (2 * step);

  const Array<double> theirs(x.size());
  const auto gradient = std::make_shared<Vector>();
  std::vector<Contender> contenders{{ours, [=] { *gradient = std::get<1>(value_and_grad([&] { return f(x); }, x)); }},
                                    {.name = function_alone, .run = [=] { f(x); }, .is_yardstick = true}};
  std::ranges::copy(peers(name, sizes..., x, data, theirs), std::back_inserter(contenders));
  const auto reset = [=] {
    theirs.fill(wiped);
    *gradient = theirs;
  };
  const auto error = [=] {
    const Vector& found = *gradient;
    return std::abs(kc::sum(x.size(), [=](Index i) { return found[i] * direction[i]; }) - slope) /
           (1e-3 + std::abs(slope));
  };
  return {contenders, reset, error, 1e-4};
}

Array<double> log_sum_exp(const Vector& x) {
  const auto larger = [](double a, double b) { return std::max(a, b); };
  const Vector top = kc::reduce<0>(x.size(), -HUGE_VAL, larger, detach(x), fast);
  const Vector total = kc::sum<0>(x.size(), [=](int i) { return std::exp(x[i] - top[0]); }, fast);
  return generate(1, [=](int) { return top[0] + std::log(total[0]); }, fast);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

struct Observation {
  Vec<double, 3> rotation, centre;
  double focal_length;
  Vec<double, 2> principal_point, distortion;
  Vec<double, 3> point;
  double weight;
};

Vec<double, 2> reprojection_error(const Observation& o, Vec<double, 2> feature) {
  const Vec<double, 3> v = o.point - o.centre;
  Vec<double, 3> y = v + cross(o.rotation, v);
  if (const double angle = length(o.rotation); angle != 0) {
    const Vec<double, 3> axis = o.rotation / angle;
    y = v * std::cos(angle) + cross(axis, v) * std::sin(angle) + axis * (dot(axis, v) * (1 - std::cos(angle)));
  }
  const Vec<double, 2> p{y.x() / y.z(), y.y() / y.z()};
  const double r = dot(p, p);
  return o.weight *
         (o.focal_length * (1 + o.distortion[0] * r + o.distortion[1] * r * r) * p + o.principal_point - feature);
}

}  // namespace

Workload lse_gradient() { return gradient_of("lse", log_sum_exp, random_doubles(1'280'000, -3, 3), Array<double>(1)); }

Workload ode_gradient() {
  constexpr int n = 10'000, steps = 100;
  const auto solve = [](const Vector& x) {
    const double h = 2.0 / steps;
    Vector y = Array<double>(x.size());
    for (int step = 0; step < steps; ++step) {
      const auto slope = [&](const Vector& k, double ahead) -> Vector {
        return generate(x.size(), [&](int i) { return i == 0 ? x[0] : x[i] * (y[i - 1] + ahead * k[i - 1]); }, fast);
      };
      const Vector k1 = generate(x.size(), [&](int i) { return i == 0 ? x[0] : x[i] * y[i - 1]; }, fast);
      const Vector k2 = slope(k1, h / 2), k3 = slope(k2, h / 2), k4 = slope(k3, h);
      y = generate(x.size(), [&](int i) { return y[i] + h / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]); }, fast);
    }
    return kc::sum<0>(y.size(), y, fast);  // Most of the last element's gradient would be 0.
  };
  return gradient_of("ode", solve, random_doubles(n, 0, 1), Array<double>(1), steps);
}

Workload lstm_gradient() {
  constexpr int layers = 2, width = 14, length = 1024;
  const Vector text =
      generate(length * width, [bits = random_array(length * width)](int i) { return bits[i] > 0 ? 1.0 : 0.0; });
  const auto loss = [=, s = text.reshape(length, width)](const Vector& x) {
    const Array<const double, 3> w = x.slice(0, 8 * layers * width).reshape(layers, 8, width);
    const Matrix ends = x.slice(w.size(), x.size()).reshape(3, width);
    const Array<double, 2> y = empty<double>(s.extent(0) - 1, width);
    const auto run_column = [=](int j) {
      std::array<double, layers> h{}, c{};
      for (int t = 0; t < y.extent(0); ++t) {
        double in = s(t, j) * ends(0, j);
        for (int l = 0; l < layers; ++l) {
          const auto gate = [&](int k, double from) { return from * w(l, k, j) + w(l, 4 + k, j); };
          c[l] = c[l] * sigmoid(gate(0, in)) + sigmoid(gate(1, h[l])) * std::tanh(gate(3, h[l]));
          in = h[l] = sigmoid(gate(2, in)) * std::tanh(c[l]);
        }
        y(t, j) = in * ends(1, j) + ends(2, j);
      }
    };
    parallel_for(width, run_column, fast);
    const Vector totals = kc::sum<1>(y.shape(), [=](int t, int j) { return std::exp(y(t, j)); }, fast);
    const Vector terms =
        kc::sum<1>(y.shape(), [=](int t, int j) { return s(t + 1, j) * (y(t, j) - std::log(2 + totals[t])); }, fast);
    return kc::sum<0>(terms.size(), [=](int t) { return -terms[t] / y.size(); }, fast);
  };
  return gradient_of("lstm", loss, random_doubles((8 * layers + 3) * width, -1, 1), text, layers, width);
}

Workload gmm_gradient() {
  constexpr int d = 20, k = 25, n = 1000;
  const Vector data = random_doubles(n * d, -1, 1);
  // Each component has its alpha, its mean, and a matrix that holds q on the diagonal and l below it.
  const auto likelihood = [=, points = data.reshape(n, d)](const Vector& x) {
    const Vector alpha = x.slice(0, k);
    const Matrix means = x.slice(k, k + k * d).reshape(k, d);
    const Array<const double, 3> given = x.slice(k + k * d, x.size()).reshape(k, d, d);
    const auto q = generate(
        given.shape(),
        [=](int c, int r, int j) { return j < r    ? given(c, r, j)
                                          : j == r ? std::exp(given(c, r, j))
                                                   : 0; }, fast);
    const Vector offsets = generate(
        k,
        [=](int c) {
          double total = alpha[c];
          for (int r = 0; r < given.extent(1); ++r) total += given(c, r, r);
          return total;
        },
        fast);
    const Matrix beta = generate(
        {k, n},
        [=](int c, int i) {
          double total = 0;
          for (int r = 0; r < q.extent(1); ++r) {
            double row = 0;
            for (int j = 0; j <= r; ++j) row += q(c, r, j) * (points(i, j) - means(c, j));
            total += row * row;
          }
          return offsets[c] - total / 2;
        },
        fast);
    const Vector top =
        kc::reduce<0>(beta.shape(), -HUGE_VAL, [](double a, double b) { return std::max(a, b); }, detach(beta), fast);
    const Vector sums = kc::sum<0>(beta.shape(), [=](int c, int i) { return std::exp(beta(c, i) - top[i]); }, fast);
    const Vector fit = kc::sum<0>(
                     n, [=](int i) { return top[i] + std::log(sums[i]); }, fast),
                 norm = log_sum_exp(alpha);
    const Vector prior = kc::sum<0>(q.size(), [all = q.reshape(-1)](int i) { return all[i] * all[i]; }, fast);
    return generate(1, [=](int) { return fit[0] - n * norm[0] - prior[0] / 2; }, fast);
  };
  return gradient_of("gmm", likelihood, random_doubles(k + k * d + k * d * d, -0.5, 0.5), data, d, k);
}

Workload ba_jacobian() {
  constexpr int n = 100'000, cameras = 50, points = 10'000;
  const Array<double> x = random_doubles(11 * cameras + 3 * points + n, 0.1, 0.5);
  const Vector data = random_doubles(2 * n, -1, 1);
  for (int i = 0; i < points; ++i) x[11 * cameras + 3 * i + 2] += 5;  // They lie in front of the cameras.
  const auto features = data.reshape(n, 2).as_records<Vec<double, 2>>();
  const auto observation = [=, c = x.slice(0, 11 * cameras).reshape(-1, 11),
                            p = x.slice(11 * cameras, x.size() - n).reshape(-1, 3).as_records<Vec<double, 3>>(),
                            w = x.slice(x.size() - n, x.size())](int i) {
    const auto camera = c[i % cameras];
    return Observation{{camera[0], camera[1], camera[2]},
                       {camera[3], camera[4], camera[5]},
                       camera[6],
                       {camera[7], camera[8]},
                       {camera[9], camera[10]},
                       p[i % points],
                       w[i]};
  };
  const Array<double> blocks(30 * n);
  const Array<Vec<double, 2>> errors(n);
  const auto differentiate = [=, out = blocks.reshape(n, 30).as_records<std::array<Observation, 2>>()] {
    parallel_for(
        n,
        [=](int i) {
          out[i] = jacobian([&](const Observation& o) { return reprojection_error(o, features[i]); }, observation(i));
        },
        fast);
  };
  const auto evaluate = [=] {
    parallel_for(n, [=](int i) { errors[i] = reprojection_error(observation(i), features[i]); }, fast);
  };
  std::vector<Contender> contenders{{ours, differentiate},
                                    {.name = function_alone, .run = evaluate, .is_yardstick = true}};
  std::ranges::copy(peers("ba", cameras, points, Vector(x), data, blocks), std::back_inserter(contenders));
  const auto error = [=] {
    return greatest_error(blocks.slice(0, 3000), [&](Index place) {
      const auto moved = [&](double step) {
        auto numbers = std::bit_cast<std::array<double, 15>>(observation(static_cast<int>(place / 30)));
        numbers[place % 15] += step;
        return reprojection_error(std::bit_cast<Observation>(numbers), features[place / 30])[place / 15 % 2];
      };
      return (moved(1e-6) - moved(-1e-6)) / 2e-6;
    });
  };
  return {contenders, [=] { blocks.fill(wiped); }, error, 1e-7};
}

}  // namespace kc::bench
