// Vectors, spans, pointers and globals in kernels.
#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;
using kc::BoundsError;

namespace {

std::vector<int> squares(int count = size) {
  std::vector<int> values(count);
  for (int i = 0; i < count; ++i) values[i] = i * i;
  return values;
}

struct Named {
  std::string name = "ignored";
  int weight = 3;
};

struct Mesh {
  int scale = 2;
  std::array<int, 4> table{5, 6, 7, 8};
  std::vector<int> values = squares();
  kc::Array<int> array = counting<int>(size);
  std::unique_ptr<Named> named = std::make_unique<Named>();
  const Mesh* coarser = nullptr;
};

struct Tag {
  int tag = 9;
};

struct TaggedMesh : Tag, Mesh {};

int gain = 1;
std::array<short, 100> weights{};
std::vector<int> shared_values;
const std::vector<int> primes{2, 3, 5, 7};
const int from_the_environment = std::getenv("KERNELC_NO_SUCH_VARIABLE") ? 0 : 11;
std::unique_ptr<Mesh> current;
int& alias_of_gain = gain;

struct Settings {
  static inline double step = 0.5;
};

int never_changed() {
  static int seven = 7;
  return seven;
}

/// It recurses, and so is not inlined when the file is compiled.
int scaled_depth(int n) { return n == 0 ? gain : primes[n % 4] + scaled_depth(n - 1); }

}  // namespace

TEST_CASE("a kernel reads a vector through all of its accessors") {
  const std::vector<int> v = squares(), none;
  check_against_host([&](int i) { return v[i] + v.at(size - 1 - i) + v.front() + v.back() + v.data()[i / 2]; });
  check_against_host([&](int i) { return int(v.size()) + v.empty() + 2 * none.empty() + *(v.rbegin() + i); });
  check_against_host([&](int i) { return std::accumulate(v.begin() + i, v.end(), 0); });
  check_against_host([=](int i) { return int(std::ranges::lower_bound(v, 7 * i) - v.cbegin()); });
  check_against_host([&](int i) {
    for (const int value : none) i += value;
    return i;
  });
}

TEST_CASE("a kernel's writes to a vector are there when the launch returns") {
  std::vector<int> v(size), counts(3);
  std::vector<Named> records(size);
  kc::parallel_for(size, [&](int i) {
    v[i] = i * i;
    records[i].weight += i;
    kc::atomic_add(counts[i % 3], 1);
  });
  CHECK(v == squares());
  CHECK(counts == std::vector{23, 22, 22});
  CHECK(records[5].weight == 8);
  CHECK(records[5].name == "ignored");
}

TEST_CASE("the standard searches work on a vector's iterators") {
  const std::vector<int> values = squares();
  check_against_host([&](int i) {
    return std::lower_bound(values.begin(), values.end(), 7 * i) - values.begin() + *std::next(values.begin(), i);
  });
}

TEST_CASE("a captured object has the host's address in a comparison") {
  const std::vector<int> values = squares();
  const kc::Array<int> array = counting<int>(size);
  const int &in_vector = values[3], &in_array = array[5], &same = in_vector;
  const int *pointer = &values[4], *none = nullptr;
  check_against_host([&](int i) {
    return std::array{&values[i] == &in_vector, &array[i] == &in_array,   &array[i] == &in_vector, &same == &in_vector,
                      &values[i] < pointer,     pointer == &same + i % 2, pointer == none};
  });
}

TEST_CASE("a kernel may choose among vectors") {
  const std::array<std::vector<int>, 3> all{squares(), squares(2), {}};
  const std::vector<int> other(size, -1);
  check_against_host([&](int i) { return (i % 3 ? all[0] : other)[i]; });
  check_against_host([&](int i) { return all[i % 3].empty() ? -5 : all[i % 3].back(); });
}

