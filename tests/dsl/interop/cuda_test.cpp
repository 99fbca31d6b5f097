// The test is the program's own CUDA code. The stand-in runs a stream only when something waits for it, so a missing
// order gives a wrong value.
#include <cuda.h>
#include <kernelc/dlpack.hpp>

#include <bit>

#include "tests/catch.hpp"
#include "tests/dsl/interop/kernels.hpp"
#include "tests/runtime/devices/cuda/standin/control.hpp"

using namespace kc;
using namespace kc::test;

namespace {

using Values = std::vector<int>;

/// A stream and four ints on the first GPU.
struct OwnCuda {
  OwnCuda() {
    CUcontext context = nullptr;
    Device("cuda").name();
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    cuStreamCreate(&own, CU_STREAM_NON_BLOCKING);
    cuMemAlloc(reinterpret_cast<CUdeviceptr*>(&memory), 4 * sizeof(int));
  }
  OwnCuda(const OwnCuda&) = delete;

  ~OwnCuda() {
    kc::sync();
    Device("cuda").release_memory();
    cuStreamSynchronize(own);
    cuStreamDestroy(own);
    cuMemFree(std::bit_cast<CUdeviceptr>(memory));
    cuCtxPopCurrent(std::array<CUcontext, 1>().data());
    cuDevicePrimaryCtxRelease(0);
  }

  static void put(int* to, const Values& from, CUstream stream) {
    cuMemcpyHtoDAsync(std::bit_cast<CUdeviceptr>(to), from.data(), from.size() * sizeof(int), stream);
  }

  static void queue_get(Values& to, const int* from, CUstream stream) {
    cuMemcpyDtoHAsync(to.data(), std::bit_cast<CUdeviceptr>(from), to.size() * sizeof(int), stream);
  }

  Values get() const {
    Values values(4);
    queue_get(values, memory, own);
    cuStreamSynchronize(own);
    return values;
  }

  const Values counting{1, 2, 3, 4}, tens{10, 20, 30, 40};
  const standin::Control* control = standin::find_control();  ///< Null on a real GPU.
  CUstream own = nullptr;
  int* memory = nullptr;
};

}  // namespace

TEST_CASE_METHOD(OwnCuda, "a launch takes its place on a borrowed stream, with no copy and no wait", "[cuda]") {
  const Stream stream = wrap_cuda_stream(own);
  CHECK(cuda_stream(stream) == own);
  put(memory, counting, own);
  const auto copies_and_waits = [&] { return control ? control->uploads + control->downloads + control->waits : 0; };
  const long before = copies_and_waits();
  {
    const Array<int> a = wrap_cuda(memory, 4, stream);
    add(a, a, 5, {.stream = stream});
  }
  if (control) CHECK(copies_and_waits() == before);
  CHECK(get() == Values{6, 7, 8, 9});
}

TEST_CASE_METHOD(OwnCuda, "wrapped GPU memory ends with what the host or another stream wrote", "[cuda]") {
  put(memory, counting, own);
  {
    const Array<int> a = wrap_cuda(memory + 3, {2}, {-2}, wrap_cuda_stream(own));
    add(a, a, 100, {.device = GENERATE("cuda", "interpreter")});
    if (control) CHECK_THROWS_WITH(add(a, a, 1, {.device = "cuda:1"}), contains("cannot move to cuda:1"));
  }
  CHECK(get() == Values{1, 102, 3, 104});
}

