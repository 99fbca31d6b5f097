// Data moves only when it is stale where it is needed.
#include <thread>

#include "tests/runtime/devices/cuda/harness.hpp"

using namespace kc;
using namespace kc::test;

TEST_CASE("a chain of kernels uploads its input once, and runs nothing until the host looks") {
  const Array<int> input = array(counting(100)), first = empty<int>(100), second = empty<int>(100);
  const Growth uploads(control().uploads), downloads(control().downloads), run(control().grids_run);
  add(first, input, 1);
  add(second, first, 1);
  add(first, second, 1);
  add(second, input, 10);
  CHECK(uploads() == 1);
  CHECK(downloads() == 0);
  CHECK(run() == 0);
  CHECK(first.to_vector() == counting(100, 3));
  CHECK(downloads() == 1);
  CHECK(first.to_vector() == counting(100, 3));
  CHECK(input.to_vector() == counting(100));
  CHECK(downloads() == 1);
}

TEST_CASE("reading on the host keeps the device's copy, and writing does not") {
  const Array<int> input = array(counting(8)), output = empty<int>(8);
  add(output, input, 0);
  const Growth uploads(control().uploads);
  CHECK(Array<const int>(input)[3] == 3);
  add(output, input, 0);
  CHECK(uploads() == 0);
  input[3] = 30;
  CHECK(Array<const int>(output)[3] == 3);
  add(output, input, 0);
  CHECK(uploads() == 1);
  CHECK(output[3] == 30);
}

TEST_CASE("a write through a view keeps the rest of the buffer") {
  const Array<int> input = array({5, 6}), zeros(4), data = array({1, 2, 3, 4});
  add(empty<int>(2), input, 0);
  const Growth uploads(control().uploads);
  add(zeros.slice(1, 3), input, 0);
  CHECK(uploads() == 0);
  add(data.slice(1, 3), input, 0);
  CHECK(uploads() == 1);
  CHECK(zeros.to_vector() == std::vector{0, 5, 6, 0});
  CHECK(data.to_vector() == std::vector{1, 5, 6, 4});
}

TEST_CASE("a launch outlives the handles of its arrays, whose memory is then given back") {
  const char* device = GENERATE("cuda:0", "cuda:1");
  add(Array<int>(1), array({1}), 0, device);
  kc::sync();
  const Growth allocations(control().live_allocations);
  {
    const Array<int> output = empty<int>(1000);
    {
      const Array<int> middle = empty<int>(1000);
      add(middle, array(counting(1000)), 1, device);
      add(output, middle, 1, device);
    }
    CHECK(output.to_vector() == counting(1000, 2));
  }
  kc::sync();
  CHECK(allocations() == 0);
}

TEST_CASE("borrowed memory is current when a launch starts and when it returns") {
  std::vector<int> memory = counting(6);
  const Array<int> borrowed = wrap(std::span(memory));
  add(borrowed, borrowed, 1);
  CHECK(memory == counting(6, 1));
  memory[0] = 10;
  const Growth bytes(control().uploaded_bytes);
  add(borrowed.slice(4, 6), borrowed.slice(0, 2), 1);
  CHECK(memory == std::vector{10, 2, 3, 4, 11, 3});
  CHECK(bytes() == 4 * sizeof(int));
}

TEST_CASE("memory that is shared on the host is shared on the device") {
  static TextKernel write_then_read(R"(function "f" () () {
  store argument[0]:ptr, 4:i64, 7:i32
  %0 = load.i32 argument[2]:ptr, 0:i64
  store argument[2]:ptr, 4:i64, %0
  exit ^0
})");
  SECTION("by two borrows") {
    std::vector<int> memory(3);
    write_then_read({1}, {wrap(std::span(memory).first(2)), wrap(std::span(memory).last(2))});
    CHECK(memory == std::vector{0, 7, 7});
  }
  SECTION("by an array and a borrow of it") {
    const Array<int> owner(3), copy = empty<int>(3);
    write_then_read({1}, {owner, wrap(std::span(&owner[1], 2))});
    add(copy, owner, 0);
    CHECK(copy.to_vector() == std::vector{0, 7, 7});
  }
}

TEST_CASE("an array carries its pending work to another thread and another GPU") {
  const Array<int> values = array(counting(50)), snapshot = empty<int>(50);
  add(values, values, 1);
  add(snapshot, values, 0);
  std::thread([&] { add(values, values, 10); }).join();
  add(values, values, 100, "cuda:1");
  add(values, values, 1000, "cuda:0");
  CHECK(values.to_vector() == counting(50, 1111));
  CHECK(snapshot.to_vector() == counting(50, 1));
}

TEST_CASE("each launch has its own copy of a table") {
  static TextKernel look_up(look_up_text);
  const Array<int> first = empty<int>(4), second = empty<int>(4);
  look_up({4}, {.a = first, .table = {1, 2, 3, 4}});
  look_up({4}, {.a = second, .table = {5, 6, 7, 8}});
  CHECK(first.to_vector() == counting(4, 1));
  CHECK(second.to_vector() == counting(4, 5));
}

TEST_CASE("fill, assign and copy run on the GPU that holds the data") {
  const Array<int> first = empty<int>(100), second = empty<int>(100);
  add(first, array(counting(100)), 0);
  add(second, first, 0);
  const Growth uploads(control().uploads), downloads(control().downloads), waits(control().waits);
  first.slice(0, 50).fill(7);
  second.slice(99, -1, -1).assign(first);
  const Array<int> third = second.slice(0, 100, 33).copy();
  CHECK(uploads() + downloads() + waits() == 0);
  CHECK(third.to_vector() == std::vector{99, 66, 7, 7});
}
