// Streams, events and graphs mean the same on every device.
#include <thread>

#include "tests/runtime/core/expect.hpp"

namespace {

using kc::BoundsError;

constexpr kc::Options constant_options{.name = "options are still literal"};

/// The default device by its name, unless that is the interpreter.
kc::Device compiling_device() { return kc::Device() == "interpreter" ? "cpu" : kc::Device(kc::Device().name()); }

void order_belongs_to_the_array() {
  const kc::Stream first, second;
  const kc::Array<int> values(100);
  update(values, 1, 1, {.stream = first});
  const auto early = copy_of(values, {.stream = second});
  update(values, 10, 2, constant_options);
  std::thread([&] { update(values, 10, 3, {.stream = first}); }).join();
  update(values, 10, 4, {.stream = kc::Stream()});
  EXPECT(all_are(values, 1234));
  EXPECT(all_are(early, 1));
}

void threads_share_a_stream() {
  const kc::Stream stream;
  const kc::Array<int> total(8);
  const auto work = [&] {
    const kc::Array<int> own(8);
    for (int i = 0; i < 50; ++i) {
      update(own, 1, 1, {.stream = stream});
      kc::parallel_for(8, [=](int k) { kc::atomic_add(total[k], 1); }, {.stream = stream});
    }
    EXPECT(all_are(own, 50));
  };
  {
    const std::jthread one(work), two(work);
  }
  EXPECT(all_are(total, 100));
}

void a_stream_has_a_device() {
  const kc::Stream stream("interpreter");
  EXPECT(stream.device() == "interpreter");
  EXPECT(kc::Stream().device() == kc::Device());
  const kc::Array<int> values(5);
  update(values, 1, 1);
  stream.wait(kc::Event());
  update(values, 10, 2, {.stream = stream});
  update(values, 10, 3, {.device = "interpreter", .stream = stream});
  EXPECT(all_are(values, 123));
  EXPECT(throws<kc::DeviceError>([&] { update(values, 0, 0, {.device = compiling_device(), .stream = stream}); },
                                 "stream"));
  EXPECT(throws<kc::DeviceError>([&] { kc::Event(stream).seconds_since(kc::Event(compiling_device())); },
                                 "its own clock"));
}

void events_time_the_work() {
  const kc::Stream stream;
  const kc::Event start(stream);
  update(kc::Array<int>(1000), 1, 1, {.stream = stream});
  const kc::Event stop(stream);
  while (!stop.is_done()) std::this_thread::yield();
  EXPECT(start.is_done());
  EXPECT(stop.seconds_since(start) > 0);
  EXPECT(stop.seconds_since(stop) == 0);
}

/// Whichever way the program waits, the fault comes once, and the launch behind it has not run.
void a_fault_is_thrown_once(const auto& wait) {
  const kc::Stream stream;
  const kc::Array<int> values(4), behind(4);
  const auto work = [&] {
    update(values, 1, 1, {.name = "overrun", .stream = stream}, 1);
    update(behind, 1, 1, {.stream = stream});
    wait(stream, values);
  };
  EXPECT(throws<BoundsError>(
      work, "index 4 is outside 'values', whose extent is 4, at launch index (4) of kernel 'overrun'"));
  stream.sync();
  kc::sync();
  update(behind, 1, 10, {.stream = stream});
  EXPECT(all_are(behind, 10));
}

void a_graph_replays() {
  const kc::Array<int> input(20), state(20);
  kc::Array<int> output, count;
  int term = 1;
  const kc::Graph step([&] {
    const std::array table{1, 1, 1};
    kc::parallel_for(20, [&](int i) { state[i] += input[i] + term * table[i % 3]; });
    output = copy_of(state);
    count = kc::Array<int>(1);
    const auto from_five = kc::array({5});
    update(from_five, 2, 0);
    kc::parallel_for(20, [=](int) { kc::atomic_add(count[0], from_five[0]); });
  });
  term = 1000;
  EXPECT(all_are(state, 0));
  for (int i = 0; i < 3; ++i) step.replay();
  EXPECT(all_are(output, 3) && all_are(count, 200));
  input.fill(10);
  step.replay(kc::Stream());
  update(state, 2, 0, {.device = "interpreter"});
  const kc::Graph twice([&] { step.replay(), step.replay(); });
  EXPECT(twice.size() == 2 * step.size());
  twice.replay();
  EXPECT(all_are(output, 50) && all_are(count, 200));
  EXPECT(
      throws<kc::DeviceError>([&] { step.replay(kc::Stream(kc::Device() == "interpreter" ? "cpu" : "interpreter")); }));
  kc::Graph([] {}).replay();
}

void a_graph_feeds_a_total_back() {
  const kc::Array<int> values(3000), total(1);
  const kc::Graph step([&] {
    kc::parallel_for(values.size(), [=](int i) { values[i] = total[0] / 3000 + 1; });
    kc::sum_into(total, values.size(), [=](int i) { return values[i]; });
  });
  for (int i = 0; i < 4; ++i) step.replay();
  EXPECT(all_are(total, 12'000));
}

void a_graph_keeps_borrowed_memory_current() {
  std::vector<int> memory{1, 2};
  const kc::Graph twice([&] { update(kc::wrap(std::span(memory)), 2, 0); });
  twice.replay();
  memory[0] = 10;
  twice.replay();
  EXPECT(memory == std::vector{20, 8});
}

void a_graph_refuses_what_it_cannot_replay() {
  const kc::Array<int> values(4);
  const auto refuses = [](const auto& launches, const char* why) {
    return throws<kc::Error>([&] { const kc::Graph graph(launches); }, why);
  };
  EXPECT(refuses([&] { update(values, 1, 1), values.to_vector(); }, "cannot use 'values' while a Graph is recorded"));
  EXPECT(refuses([&] { copy_of(values), values[0] = 1; }, "cannot write 'values'"));
  EXPECT(refuses([&] { kc::sum(4, [=](int i) { return values[i]; }); }, "has not run"));
  EXPECT(refuses([&] { copy_of(values, {.device = compiling_device()}), copy_of(values, {.device = "interpreter"}); },
                 "one device"));
  EXPECT(kc::Graph([&] { copy_of(values), values.to_vector(); }).size() == 1);
  update(values, 1, 7);
  EXPECT(all_are(values, 7));
}

void a_fault_in_a_graph_names_its_launch() {
  const kc::Array<int> before(4), values(4), behind(4);
  const kc::Graph graph([&] {
    update(before, 1, 1);
    update(values, 1, 1, {.name = "second"}, 1);
    update(behind, 1, 1);
  });
  for (int round = 1; round <= 2; ++round) {
    EXPECT(throws<BoundsError>([&] { graph.replay(), graph.replay(), kc::sync(); }, "of kernel 'second'"));
    EXPECT(all_are(before, round) && all_are(behind, 0));
  }
}

}  // namespace

int main() {
  order_belongs_to_the_array();
  threads_share_a_stream();
  a_stream_has_a_device();
  events_time_the_work();
  a_fault_is_thrown_once([](const kc::Stream& stream, auto&) { stream.sync(); });
  a_fault_is_thrown_once([](const kc::Stream& stream, auto&) { kc::Event(stream).sync(); });
  a_fault_is_thrown_once([](auto&, auto&) { kc::sync(); });
  a_fault_is_thrown_once([](auto&, const auto& values) { values.to_vector(); });
  a_fault_is_thrown_once([](auto&, const auto& values) { copy_of(values, {.stream = kc::Stream()}).to_vector(); });
  a_graph_replays();
  a_graph_feeds_a_total_back();
  a_graph_keeps_borrowed_memory_current();
  a_graph_refuses_what_it_cannot_replay();
  a_fault_in_a_graph_names_its_launch();
}
