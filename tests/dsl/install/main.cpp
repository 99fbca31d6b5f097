// With samples/dense.cpp, the program of the outside projects. Their own compiler takes this file.
#include "dense.hpp"

int main() {
  const auto w = kc::array<float>({1, 2, 3, 4, 5, 6}).reshape(2, 3);
  dense(w, kc::array<float>({0, 0, 0}), kc::array<float>({0, 0}));
  const auto y = dense(w, kc::array<float>({1, 2, 3}), kc::array<float>({1, 0}));
  kc::print("{} {}\n", y[0], y[1]);
}
