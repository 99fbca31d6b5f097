// Trains a network with one hidden layer to read digits. IMAGES has the shape (count, height, width) or
// (count, pixels), and LABELS the shape (count). A sixth of them are kept back for testing.
#include <kernelc/autodiff.hpp>
#include <kernelc/gemm.hpp>

#include "command.hpp"

namespace {

using Matrix = kc::Array<const float, 2>;

constexpr int hidden = 64, digits = 10, batch = 32;
constexpr float rate = 0.2f / batch;

struct Layer {
  Layer(kc::Index inputs, kc::Index outputs) : bias(outputs) {
    const float scale = std::sqrt(2.0f / inputs);
    weights = kc::generate({inputs, outputs},
                           [=](int i, int j) { return scale * kc::Rng(outputs, i * outputs + j).normal(); });
  }

  /// What falls below `floor` is raised to it.
  Matrix forward(Matrix x, float floor) const {
    const Matrix product = kc::matmul(x, weights);
    return kc::generate(product.shape(), [=, this](int n, int j) { return std::max(product(n, j) + bias[j], floor); });
  }

  void descend(Matrix by_weights, kc::Array<const float> by_bias) const {
    kc::parallel_for(weights.shape(), [=, this](int i, int j) { weights(i, j) -= rate * by_weights(i, j); });
    kc::parallel_for(bias.size(), [=, this](int j) { bias[j] -= rate * by_bias[j]; });
  }

  kc::Array<float, 2> weights;
  kc::Array<float> bias;
};

void learn(const Layer& first, const Layer& second, Matrix x, kc::Array<const std::uint8_t> labels) {
  const auto cross_entropy = [&] {
    const Matrix scores = second.forward(first.forward(x, 0), -INFINITY);
    const auto odds =
        kc::sum<1>(scores.shape(), [=](int n, int digit) { return std::exp(scores(n, digit) - scores(n, labels[n])); });
    return kc::sum<0>(odds.size(), [=](int n) { return std::log(odds[n]); });
  };
  const auto [loss, w1, b1, w2, b2] =
      kc::value_and_grad(cross_entropy, first.weights, first.bias, second.weights, second.bias);
  first.descend(w1, b1);
  second.descend(w2, b2);
}

Matrix load_images(const std::string& path) {
  if (kc::npy_info(path).shape.size() == 2) return kc::load_npy<float, 2>(path, {.convert = true});
  const auto images = kc::load_npy<float, 3>(path, {.convert = true});
  return images.reshape(images.extent(0), images.extent(1) * images.extent(2));
}

void train(const Arguments& arguments) {
  const Matrix images = load_images(arguments[0]);
  const auto labels = kc::load_npy<const std::uint8_t>(arguments[1], {.convert = true});
  const int epochs = arguments.number(2, 5, 1, 1000);
  const auto [count, pixels] = images.shape();
  if (count != labels.size() || count < 6 || images.empty())
    throw std::runtime_error("there must be one label for each image, and at least 6 images");
  if (std::ranges::max(labels) >= digits) throw std::runtime_error("a label is not a digit from 0 to 9");

  // Files are often sorted by label, so take the examples in a random order.
  const auto keys = kc::generate(count, [](int n) { return kc::Rng(0, n).next(); });
  const auto order = kc::generate(count, [](int n) { return n; });
  kc::sort(keys, order);
  const float white = std::max(std::ranges::max(images.host_span()), 1.0f);
  const Matrix x = kc::generate(images.shape(), [=](int n, int i) { return images(order[n], i) / white; });
  const auto y = kc::generate(count, [=](int n) { return labels[order[n]]; });

  const Layer first(pixels, hidden), second(hidden, digits);
  const kc::Index tested = count / 6, trained = count - tested;
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    for (kc::Index n = 0; n < trained; n += batch) {
      const kc::Index end = std::min(n + batch, trained);
      learn(first, second, x.slice(n, end), y.slice(n, end));
    }
    const Matrix scores = second.forward(first.forward(x.slice(trained, count), 0), -INFINITY);
    const auto right = kc::sum(
        tested, [=](int n) { return std::ranges::max_element(scores[n]) - scores[n].begin() == y[trained + n]; });
    kc::print("epoch {}: {:.1f}% of {} unseen digits are read rightly\n", epoch, 100.0 * right / tested, tested);
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, "digits IMAGES.npy LABELS.npy [EPOCHS]", train); }
