// What becomes of a GPU's work when the process exits.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "runtime/devices/cuda/device_copy.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::runtime::cuda {
namespace {

struct Open {
  std::mutex mutex;
  std::vector<Context*> contexts;
  std::vector<std::exception_ptr> failures;
};

Open& open() { return lasting<Open>(); }

void finish_work(Context& context) {
  try {
    for (Stream* stream : context.streams())
      if (stream->has_unwaited_launches()) stream->finish();
  } catch (const DeviceError&) {
    open().failures.push_back(std::current_exception());
  }
  try {
    for (Stream* stream : context.streams()) stream->finish();
    DeviceCopy::bring_all_home(context);
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): reading an array that was left behind throws.
  }
}

void close_contexts() {
  if (is_forked()) return;
  const ExitPause pause;  // Threads that still launch go on afterwards, on the interpreter.
  const std::lock_guard lock(open().mutex);
  for (Context* context : open().contexts) {
    if (context->is_live()) finish_work(*context);
    context->close();
  }
}

/// The loader calls this after the program's static destructors, which may still wait for a fault.
[[gnu::destructor]] void report_faults() {
  if (is_forked()) return;
  const std::lock_guard lock(open().mutex);
  std::vector<std::exception_ptr> faults = open().failures;
  for (Context* context : open().contexts)
    for (Stream* stream : context->streams())
      if (const std::exception_ptr fault = stream->unthrown_fault()) faults.push_back(fault);
  if (faults.empty()) return;
  std::fflush(nullptr);
  for (const std::exception_ptr& fault : faults) {
    try {
      std::rethrow_exception(fault);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "kernelc: a launch failed, and nothing waited for it: %s\n", error.what());
    }
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

void close_at_exit(Context& context) {
  const std::lock_guard lock(open().mutex);
  if (std::ranges::count(open().contexts, &context) == 0) open().contexts.push_back(&context);
  std::atexit(close_contexts);  // Handlers run last first, and the driver has registered its own by now.
}

}  // namespace kc::runtime::cuda
