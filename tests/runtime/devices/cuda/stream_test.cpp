// What streams, events, graphs and the pool ask of the driver.
#include <thread>

#include "runtime/devices/cuda/context.hpp"
#include "tests/runtime/devices/cuda/harness.hpp"

using namespace kc;
using namespace kc::test;

TEST_CASE("an array orders two streams without the host waiting") {
  const Stream first, second;
  const Array<int> values(10), snapshot = empty<int>(10);
  const Growth waits(control().waits), run(control().grids_run);
  add(values, values, 1, {.stream = first});
  add(snapshot, values, 0, {.stream = second});
  add(values, values, 10, {.stream = first});
  CHECK(waits() == 0);
  CHECK(run() == 0);
  CHECK(values.to_vector() == std::vector(10, 11));
  CHECK(snapshot.to_vector() == std::vector(10, 1));
}

TEST_CASE("streams that share only an input do not wait for each other") {
  const Stream first, second;
  const Array<int> input = array(counting(10)), one = empty<int>(10), two = empty<int>(10);
  add(one, input, 0);
  kc::sync();
  const Growth run(control().grids_run);
  add(one, input, 1, {.stream = first});
  add(two, input, 2, {.stream = second});
  CHECK(two.to_vector() == counting(10, 2));
  CHECK(run() == 1);
  kc::sync();
  CHECK(run() == 2);
}

TEST_CASE("an event covers the work before it, and no more") {
  const Stream first, second;
  const Array<int> one(4), two(4);
  const Growth run(control().grids_run);
  add(one, one, 1, {.stream = first});
  const Event between(first);
  add(one, Array<int>(5), 1, {.stream = first});
  SECTION("for the host") {
    CHECK_NOTHROW(between.sync());
    CHECK(run() == 1);
  }
  SECTION("for a stream") {
    second.wait(between);
    add(two, two, 1, {.stream = second});
    CHECK(run() == 0);
    CHECK_NOTHROW(second.sync());
    CHECK(run() == 2);
  }
  CHECK_THROWS_AS(first.sync(), BoundsError);
}

TEST_CASE("a fault leaves other streams running, and outlives its stream's handle") {
  const Array<int> faulty(4), sound(4);
  add(faulty, Array<int>(5), 1, {.stream = Stream()});
  add(sound, sound, 1, {.stream = Stream()});
  CHECK(sound.to_vector() == std::vector(4, 1));
  bool thrown_elsewhere = false;
  std::thread([&] {
    try {
      kc::sync();
    } catch (const BoundsError&) {
      thrown_elsewhere = true;
    }
  }).join();
  CHECK_FALSE(thrown_elsewhere);
  CHECK_THROWS_AS(kc::sync(), BoundsError);
  CHECK_NOTHROW(kc::sync());
}

TEST_CASE("an array made from a faulty one throws, whatever else its stream has followed since") {
  const Stream first, second;
  const Array<int> faulty(4), made(4), sound(4), later(4);
  add(faulty, Array<int>(5), 1, {.stream = first});
  add(made, faulty, 1, {.stream = second});
  add(sound, sound, 1, {.stream = first});
  add(later, sound, 1, {.stream = second});
  CHECK_THROWS_AS(made.to_vector(), BoundsError);
  CHECK_NOTHROW(kc::sync());
}

TEST_CASE("a fault passes through a stream that has finished") {
  const Stream first, second, third;
  const Array<int> faulty(4), middle(4), made(4), earlier(4);
  add(earlier, earlier, 1, {.stream = second});
  add(faulty, Array<int>(5), 1, {.stream = first});
  add(middle, faulty, 1, {.stream = second});
  CHECK(earlier.to_vector() == std::vector(4, 1));
  add(made, middle, 1, {.stream = third});
  CHECK_THROWS_AS(made.to_vector(), BoundsError);
  CHECK_NOTHROW(kc::sync());
}

TEST_CASE("a stream keeps a fault that it followed through any number of events") {
  const Stream first, second;
  add(Array<int>(4), Array<int>(5), 1, {.stream = first});
  for (int i = 0; i < 5000; ++i) second.wait(Event(first));
  CHECK_THROWS_AS(second.sync(), BoundsError);
  CHECK_NOTHROW(kc::sync());
}

