// CUDA streams and GPU memory that other Python libraries share with kernelc.
#include <fmt/format.h>

#include <list>
#include <map>
#include <mutex>
#include <set>

#include "runtime/python/bindings.hpp"

namespace kc::python {
namespace {

struct QueuedCall {
  Event end;
  std::vector<Value> arguments;
};

// The GIL guards these. They are never destroyed, since the interpreter may have ended by then.
auto& queued_calls = *new std::list<QueuedCall>;
auto& unsynced_streams = *new std::set<const Stream*>;

struct Loans {
  int gpu, count;
};

// A tensor's deleter may run on any thread, without the GIL.
constinit std::mutex loans_mutex;
constinit std::atomic<bool> has_lent = false;
auto& loans = *new std::map<const detail::Storage*, Loans>;

void* lend(const Value& array, int gpu) {
  const Stream& stream = wrapped_stream(gpu);
  const auto access = array.type().is_const ? detail::Access::Read : detail::Access::Write;
  void* first = nullptr;
  without_gil([&] { first = detail::lend_to_gpu(array.handle(), access, stream); });
  return first;
}

}  // namespace

const Stream& wrapped_stream(int gpu, std::intptr_t stream) {
  static auto& known = *new std::map<std::pair<int, std::intptr_t>, Stream>;
  if (stream == 1) stream = 0;
  if (const auto found = known.find({gpu, stream}); found != known.end()) return found->second;
  const Stream wrapper = wrap_cuda_stream(std::bit_cast<CUstream_st*>(stream), Device(fmt::format("cuda:{}", gpu)));
  return known.emplace(std::pair(gpu, stream), wrapper).first->second;
}

void keep_until_done(const Stream& stream, std::vector<Value> arguments) {
  unsynced_streams.insert(&stream);
  queued_calls.push_back({Event(stream), std::move(arguments)});
}

void release_finished_calls() {
  std::list<QueuedCall> finished;  // Their owners' destructors may call a kernel.
  while (!queued_calls.empty() && queued_calls.front().end.is_done())
    finished.splice(finished.end(), queued_calls, queued_calls.begin());
}

bool finish_calls() {
  const std::list<QueuedCall> calls = std::exchange(queued_calls, {});
  while (!unsynced_streams.empty()) {
    const Stream* stream = unsynced_streams.extract(unsynced_streams.begin()).value();
    without_gil([&] { stream->sync(); });
  }
  return !calls.empty();
}

GpuLoan::GpuLoan(const Value& array, int gpu) : handle_(array.handle()), first_(lend(array, gpu)) {
  const std::lock_guard lock(loans_mutex);
  has_lent = true;
  ++loans.try_emplace(handle_.storage(), Loans{gpu, 0}).first->second.count;
}

GpuLoan::~GpuLoan() {
  const std::lock_guard lock(loans_mutex);
  if (--loans[handle_.storage()].count == 0) loans.erase(handle_.storage());
}

int GpuLoan::gpu_of(const Value& array) {
  if (!has_lent) return -1;
  const std::lock_guard lock(loans_mutex);
  const auto found = loans.find(array.handle().storage());
  return found == loans.end() ? -1 : found->second.gpu;
}

void GpuLoan::renew(const Value& array) {
  if (const int gpu = gpu_of(array); gpu >= 0) lend(array, gpu);
}

}  // namespace kc::python
