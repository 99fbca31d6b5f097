// The textbook matrix product for a GPU, with tiles in a group's shared memory, beside the plain one and the library's.
// Tiles pay on a GPU. A CPU's caches already do that job, so there the plain kernel is the faster of the two.
#include <kernelc/gemm.hpp>

#include "command.hpp"

namespace {

using Matrix = kc::Array<const float, 2>;

Matrix plain(Matrix a, Matrix b) {
  return kc::generate({a.extent(0), b.extent(1)}, [=](int i, int j) {
    float sum = 0;
    for (int k = 0; k < a.extent(1); ++k) sum += a(i, k) * b(k, j);
    return sum;
  });
}

Matrix tiled(Matrix a, Matrix b) {
  constexpr int tile = 16;
  const auto c = kc::empty<float>(a.extent(0), b.extent(1));
  const auto tiles = [](kc::Index extent) { return (extent + tile - 1) / tile; };
  kc::parallel_groups({tiles(c.extent(0)), tiles(c.extent(1))}, {tile, tile}, [=](kc::Thread<2> t) {
    const auto left = t.shared<float>(tile, tile), right = t.shared<float>(tile, tile);
    const kc::Index i = t.global(0), j = t.global(1), y = t.local(0), x = t.local(1);
    float sum = 0;
    for (int start = 0; start < a.extent(1); start += tile) {
      left(y, x) = a.at_or(0, i, start + x);
      right(y, x) = b.at_or(0, start + y, j);
      t.sync();
      for (int k = 0; k < tile; ++k) sum += left(y, k) * right(k, x);
      t.sync();
    }
    if (i < c.extent(0) && j < c.extent(1)) c(i, j) = sum;
  });
  return c;
}

Matrix library(Matrix a, Matrix b) { return kc::matmul(a, b); }

void compare(const Arguments& arguments) {
  const int n = arguments.number(0, 1000, 1, 8192);
  const auto random = [&](int seed) {
    return kc::generate({n, n}, [=](int i, int j) { return kc::Rng(seed, i * n + j).normal(); });
  };
  const Matrix a = random(1), b = random(2), expected = plain(a, b);
  for (const auto& [name, multiply] : {std::pair("plain", &plain), {"tiled", &tiled}, {"kc::matmul", &library}}) {
    const Matrix c = multiply(a, b);  // The first call compiles.
    const kc::Event start;
    multiply(a, b);
    const double seconds = kc::Event().seconds_since(start);
    if (kc::sum(c.shape(), [=](int i, int j) { return c(i, j) != expected(i, j); }) > 0)
      throw std::runtime_error(std::string(name) + " gives another product");
    std::printf("%-10s %8.1f GFLOP/s on %s, with the same values\n", name, 2e-9 * n * n * n / seconds,
                kc::Device().name().c_str());
  }
}

}  // namespace

int main(int argc, char** argv) { return run_sample(argc, argv, "tiled-matmul [SIZE]", compare); }
