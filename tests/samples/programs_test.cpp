// Runs the samples in the folder that the variable SAMPLES names, at small sizes.
#include <kernelc/npy.hpp>

#include <complex>
#include <random>

#include "tests/compiler/tools/command.hpp"
#include "tests/samples/pictures.hpp"

namespace kc::test {
namespace {

struct Samples : Workspace {
  Ran sample(std::vector<std::string> words) const {
    REQUIRE(std::getenv("SAMPLES"));
    words[0] = std::filesystem::path(std::getenv("SAMPLES")) / words[0];
    return run(words);
  }

  Ran succeed(const std::vector<std::string>& words) const {
    const Ran ran = sample(words);
    INFO(ran.err);
    REQUIRE(ran.status == 0);
    return ran;
  }

  Picture picture() const { return decode(read_file(path / "out.png")); }
};

double number_after(const std::string& text, const std::string& words) {
  return std::stod(text.substr(text.rfind(words) + words.size()));
}

/// How much more red than blue.
double warmth(const Picture& picture, int x, int y) { return picture.at(x, y, 0) - picture.at(x, y, 2); }

}  // namespace

TEST_CASE_METHOD(Samples, "mandelbrot is black just where the set is", "[programs]") {
  succeed({"mandelbrot", "out.png", "160"});
  const Picture set = picture();
  REQUIRE((set.width == 160 && set.height == 120));
  int wrong = 0, black = 0;
  for (int y = 0; y < set.height; ++y) {
    for (int x = 0; x < set.width; ++x) {
      const std::complex<double> c((x + 0.5) / 50 - 2.3, (y - 59.5) / 50);
      std::complex<double> z;
      for (int step = 0; step < 500 && std::norm(z) < 4; ++step) z = z * z + c;
      const bool is_black = set.at(x, y, 0) + set.at(x, y, 1) + set.at(x, y, 2) == 0;
      black += is_black;
      wrong += is_black != (std::norm(z) < 4);
    }
  }
  CHECK(black > 3400);  // The set's area is 1.506, or 3765 pixels, less those on its edge.
  CHECK(wrong < 300);
}

TEST_CASE_METHOD(Samples, "the path tracer shows its spheres, and its progress", "[programs]") {
  CHECK_THAT(succeed({"path-tracer", "out.png", "96", "40"}).err, contains("pass 20 of 40\n"));
  const Picture scene = picture();
  REQUIRE(scene.height == 54);
  CHECK(warmth(scene, 23, 25) > 80);   // The red one.
  CHECK(warmth(scene, 66, 39) < -60);  // The blue one.
  CHECK(warmth(scene, 90, 2) < -10);   // The sky.
}

TEST_CASE_METHOD(Samples, "the wind that is found blows the smoke into a star", "[programs]") {
  CHECK(number_after(succeed({"smoke", "out.png", "32", "12"}).out, "fallen to") < 30);
}

TEST_CASE_METHOD(Samples, "the fluid carries each ink to the middle, and keeps its volume", "[programs]") {
  const Ran ran = succeed({"fluid", "out.png", "64", "30"});
  CHECK(number_after(ran.out, "divergence") < 0.02);
  CHECK(warmth(picture(), 20, 31) > 50);
  CHECK(warmth(picture(), 44, 33) < -50);
  CHECK(picture().at(1, 1, 1) < 5);
}

TEST_CASE_METHOD(Samples, "the network learns noisy seven-segment digits", "[programs]") {
  constexpr int count = 600;
  constexpr std::array lit{0x3F, 0x06, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 0x07, 0x7F, 0x6F};
  constexpr std::array<std::array<int, 4>, 7> segments{
      // The first cell's row and column, and the step to the next.
      {{0, 1, 0, 1}, {1, 4, 1, 0}, {5, 4, 1, 0}, {8, 1, 0, 1}, {5, 0, 1, 0}, {1, 0, 1, 0}, {4, 1, 0, 1}}};
  const Array<std::uint8_t, 3> images(count, 10, 6);
  const Array<std::int64_t> labels(count);
  std::mt19937 random(1);
  for (std::uint8_t& pixel : images.host_span()) pixel = random() % 80;
  for (int n = 0; n < count; ++n) {
    labels[n] = n * 10 / count;
    const auto down = random() % 2, across = random() % 2;
    for (int s = 0; s < 7; ++s)
      for (int k = 0; k < 3 && lit[labels[n]] >> s & 1; ++k)
        images(n, down + segments[s][0] + k * segments[s][2], across + segments[s][1] + k * segments[s][3]) += 170;
  }
  save_npy(path / "images.npy", images);
  save_npy(path / "labels.npy", labels);
  const std::string report = succeed({"digits", "images.npy", "labels.npy", "20"}).out;
  CHECK(number_after(report, "epoch 1:") < 80);
  CHECK(number_after(report, "epoch 20:") >= 95);

  labels[3] = 10;
  save_npy(path / "labels.npy", labels);
  CHECK_THAT(sample({"digits", "images.npy", "labels.npy"}).err, contains("not a digit"));
}

TEST_CASE_METHOD(Samples, "conjugate gradients find the membrane's known sag", "[programs]") {
  CHECK(std::abs(number_after(succeed({"conjugate-gradients", "127"}).out, "sags by") - 0.0736714) < 1e-5);
}

TEST_CASE_METHOD(Samples, "the tiled product holds at a size that tiles do not divide", "[programs]") {
  CHECK_THAT(succeed({"tiled-matmul", "37"}).out, contains("\ntiled "));
}

TEST_CASE_METHOD(Samples, "a sample explains a bad command line", "[programs]") {
  CHECK(sample({"mandelbrot"}).err == "usage: mandelbrot OUT.png [WIDTH]\n");
  CHECK(sample({"fluid", "out.png", "1e3"}).err == "fluid: '1e3' is not a number from 32 to 4096\n");
}

}  // namespace kc::test
