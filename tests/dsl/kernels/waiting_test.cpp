// An index that waits, through atomics, for an index that has started will finish. A failure here is a hang.
#include <cstdlib>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

int peek(int& element) { return kc::atomic_add(element, 0); }

void acquire(int& lock) {
  while (kc::atomic_cas(lock, 0, 1) != 0) {
  }
}

void release(int& lock) { kc::atomic_exchange(lock, 0); }

/// Loses updates unless a lock guards it. Its accesses are atomics, since the checker knows no locks.
void add_in_two_steps(int& total, int term) { kc::atomic_exchange(total, peek(total) + term); }

/// Enough arithmetic that the cpu device finds it worth a lane for each index.
float churn(int i) {
  float x = float(i);
  for (int step = 0; step < 100 + i % 2; ++step) x = std::sqrt(x + 2);
  return x;
}

void acquire_all(const kc::Array<int>& locks, int count) {
  if (count == 0) return;
  acquire_all(locks, count - 1);
  acquire(locks[count - 1]);
}

}  // namespace

TEST_CASE("a spin lock lets every index through") {
  for (const int count : {1, 2, size, 1500}) {
    const kc::Array<int> lock(1), total(1);
    const auto visit = [=](int i) {
      const float before = churn(i);
      acquire(lock[0]);
      add_in_two_steps(total[0], i);
      release(lock[0]);
      return before + float(i);
    };
    const auto got = kc::generate(count, visit).to_vector();
    CHECK(total[0] == count * (count - 1) / 2);
    CHECK(lock[0] == 0);
    CHECK(got.back() == visit(count - 1));
  }
}

TEST_CASE("a wait may stand in loops and branches, between values and local arrays that outlive it") {
  const kc::Array<int> locks(3), totals(3);
  const kc::Array<const int> data = scrambled();
  const auto visit = [=](int i) {
    std::array<int, 5> seen{};
    const int* chosen = i % 2 ? &data[i] : &data[0];
    float sum = churn(i);
    for (int round = 0; round < 5; ++round) {
      seen[(i + round) % 5] = round * *chosen;
      if (data[i] % 4 == round) continue;
      const int which = (i + round) % 3;
      if (i % 5 == 0) {
        acquire(locks[which]);
      } else {
        do {
          while (peek(locks[which]) != 0) {
          }
        } while (kc::atomic_exchange(locks[which], 1) != 0);
      }
      add_in_two_steps(totals[which], 1);
      release(locks[which]);
      sum += float(seen[i % 5]);
      if (data[i] > 80 && round == 2) return -sum;
    }
    return sum;
  };
  const auto got = kc::generate(size, visit).to_vector();
  const auto got_totals = totals.to_vector();
  totals.fill(0);
  for (int i = 0; i < size; ++i) CHECK(got[i] == visit(i));
  CHECK(got_totals == totals.to_vector());
}

TEST_CASE("a ticket lock serves the indices of a reduction in turn") {
  const kc::Array<int> next(1), serving(1), total(1);
  const auto visit = [=](int i) {
    const int ticket = kc::atomic_add(next[0], 1);
    while (peek(serving[0]) != ticket) {
    }
    add_in_two_steps(total[0], i);
    kc::atomic_add(serving[0], 1);
    return ticket;
  };
  CHECK(kc::sum(300, visit) == 300 * 299 / 2);
  CHECK(total[0] == 300 * 299 / 2);
}

TEST_CASE("a recursive function may take locks that its caller releases") {
  const kc::Array<int> locks(4), total(1);
  kc::parallel_for({size, 2}, [=](int, int) {
    acquire_all(locks, 4);
    add_in_two_steps(total[0], 1);
    for (int& lock : locks) release(lock);
  });
  CHECK(total[0] == 2 * size);
}

TEST_CASE("a thread of a group may wait for a later one") {
  constexpr int threads = 70;
  const kc::Array<int, 2> order(3, threads);
  kc::parallel_groups(3, threads, [=](kc::Thread<> t) {
    const auto turn = t.shared<int>(1);
    const int own = threads - 1 - int(t.local(0));
    if (own == 0) turn[0] = 0;
    for (int round = 0; round < 2; ++round) {
      t.sync();
      while (peek(turn[0]) != round * threads + own) {
      }
      order(t.group(0), t.local(0)) += kc::atomic_add(turn[0], 1);
    }
  });
  for (int i = 0; i < order.size(); ++i)
    CHECK(order(i / threads, i % threads) == threads + 2 * (threads - 1 - i % threads));
}

TEST_CASE("a group may wait for a group that has started") {
  constexpr int groups = 9;
  const kc::Array<int> tickets(1), done(1), sums(groups);
  kc::parallel_groups(groups, 8, [=](kc::Thread<> t) {
    const int ticket = int(t.sum(t.local(0) == 0 ? kc::atomic_add(tickets[0], 1) : 0));
    while (t.sum(t.local(0) == 0 && peek(done[0]) != ticket) != 0) {
    }
    if (t.local(0) == 0) sums[ticket] = kc::atomic_add(done[0], 1);
  });
  CHECK(sums.to_vector() == counting<int>(groups).to_vector());
}

TEST_CASE("a fault under a lock ends the launch, though others wait for the lock") {
  const kc::Array<int> lock(1), data(10);
  const auto visit = [=](int i) {
    acquire(lock[0]);
    kc::atomic_add(data[i == 1000 ? 10 : 0], 1);
    release(lock[0]);
  };
  CHECK_THAT(fault_of<kc::BoundsError>(4000, visit), contains("at launch index (1000)"));
}

TEST_CASE("a lock protects plain accesses to arrays and to shared memory") {
  if (std::getenv("KERNELC_CHECK")) return skip("the checker takes plain accesses under a lock for races");
  const int count = 3000;
  const kc::Array<int> lock(1), totals(2);
  kc::parallel_for(count, [=](int i) {
    for (int round = 0; round < 3; ++round) {
      acquire(lock[0]);
      totals[0] += 1;
      totals[1] += i;
      release(lock[0]);
    }
  });
  CHECK(totals.to_vector() == std::vector{3 * count, 3 * count * (count - 1) / 2});

  kc::parallel_groups(2, 50, [=](kc::Thread<> t) {
    const auto own_lock = t.shared<int>(1), total = t.shared<int>(1);
    if (t.local(0) == 0) own_lock[0] = total[0] = 0;
    t.sync();
    acquire(own_lock[0]);
    total[0] += int(t.local(0));
    release(own_lock[0]);
    t.sync();
    if (t.local(0) == 0) totals[t.group(0)] = total[0];
  });
  CHECK(totals.to_vector() == std::vector{1225, 1225});
}

TEST_CASE("a loop may poll through a volatile pointer or reference") {
  const kc::Array<int> lock(1), next(1), serving(1), total(1);
  kc::parallel_for(size, [=](int) {
    do {
      while (*static_cast<volatile int*>(&lock[0])) {
      }
    } while (kc::atomic_exchange(lock[0], 1));
    add_in_two_steps(total[0], 1);
    release(lock[0]);
  });
  kc::parallel_for(size, [=](int) {
    volatile int& now = serving[0];
    const int ticket = kc::atomic_add(next[0], 1);
    while (now != ticket) {
    }
    add_in_two_steps(total[0], 1);
    kc::atomic_add(serving[0], 1);
  });
  CHECK(total[0] == 2 * size);
}
