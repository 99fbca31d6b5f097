// Indices that wait for each other through atomics. The stand-in switches threads at each fence, so a lock that did
// not exclude would lose updates. tests/dsl/kernels/waiting_test.cpp has the cases for every device.
#include "tests/runtime/devices/cuda/tunings.hpp"

using namespace kc;
using namespace kc::test;

namespace {

const Options on_gpu{.device = "cuda"};
const auto fenced = contains("kc_fence();");

void acquire(int& lock) {
  while (atomic_cas(lock, 0, 1) != 0) {
  }
}

void release(int& lock) { atomic_exchange(lock, 0); }

}  // namespace

TEST_CASE("a lock protects plain loads and stores") {
  constexpr int count = 300;
  const Array<int> lock(1), totals(4), steps(1);
  const auto visit = [=](int i) {
    acquire(lock[0]);
    const int first = totals[0], second = totals[1], third = totals[2], fourth = totals[3];
    atomic_add(steps[0], 1);
    totals[0] = first + 1, totals[1] = second + i, totals[2] = third + 2, totals[3] = fourth - 1;
    release(lock[0]);
  };
  parallel_for(count, visit, on_gpu);
  CHECK(totals.to_vector() == std::vector{count, count * (count - 1) / 2, 2 * count, -count});
  CHECK_SOURCE(last_source(), fenced && !uses_vectors && !privatised && !contains("__restrict__"));
}

TEST_CASE("a ticket lock serves each index in turn, in a launch and in a reduction") {
  constexpr int count = 200;
  const Array<int> next(1), serving(1), order(2 * count), length(1);
  const auto visit = [=](int) {
    const int ticket = atomic_add(next[0], 1);
    while (atomic_add(serving[0], 0) != ticket) {
    }
    order[length[0]++] = ticket;
    atomic_add(serving[0], 1);
    return 1;
  };
  parallel_for(count, [=](int i) { visit(i); }, on_gpu);
  CHECK(sum(count, visit, on_gpu) == count);
  for (int i = 0; i < 2 * count; ++i) REQUIRE(order[i] == i);
}

TEST_CASE("a thread waits for another of its group, and a group for a lock") {
  const Array<int> turn(3), lock(1), cells(70);
  const auto group = [=](Thread<1> t) {
    const int place = static_cast<int>(t.position());
    const auto is_held = t.shared<int>(1);
    do {
      t.sync();
      if (place == 0) is_held[0] = atomic_cas(lock[0], 0, 1) == 0;
      t.sync();
    } while (!is_held[0]);
    while (atomic_add(turn[t.group(0)], 0) != 69 - place) {
    }
    cells[place] += place == 69 ? 1 : cells[place + 1] % 2;
    atomic_add(turn[t.group(0)], 1);
    t.sync();
    if (place == 0) release(lock[0]);
  };
  parallel_groups(3, 70, group, on_gpu);
  CHECK(cells.slice(66, 70).to_vector() == std::vector{1, 2, 2, 3});
  CHECK_SOURCE(last_source(), fenced);
}

TEST_CASE("a fault inside a lock ends those that wait for it") {
  const Array<int> lock(1), places = numbers<int>(64, 0), cells(16);
  const auto visit = [=](Index i) {
    acquire(lock[0]);
    ++cells[places[i]];
    release(lock[0]);
  };
  const auto in_group = [=](Thread<1> t) {
    visit(t.position());
    t.sync();
  };
  CHECK_THROWS_AS((parallel_for(64, visit, on_gpu), kc::sync()), BoundsError);
  lock[0] = 0;
  CHECK_THROWS_AS((parallel_groups(1, 64, in_group, on_gpu), kc::sync()), BoundsError);
}

TEST_CASE("atomics that nothing waits on need no fence") {
  const Array<int> count(1), slots(64 * 8), lengths = numbers<int>(64, -8);
  const auto append = [=](int i) {
    for (int k = 0; k < lengths[i]; ++k) slots[atomic_add(count[0], 1)] = i;
  };
  parallel_for(64, append, on_gpu);
  CHECK(count[0] > 64);
  CHECK_SOURCE(last_source(), !fenced && contains("__restrict__"));
}
