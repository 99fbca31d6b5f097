// Reads a launch's arguments out of the user's closure, and hands them to the specialisation that fits.
#include "runtime/core/launch.hpp"

#include <fmt/format.h>
#include <kernelc/detail/library_product.hpp>

#include <algorithm>

#include "compiler/autodiff/in_kernel.hpp"
#include "compiler/ir/release.hpp"
#include "runtime/core/claim.hpp"
#include "runtime/core/closure.hpp"
#include "runtime/core/open_kernel.hpp"
#include "runtime/core/recording.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/thread_state.hpp"
#include "runtime/system/trace.hpp"

namespace kc {
namespace runtime {
namespace {

/// A kernel lives as long as the process, so that static destructors can launch it.
template <class T>
void publish(std::atomic<T*>& place, std::unique_ptr<T> made) {
  T* other = nullptr;
  if (place.compare_exchange_strong(other, made.get())) std::ignore = made.release();
}

Kernel& kernel_at(detail::Site& site, const void* closure) {
  if (Kernel* kernel = site.kernel.load(std::memory_order_acquire)) return *kernel;
  if (OpenKernel* open = site.open_kernel.load(std::memory_order_acquire)) return open->linked_for(closure);
  const std::string_view text = site.source();
  if (ir::release_of(text) != ir::release())
    throw CompileError(
        fmt::format("this program was built with kernelc {}, but has loaded the libkernelc of {}: build it "
                    "again, or install the runtime of its own release",
                    ir::release_of(text), ir::release()));
  if (const std::string_view rest = text.substr(text.find('\n') + 1); rest.starts_with(ir::open_prefix)) {
    publish(site.open_kernel, std::make_unique<OpenKernel>(*site.unit, rest.substr(ir::open_prefix.size())));
  } else {
    publish(site.kernel,
            std::make_unique<Kernel>(text, [&](const std::string& name) { return address_of(*site.unit, name); }));
  }
  return kernel_at(site, closure);
}

Device& device_for(const Options& options) {
  if (!options.stream) return options.device.implementation();
  Device& device = options.stream->implementation().device();
  if (options.device.is_named() && &options.device.implementation() != &device)
    throw DeviceError(fmt::format("cannot launch on {} through a stream of {}", options.device.name(), device.name()));
  return device;
}

[[noreturn]] void refuse_shape(const ir::Location& launch, std::span<const Index> shape, const std::string& why) {
  const std::string place = launch ? fmt::format("{}:{}: ", launch->file, launch->line) : "";
  throw ShapeError(fmt::format("{}cannot launch the shape ({}): {}", place, fmt::join(shape, ", "), why));
}

Index count_indices(const ir::Location& launch, std::span<const Index> shape) {
  if (std::ranges::min(shape) < 0) refuse_shape(launch, shape, "an extent is negative");
  if (std::ranges::min(shape) == 0) return 0;
  Index count = 1;
  for (const Index extent : shape)
    if (__builtin_mul_overflow(count, extent, &count)) refuse_shape(launch, shape, "its size overflows");
  return count;
}

/// A limit with an odd number of bits is that of a signed type.
void check_index_limits(const ir::Module& module, const Launch& launch) {
  for (std::size_t axis = 0; axis < launch.shape.size(); ++axis) {
    const Index greatest = module.index_limits[axis], first = launch.origin[axis];
    if (first + (launch.shape[axis] - 1) > greatest)
      refuse_shape(module.location, launch.shape,
                   fmt::format("the lambda's index on axis {} holds at most {}; use kc::Index", axis, greatest));
    if (first >= 0) continue;
    const Index least = greatest > 1 && std::popcount(static_cast<ir::Bits>(greatest)) % 2 == 1 ? -greatest - 1 : 0;
    if (first < least)
      refuse_shape(module.location, launch.shape,
                   fmt::format("the lambda's index on axis {} cannot hold {}; use kc::Index", axis, first));
  }
}

/// The threads of all groups together must be countable too.
void check_thread_count(const Kernel& kernel, const Launch& launch) {
  Index threads = launch.count;
  for (const ir::Node* extent : kernel.group_extents()) {
    const auto length = static_cast<Index>(extent->is_constant() ? extent->immediate : launch.slots[extent->immediate]);
    if (length > 0 && length <= ir::max_group_size && __builtin_mul_overflow(threads, length, &threads))
      refuse_shape(kernel.module().location, launch.shape, "the number of threads in so many groups overflows");
  }
}

bool are_disjoint(std::span<const ArrayArgument> arrays) {
  for (const ArrayArgument& a : arrays) {
    if (!a.use.writes) continue;
    for (const ArrayArgument& b : arrays)
      if (&a != &b && overlap(a.host_bytes(), b.host_bytes())) return false;
  }
  return true;
}

/// `gather()` returns an object with the slots and the arrays. It is not called for an empty shape.
template <class Gather>
void launch_with(const InRuntime& inside, Kernel& kernel, const Index* shape, const Index* origin,
                 const Options& options, const Gather& gather, const HostCode* host_code = nullptr) {
  Device& device = device_for(options);
  const ir::Module& module = kernel.module();
  const std::span extents(shape, module.index_limits.size());
  const Index count = count_indices(module.location, extents);
  if (count == 0) return;
  auto arguments = gather();
  Launch launch{extents, count, arguments.slots, arguments.arrays, options.name.empty() ? module.name : options.name};
  if (origin) std::copy_n(origin, extents.size(), launch.origin.begin());
  if (options.stream) launch.queue = &options.stream->implementation();
  check_index_limits(module, launch);
  check_thread_count(kernel, launch);
  if (host_code && device.runs_host_code() && !inside.thread().observer && !autodiff::takes_derivatives(module))
      [[unlikely]]
    return run_host_code(*host_code, kernel, launch);
  const Kernel::Request request{&device, options.fast_math, options.unchecked, are_disjoint(launch.arrays),
                                device.shape_class(extents)};
  run_launch(inside, kernel, request, launch);
}

/// What every launch from the program goes through.
template <class Work>
void enter(const Work& work) {
  try {
    const InRuntime inside;
    inside.run([&] { work(inside); });
  } catch (const ir::InternalError& error) {
    throw CompileError(error.what());
  }
}

}  // namespace

std::string announce(const Device& device, const ir::Module& module, const Launch& launch) {
  std::string words = fmt::format("{} over ({}) on {}", describe_kernel(launch.name, module),
                                  fmt::join(launch.shape, ", "), device.name());
  if (log_topics().has(ir::Topic::Launch)) say("launch " + words);
  return words;
}

void run_diverted(Kernel& kernel, Kernel::Request request, Launch launch) {
  if (is_exiting) {
    request.device = &find_device("interpreter");
    request.shape_class = request.device->shape_class(launch.shape);
    launch.queue = nullptr;
  }
  const std::shared_ptr<Executable> executable = kernel.executable_for(request, launch);
  const trace::Span span("launch", launch.name, announce(*request.device, kernel.module(), launch));
  const Claim claim(launch.arrays, *request.device);
  executable->run(launch);
}

void run_launch(const InRuntime& inside, Kernel& kernel, const Kernel::Request& request, const Launch& launch) {
  if (Recorder* recorder = inside.thread().recorder) [[unlikely]]
    return recorder->add(std::make_shared<RecordedLaunch>(kernel, request, launch));
  if (LaunchWatcher* watcher = inside.thread().watcher) [[unlikely]]
    return watcher->launch(kernel, request, launch);
  if (inside.is_diverted()) [[unlikely]]
    return run_diverted(kernel, request, launch);
  const std::shared_ptr<Executable> executable = kernel.executable_for(request, launch);
  const Claim claim(launch.arrays, *request.device);
  executable->run(launch);
}

void set_argument(ArrayArgument& array, std::size_t slot, analysis::Use use, const detail::Elements& view) {
  array.slot = slot;
  array.use = use;
  array.buffer = buffer_behind(view.storage);
  array.is_detached = array.buffer != view.storage;
  Index before = 0, after = view.element_size;
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.extents[axis] == 0) return;
    const Index reach = (view.extents[axis] - 1) * view.strides[axis] * view.element_size;
    before += std::min<Index>(reach, 0);
    after += std::max<Index>(reach, 0);
  }
  array.offset = view.offset;
  array.begin = view.offset + before;
  array.end = view.offset + after;
}

