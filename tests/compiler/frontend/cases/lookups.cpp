#include <algorithm>
#include <cmath>
#include <kernelc/kernelc.hpp>

struct Particle { float mass; };
struct Layer { kc::Array<float, 2> weights; };
float halve(float v) { return v / 2; }
void bump(float& v) { ++v; }
float overloaded(float);
float overloaded(kc::Array<const float> row) { return row[0]; }

template <class Row>
float first_squared(Row row) { return row * row; }  // error: kc-partial-lookup 'row' has rank 1, and no index was given

void mistakes(kc::Array<float, 2> w,  // note: 'w' is declared here, with rank 2
              kc::Array<float, 3> t, kc::Array<float> x, kc::Array<Particle, 2> p, Layer layer, kc::Const<float> step) {
  kc::parallel_for(4, [=](int i) {
    auto wi = w[i];  // note: 'wi' is made here, and still lacks 1 index
    for (int k = 0; k < 3; ++k) x[i] += x[k] * wi;  // error: kc-partial-lookup 'w' has rank 2, and 1 index was given  // fix: x[k] * wi[k];
    for (int k = 0; k < 3; ++k) x[i] += wi;  // error: kc-partial-lookup 'wi' is a whole row
    auto plane = t[i];
    float v = plane[1];  // error: kc-partial-lookup 't' has rank 3, and 2 indices were given
    x[i] = v + halve(layer.weights[i]);  // error: kc-partial-lookup 'weights' has rank 2
    x[i] = w(i);  // error: kc-partial-lookup
    x[i] = x[w[i]];  // error: kc-partial-lookup 'w[i]' is a whole row
    w[i] = 0;  // error: kc-partial-lookup use .fill()
    w[i] += 1;  // error: kc-partial-lookup
    ++w[i];  // error: kc-partial-lookup
    float& r = w[i];  // error: kc-partial-lookup
    kc::atomic_add(w[i], 1);  // error: kc-partial-lookup
    kc::print("{}", w[i]);  // error: kc-partial-lookup
    for (float row : w) x[i] = row;  // error: kc-partial-lookup
    bump(w[i]);  // error: kc-partial-lookup 'w' has rank 2
    std::swap(w[i], w[0]);  // error: kc-row-assignment swap_ranges
    x[i] = w.at_or(0, i);  // error: kc-partial-lookup
    x[i] = x.at_or(0, i, i);  // error: kc-too-many-indices
    x[i] = x.slice(0, x.size() * 0.5)[0];  // error: kc-index-type
    x[i] = kc::Vec{1, 2}[x[i]];  // error: kc-index-type
    x[i] = first_squared(w[i]) + overloaded(w[i]);
  });
  kc::generate(4, [=](int i) { return w[i]; });  // error: kc-partial-lookup returns a row
  kc::generate(4, [=](int i) { return w[i] * w[i]; });  // error: kc-partial-lookup
  kc::generate(4, [=](auto i) { return std::sqrt(w[i]); });  // error: kc-partial-lookup 'w' has rank 2
  kc::generate(4, [=](int i) { return std::max(w[i], 0.f); });  // error: kc-partial-lookup 'w' has rank 2
  kc::generate(4, [=](int i) { return std::max(w[i], w[0])[0]; });  // error: kc-partial-lookup
  kc::generate(4, [=](int i) { return p[i].mass; });  // error: kc-partial-lookup 'p' has rank 2
  kc::generate(4, [=](int i) { return w[i] > 0 ? 1 : 0; });  // error: kc-partial-lookup

  kc::generate(4, [=](int i) { return x[i][0]; });  // error: kc-too-many-indices 'x' has rank 1, and 2 indices were given
  kc::generate(4, [=](auto i) { auto row = w[i]; return row[0][1]; });  // error: kc-too-many-indices 'w' has rank 2, and 3 indices
  kc::generate(4, [=](int i) { return w(i, 0, 1); });  // error: kc-too-many-indices
  kc::generate(4, [=](int i) { return p[i][0][1].mass; });  // error: kc-too-many-indices

  kc::parallel_for(4, [=](int i) { x[i] = w[i, 1]; });  // error: kc-comma-index throws 'i' away  // fix: w[i][1];
  kc::parallel_for(4, [=](int i) { x[i] = w[i, 1][0]; });  // error: kc-comma-index
  kc::parallel_for(4, [=](int i) { x[i] = w[(void(i), 1)][0]; });

  kc::parallel_for(4, [=](int i) { x[i] = x[i * 0.5]; });  // error: kc-index-type is a 'double'
  kc::parallel_for(4, [=](int i) { x[i] = w(i, step); });  // error: kc-index-type

  kc::parallel_for(4, [=](int i) { t[i][0] = w[i]; });  // error: kc-row-assignment is a view of 't'  // fix: t[i][0].assign(w[i]);
  kc::parallel_for(4, [=](int i) { for (auto row : t[i]) row = w[1]; });  // warning: kc-row-assignment never used again
  kc::parallel_for(4, [=](int i) { auto row = w[0]; for (int k = 0; k < i; ++k) { x[i] += row[0]; row = w[k]; } });
}

template <class T>
T square(T v) { return v * v; }  // error: kc-partial-lookup

template <class T>
auto polynomial(T v) {
  T sum = v * v;  // error: kc-partial-lookup
  sum += v;
  return sum;
}

void through_templates(kc::Array<float, 2> w, kc::Array<float> x) {
  kc::parallel_for(4, [=](int i) { x[i] = square(w[i]); });  // note: here
  kc::parallel_for(4, [=](int i) { x[i] = polynomial(w[i]); });
}