TEST_CASE_METHOD(OwnCuda, "work through a device pointer is ordered with the host and other streams", "[cuda]") {
  const Stream stream = GENERATE(true, false) ? wrap_cuda_stream(own) : Stream(Device("cuda"));
  const Array<int> a = array(counting), b(4);
  add(a, a, 1, {.device = "cuda"});
  Values seen(2);

  SECTION("a read, before a write") {
    const int* pointer = device_pointer(Array<const int>(a.slice(2, 4)), stream);
    stream.sync();
    queue_get(seen, pointer, cuda_stream(stream));
    a[3] = 0;
    add(a, a, 1, {.device = "cuda"});
    CHECK(a.to_vector() == Values{3, 4, 5, 1});
    CHECK(seen == Values{4, 5});
  }
  SECTION("writes, between launches on its stream") {
    int* pointer = device_pointer(a, stream);
    device_pointer(Array<const int>(a), stream);
    add(b, a, 0, {.stream = stream});
    put(pointer, tens, cuda_stream(stream));
    if (GENERATE(true, false)) add(a, a, 0, {.device = "cuda"});
    CHECK(a.to_vector() == tens);
    CHECK(b.to_vector() == Values{2, 3, 4, 5});
  }
  SECTION("a read, of an array that is then dropped") {
    queue_get(seen, device_pointer(array(tens), stream), cuda_stream(stream));
    stream.sync();
    CHECK(seen == Values{10, 20});
  }
}

TEST_CASE_METHOD(OwnCuda, "events and graphs keep a borrowed stream's order", "[cuda]") {
  const Stream stream = wrap_cuda_stream(own);
  const Array<int> a = wrap_cuda(memory, 4, stream);
  const Graph graph([&] {
    add(a, a, 1, {.stream = stream});
    CHECK_THROWS_WITH(device_pointer(a, stream), contains("Graph"));
  });
  put(memory, tens, own);
  graph.replay(stream);
  Values seen(4);
  queue_get(seen, memory, own);
  Event(stream).sync();
  CHECK(seen == Values{11, 21, 31, 41});
}

TEST_CASE_METHOD(OwnCuda, "memory that is wrapped twice is known to overlap", "[cuda]") {
  const Stream stream = wrap_cuda_stream(own);
  const Array<int> first = wrap_cuda(memory, 3, stream), second = wrap_cuda(memory, 3, stream);
  write_both(first, second, {.stream = stream});
  CHECK(first.to_vector() == Values{22, 22, 22});
  CHECK_THROWS_WITH(wrap_cuda(memory + 2, 2, stream), contains("overlap another array's"));
}

TEST_CASE_METHOD(OwnCuda, "what is not the GPU's memory is refused", "[cuda]") {
  const Stream stream(Device("cuda"));
  Values host(4);
  CHECK_THROWS_WITH(wrap_cuda(host.data(), 4, stream), contains("not memory of cuda:0"));
  CHECK_THROWS_WITH(wrap_cuda(memory, 5, stream), contains("not memory of cuda:0"));
  if (control) CHECK_THROWS_WITH(wrap_cuda(memory, 4, Stream(Device("cuda:1"))), contains("not memory of cuda:1"));
  CHECK_THROWS_WITH(device_pointer(wrap(std::span(host)), stream), contains("copy() it first"));
  CHECK(device_pointer(Array<int>(0), stream) == nullptr);
}

TEST_CASE_METHOD(OwnCuda, "DLPack carries GPU memory both ways", "[cuda]") {
  const Stream stream = wrap_cuda_stream(own);
  SECTION("out, and back") {
    const Array<int> a = array(counting);
    DLManagedTensor* managed = to_dlpack(a.slice(1, 4), stream);
    CHECK(managed->dl_tensor.device.device_type == kDLCUDA);
    CHECK(managed->dl_tensor.data == device_pointer(a, stream) + 1);
    from_dlpack<int>(managed, stream)[0] = 0;
    CHECK(a.to_vector() == Values{1, 0, 3, 4});
  }
  SECTION("in: the deleter comes after the launches") {
    Index extent = 4;
    long run_by_then = -1;
    DLManagedTensor managed{
        {memory, {kDLCUDA, 0}, 1, {kDLInt, 32, 1}, &extent, nullptr, 0}, &run_by_then, [](DLManagedTensor* self) {
          if (const auto* counters = standin::find_control())
            *static_cast<long*>(self->manager_ctx) = counters->grids_run;
        }};
    add(from_dlpack<int>(&managed, stream), array(tens), 1, {.stream = stream});
    if (control) CHECK(run_by_then == control->grids_queued);
    CHECK(get() == Values{11, 21, 31, 41});
  }
}