void launch(Kernel& kernel, std::span<ir::Bits> slots, std::span<const ArrayArgument> arrays, const Index* shape,
            const Index* origin, const Options& options) {
  struct Given {
    std::span<ir::Bits> slots;
    std::span<const ArrayArgument> arrays;
  };
  enter([&](const InRuntime& inside) {
    launch_with(inside, kernel, shape, origin, options, [&] { return Given{slots, arrays}; });
  });
}

void Launch::use_host_memory() const {
  for (const ArrayArgument& array : arrays) {
    if (!array.buffer) continue;
    const auto needed = array.use.writes ? detail::Access::Write : detail::Access::Read;
    if (array.buffer->host_access.load(std::memory_order_acquire) < needed)
      acquire_part_on_host(*array.buffer, needed, array.begin, array.end);
    slots[array.slot] = reinterpret_cast<ir::Bits>(array.buffer->host + array.offset);
  }
}

}  // namespace runtime

bool detail::multiply_with_library(NumberType type, const Elements& out, const Elements& a, const Elements& b,
                                   const Options& options) {
  bool is_queued = false;
  runtime::enter([&](const runtime::InRuntime& inside) {
    runtime::Queue* queue = options.stream ? &options.stream->implementation() : nullptr;
    is_queued = !inside.thread().observer && runtime::device_for(options).multiply({type, out, a, b}, queue);
  });
  return is_queued;
}

void detail::launch(Site& site, const void* entry, const Index* shape, const Index* origin, const Options& options) {
  runtime::enter([&](const runtime::InRuntime& inside) {
    runtime::Kernel& kernel = runtime::kernel_at(site, entry);
    const runtime::HostCode host_code{site.run_on_host, entry};
    runtime::launch_with(
        inside, kernel, shape, origin, options, [&] { return runtime::ClosureArguments(kernel, entry); }, &host_code);
  });
}

}  // namespace kc