TEST_CASE("spans of both kinds are checked against their own size") {
  std::vector<int> v = squares();
  const std::span<int> middle(v.data() + 10, 20);
  const std::span<const int, 4> fixed(v.data() + 3, 4);
  check_against_host([=](int i) { return middle[i % 20] + fixed[i % 4] + int(middle.last(3).size() + fixed.size()); });
  CHECK_THAT(fault_of<BoundsError>(21, [=](int i) { middle[i] = 0; }), contains("index 20 is outside 'middle'"));
  CHECK_THAT(fault_of<BoundsError>(6, [=](int i) { middle.first(5)[i] = 0; }), contains("index 5"));
  CHECK_THAT(fault_of<BoundsError>(1, [=](int) { *middle.end() = 0; }), contains("element 20"));
  CHECK(v[30] == 900);
  CHECK_THAT(fault_of<kc::CheckError>(size + 1, [&](int i) { v.at(i) = 0; }), contains("out_of_range"));
}

TEST_CASE("overlap between a vector, a span and an array is seen") {
  std::vector<int> v(size);
  const std::span<const int> same = v;
  const kc::Array<int> wrapped = kc::wrap(std::span(v));
  const auto got = kc::generate(size, [&](int i) {
    const int before = same[i];
    v[i] = i;
    wrapped[i] += 1;
    return before + same[i] + v[i];
  });
  CHECK(got[10] == 22);
  CHECK(v[10] == 11);
}

TEST_CASE("a pointer to one object is followed at each launch") {
  Mesh fine;
  const auto shared = std::make_shared<TaggedMesh>();
  const Mesh* plain = &fine;
  const TaggedMesh* derived = shared.get();
  const auto by_value = [](std::shared_ptr<const Mesh> mesh) { return mesh->scale; };  // NOLINT(performance-*)
  const auto work = [=](int i) {
    const Mesh* base = derived;
    return plain->table[i % 4] * plain->values[i] + (*plain).array[i] + plain->named->weight + base->scale +
           shared->tag + by_value(shared) +
           (plain->coarser ? plain->coarser->values[i / 2] + (plain->coarser->coarser != nullptr) : -1);
  };
  check_against_host(work);
  fine.coarser = shared.get();
  shared->scale = 5;
  fine.values.assign(size, 4);
  check_against_host(work);
  check_against_host([=](int i) { return (i % 2 ? plain : plain->coarser)->scale; });
}

TEST_CASE("going through a null pointer is a fault, and only then") {
  const Mesh present;
  const kc::Array<int> out(size);
  const std::array<const Mesh*, 2> meshes{&present, nullptr};
  const Mesh* absent = nullptr;
  const auto work = [=](int i) {
    out[i] = i < 40 ? 1 : absent->table[i % 4] + absent->values[0] + absent->named->weight;
  };
  CHECK(fault_of<BoundsError>(40, work) == "no fault");
  CHECK_THAT(fault_of<BoundsError>(41, work), contains("'absent' is null"));
  check_against_host([=](int i) { return meshes[i % 2] ? meshes[i % 2]->scale : -1; });
  CHECK_THAT(fault_of<BoundsError>(2, [=](int i) { out[i] = meshes[i]->scale; }), contains("is null"));
}

TEST_CASE("globals and statics are read at each launch") {
  static int own = 0;
  current = std::make_unique<Mesh>();
  const auto work = [](int i) {
    return gain * weights[i] + own + alias_of_gain + shared_values[i] + primes[i % 4] + from_the_environment +
           current->scale + int(4 * Settings::step) + never_changed() + scaled_depth(5);
  };
  for (int round = 1; round < 3; ++round) {
    gain = own = current->scale = 10 * round;
    Settings::step = round;
    std::iota(weights.begin(), weights.end(), round);
    shared_values.assign(size, round);
    check_against_host(work);
  }
  kc::parallel_for(size, [](int i) { shared_values[i] = i * i; });
  CHECK(shared_values == squares());
  current.reset();
}

TEST_CASE("a graph borrows a vector's elements") {
  std::vector<int> v(size);
  const kc::Graph graph([&] { kc::parallel_for(size, [&](int i) { v[i] += i; }); });
  graph.replay();
  v[3] = 100;
  graph.replay();
  CHECK(v[3] == 103);
  CHECK(v[5] == 10);
}