TEST_CASE("a stream that is used again keeps the faults that it followed") {
  const Stream first;
  const Array<int> faulty(4), made(4), earlier(4);
  const runtime::cuda::Stream* followed = nullptr;
  {
    const Stream second;
    followed = runtime::cuda::find_stream(second.implementation());
    add(earlier, earlier, 1, {.stream = second});
    add(faulty, Array<int>(5), 1, {.stream = first});
    add(made, faulty, 1, {.stream = second});
    CHECK(earlier.to_vector() == std::vector(4, 1));
  }
  std::vector<Stream> later(1);
  while (runtime::cuda::find_stream(later.back().implementation()) != followed && later.size() < 100)
    later.emplace_back();
  REQUIRE(later.size() < 100);
  SECTION("for its own wait") { CHECK_THROWS_AS(later.back().sync(), BoundsError); }
  SECTION("for an array that it wrote") { CHECK_THROWS_AS(made.to_vector(), BoundsError); }
  CHECK_NOTHROW(kc::sync());
}

TEST_CASE("an array that dies is freed behind its launches on every stream") {
  const char* device = GENERATE("cuda:0", "cuda:1");
  const Stream first(device), second(device);
  const Array<int> one = empty<int>(4), two = empty<int>(4);
  {
    const Array<int> input(4);
    add(one, input, 1, {.stream = first});
    add(two, input, 2, {.stream = second});
  }
  CHECK(two.to_vector() == std::vector(4, 2));
  CHECK(one.to_vector() == std::vector(4, 1));
}

TEST_CASE("a replay is one call, and moves only what is stale") {
  const Array<int> input = array(counting(10)), middle = empty<int>(10), output = empty<int>(10);
  const Graph graph([&] {
    add(middle, input, 1);
    add(output, middle, 1);
  });
  const Growth made(control().graphs_made), replays(control().graphs_queued), uploads(control().uploads);
  graph.replay();
  const Growth grids(control().grids_queued), downloads(control().downloads);
  for (int i = 0; i < 4; ++i) graph.replay();
  CHECK(replays() == 5);
  CHECK(grids() + downloads() == 0);
  CHECK(uploads() == 1);
  CHECK(output.to_vector() == counting(10, 2));

  input[0] = 100;
  graph.replay();
  CHECK(output[0] == 102);
  CHECK(made() == 1);

  const Array<int> squatter(10);
  add(input, input, 1, "cuda:1");
  kc::sync();
  add(squatter, squatter, 0);  // Takes the address that `input` had.
  graph.replay();
  CHECK(output[0] == 103);
}

TEST_CASE("the pool keeps memory for the next array, and gives it back when asked") {
  const Device gpu("cuda:0");
  const Array<int> input(1000);
  add(input, input, 0);
  gpu.release_memory();
  CHECK(control().pooled_bytes == 0);
  const Growth reuses(control().reuses);
  for (int i = 0; i < 3; ++i) {
    add(empty<int>(1000), input, 1);
    kc::sync();
  }
  CHECK(reuses() == 2);
  CHECK(control().pooled_bytes == 4000);
  gpu.release_memory();
  CHECK(control().pooled_bytes == 0);
}

TEST_CASE("the caller's current context is restored") {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto call = [&]<class... Arguments>(const char* name, Arguments... arguments) {
    REQUIRE(reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...) == 0);
  };
  const Array<int> values(4);
  add(values, values, 1, "cuda:1");
  void *own = nullptr, *current = nullptr;
  call("cuDevicePrimaryCtxRetain", &own, 1);
  call("cuCtxPushCurrent_v2", own);
  add(values, Array<int>(5), 1, "cuda:0");
  CHECK_THROWS_AS(kc::sync(), BoundsError);
  call("cuCtxPopCurrent_v2", &current);
  CHECK(current == own);
  call("cuCtxGetCurrent", &current);
  CHECK(current == nullptr);
  call("cuDevicePrimaryCtxRelease_v2", 1);
}

TEST_CASE("a GPU tells its capabilities") {
  const Capabilities gpu = devices().at(1).capabilities();
  CHECK((gpu.is_asynchronous && !gpu.shares_host_memory));
  CHECK(gpu.compute_capability == 90);
  CHECK(gpu.processors == 132);
  CHECK(gpu.memory_bytes == std::size_t{16} << 30);
}
