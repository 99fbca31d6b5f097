// KERNELC_DEVICE=host: a plain loop around the user's own lambda, in which debuggers and sanitizers work.
#include <fmt/format.h>
#include <kernelc/detail/host_run.hpp>

#include <barrier>
#include <cstring>
#include <thread>

#include "runtime/core/launch.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/program_image.hpp"

namespace kc {
namespace runtime {
namespace {

/// Thrown through the other threads of a group once one has failed.
struct GroupFailed {};

struct HostGroup {
  explicit HostGroup(Index size) : barrier(size), offered(size) {
    for (; size > 0; size -= ir::warp_size) warp_barriers.emplace_back(std::min<Index>(size, ir::warp_size));
  }

  std::barrier<>& barrier_of(Index position, bool of_warp) {
    return of_warp ? warp_barriers[position / ir::warp_size] : barrier;
  }

  std::barrier<> barrier;
  std::deque<std::barrier<>> warp_barriers;
  std::vector<const void*> offered;  ///< To a shuffle, by each thread.

  std::mutex mutex;  ///< Guards what follows.
  std::exception_ptr error;
  std::map<std::vector<void*>, detail::Handle> shared_by_place;  ///< A call in a loop gives the same memory each time.
  std::vector<detail::Handle> shared_in_order;
};

struct HostThread {
  detail::HostRun run;
  HostGroup* group = nullptr;
  Index position = 0;
  std::size_t shared_calls = 0;
};

constinit thread_local HostThread* current = nullptr;

void run_indices(const HostCode& code, const Launch& launch, HostThread& thread) {
  for (Index position = 0; position < launch.count; ++position) {
    const ir::Coordinates index = ir::coordinates_of(position, launch.shape);
    thread.run.index = index.data();
    code.run(code.entry);
    if (thread.group) detail::barrier_on_host(false);
  }
}

void run_groups(const HostCode& code, const Launch& launch, std::span<const Index> shape) {
  const Index size = std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
  HostGroup group(size);
  const auto run_thread = [&](Index position) {
    const ir::Coordinates local = ir::coordinates_of(position, shape);
    HostThread thread{{.index = nullptr, .local = local.data(), .phase = 0, .total = nullptr}, &group, position};
    current = &thread;
    try {
      run_indices(code, launch, thread);
    } catch (...) {
      const std::lock_guard lock(group.mutex);
      if (!group.error) group.error = std::current_exception();
    }
    current = nullptr;
    for (const bool of_warp : {true, false}) group.barrier_of(position, of_warp).arrive_and_drop();
  };
  std::vector<std::jthread> threads;
  threads.reserve(size);
  for (Index position = 0; position < size; ++position) threads.emplace_back(run_thread, position);
  threads.clear();
  if (group.error) std::rethrow_exception(group.error);
}

}  // namespace

void run_host_code(const HostCode& code, const Kernel& kernel, const Launch& launch) {
  if (!code.run)
    throw DeviceError(fmt::format("cannot run {} on the device 'host': build its file with -g",
                                  describe_kernel(launch.name, kernel.module())));
  std::vector<Index> group;
  for (const ir::Node* extent : kernel.group_extents())
    group.push_back(static_cast<Index>(extent->is_constant() ? extent->immediate : launch.slots[extent->immediate]));
  if (!group.empty()) {
    const auto is_extent = [](Index extent) { return extent > 0 && extent <= ir::max_group_size; };
    if (!std::ranges::all_of(group, is_extent) ||
        std::accumulate(group.begin(), group.end(), Index{1}, std::multiplies()) > ir::max_group_size)
      throw ShapeError(
          fmt::format("a group of ({}) must have 1 to {} threads", fmt::join(group, ", "), ir::max_group_size));
    return run_groups(code, launch, group);
  }

  // A larger total is reduced by ordinary launches.
  alignas(256) std::array<std::byte, 256> total{};
  HostThread thread{{.index = nullptr, .local = nullptr, .phase = ir::start_phase, .total = total.data()}};
  current = &thread;
  if (kernel.module().is_reduction()) code.run(code.entry);
  thread.run.phase = ir::step_phase;
  run_indices(code, launch, thread);
  thread.run.phase = ir::finish_phase;
  if (kernel.module().is_reduction()) code.run(code.entry);
  current = nullptr;
}

}  // namespace runtime

const detail::HostRun& detail::host_run() { return runtime::current->run; }

void detail::barrier_on_host(bool of_warp) {
  runtime::HostGroup& group = *runtime::current->group;
  group.barrier_of(runtime::current->position, of_warp).arrive_and_wait();
  const std::lock_guard lock(group.mutex);
  if (group.error) throw runtime::GroupFailed();
}

// The threads agree on the order of their calls. The first to make one says where in the program it is.
detail::Handle detail::shared_memory_on_host(Index count, std::size_t element_size, std::size_t alignment) {
  runtime::HostGroup& group = *runtime::current->group;
  const std::lock_guard lock(group.mutex);
  const std::size_t call = runtime::current->shared_calls++;
  if (call == group.shared_in_order.size()) {
    Handle& memory = group.shared_by_place[runtime::call_stack()];
    if (!memory.storage() || static_cast<runtime::Buffer*>(memory.storage())->size != count * element_size)
      memory = Handle(allocate(&count, 1, element_size, alignment, false));
    group.shared_in_order.push_back(memory);
  }
  return group.shared_in_order[call];
}

void detail::shuffle_on_host(void* result, const void* own, std::size_t size, Index from, bool in_warp) {
  runtime::HostGroup& group = *runtime::current->group;
  const Index position = runtime::current->position;
  group.offered[position] = own;
  barrier_on_host(in_warp);
  std::memcpy(result, group.offered[from + (in_warp ? position - position % ir::warp_size : 0)], size);
  group.barrier_of(position, in_warp).arrive_and_wait();
}

std::uint32_t detail::ballot_on_host(bool test) {
  runtime::HostGroup& group = *runtime::current->group;
  const Index position = runtime::current->position, first = position - position % ir::warp_size;
  group.offered[position] = &test;
  barrier_on_host(true);
  std::uint32_t votes = 0;
  for (Index lane = 0; lane < ir::warp_size && first + lane < std::ssize(group.offered); ++lane)
    votes |= static_cast<std::uint32_t>(*static_cast<const bool*>(group.offered[first + lane])) << lane;
  group.barrier_of(position, true).arrive_and_wait();
  return votes;
}

}  // namespace kc
