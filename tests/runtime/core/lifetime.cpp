// Launches before main, from many threads, in forked children, and while the process exits. Run it with no disk cache.
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <thread>

#include "tests/runtime/core/expect.hpp"

namespace {

/// Each factor is compiled apart.
kc::Array<int> scaled(const kc::Array<const int>& values, kc::Const<int> factor) {
  return kc::generate(values.size(), [=](int i) { return values[i] * factor; });
}

kc::Array<int> ones(int count) {
  const kc::Array<int> values(count);
  update(values, 0, 1);
  return values;
}

/// Made before the runtime loads any library, and so destroyed after all their statics.
struct Last {
  kc::Array<int> values;
  std::optional<kc::Stream> stream;
  std::optional<kc::Event> event;
  kc::Graph graph;

  ~Last() {
    graph.replay(*stream);
    stream->wait(*event);
    event->sync();
    EXPECT(event->is_done() && kc::Event(kc::Stream()).is_done());
    EXPECT(all_are(scaled(values, -1), -12));
    // A body that no launch has needed yet, of a version that is loaded.
    EXPECT(throws<kc::BoundsError>([&] { update(values, 1, 1, {}, 1); }));
  }
} last;

const kc::Array<int> early = scaled(ones(9), 3);

void threads_meet_only_their_own_faults() {
  constexpr int count = 8;
  std::latch start(count);
  std::vector<std::jthread> threads;
  for (int id = 0; id < count; ++id)
    threads.emplace_back([&, id] {
      start.arrive_and_wait();
      for (int round = 0; round < 20; ++round) EXPECT(all_are(scaled(early, id % 3), id % 3 * 3));
      const auto reach = [&] { kc::parallel_for(9 + id % 2, [out = ones(9)](int i) { out[i] = 0; }), kc::sync(); };
      EXPECT(throws<kc::BoundsError>(reach) == (id % 2 == 1));
      thread_local const struct Parting {
        ~Parting() { EXPECT(all_are(ones(3), 1)); }
      } parting;
    });
}

/// The child asks for just what another thread was compiling, or launching, when it was forked.
void fork_while_another_thread_works() {
  const bool is_gpu = kc::Device().capabilities().compute_capability != 0;
  std::atomic<int> factor = 10;
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) scaled(early, factor.load());
  });
  for (int round = 0; round < 24; ++round) {
    factor = 10 + round / 4;
    std::this_thread::yield();
    const pid_t child = fork();
    if (child == 0) {
      alarm(300);
      const auto work = [&] { EXPECT(all_are(scaled(early, factor.load()), 3 * factor)); };
      EXPECT(throws<kc::DeviceError>(work, "forked child") == is_gpu);
      EXPECT(all_are(copy_of(kc::Array<int>(100'000), {.device = "interpreter"}), 0));
      _exit(0);
    }
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
  }
}

}  // namespace

int main() {
  EXPECT(all_are(early, 3));
  threads_meet_only_their_own_faults();
  fork_while_another_thread_works();

  last.values = ones(5);
  last.stream.emplace();
  last.graph = kc::Graph([] { update(last.values, 1, 1); });
  update(last.values, 10, 1, {.stream = last.stream});
  last.event.emplace(*last.stream);

  // This one is launching, and compiling, when the process exits.
  static std::atomic<bool> has_started = false;
  std::thread([] {
    for (int factor = 0;; factor = (factor + 1) % 8) {
      EXPECT(all_are(scaled(ones(7), 100 + factor), 100 + factor));
      has_started = true;
    }
  }).detach();
  while (!has_started) std::this_thread::yield();
}
