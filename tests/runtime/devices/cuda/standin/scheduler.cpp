#include "tests/runtime/devices/cuda/standin/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "tests/runtime/devices/cuda/standin/fibre.hpp"

namespace kc::standin {
namespace {

constexpr unsigned warp_size = 32;
constexpr char poison = '\xCD';

enum class Status : std::uint8_t { Ready, AtShuffle, AtBarrier, Ended };

struct Thread {
  Fibre fibre;
  StandinIndex place{};
  unsigned number = 0;
  Status status = Status::Ended;
  int site = 0;
  unsigned mask = 0, source_lane = 0;
  unsigned long long given = 0, received = 0;
};

StandinIndex place_of(std::uint64_t number, const StandinIndex& size) {
  return {static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
          static_cast<unsigned>(number / size.x / size.y)};
}

std::uint64_t count_of(const StandinIndex& size) { return std::uint64_t{size.x} * size.y * size.z; }

class Scheduler {
 public:
  static Scheduler& instance() {
    static Scheduler& only = *new Scheduler;  // Kernels run from exit handlers too.
    return only;
  }

  void run_grid(const StandinKernel& kernel, void** parameters, bool blocks_in_order) {
    kernel_ = &kernel;
    parameters_ = parameters;
    StandinThread& running = *kernel.running;
    running.barrier = barrier;
    running.shuffle = shuffle;
    running.yield = Fibre::suspend;
    const std::uint64_t size = count_of(running.block_size);
    if (pool_.size() < size) pool_.resize(size);
    threads_.clear();
    for (unsigned number = 0; number < size; ++number) {
      pool_[number].number = number;
      pool_[number].place = place_of(number, running.block_size);
      threads_.push_back(&pool_[number]);
    }
    const auto run = [&](std::uint64_t block) {
      running.block = place_of(block, running.grid_size);
      run_block();
    };
    if (!blocks_in_order) return in_random_order(count_of(running.grid_size), run);
    for (std::uint64_t block = 0; block < count_of(running.grid_size); ++block) run(block);
  }

 private:
  template <class Visit>
  void in_random_order(std::uint64_t count, Visit visit) {
    std::uint64_t step = random_() % count;
    while (std::gcd(step, count) != 1) ++step;
    for (std::uint64_t left = count, at = random_() % count; left > 0; --left) {
      visit(at);
      at += step;
      if (at >= count) at -= count;
    }
  }

  static void work() {
    Scheduler& self = instance();
    self.kernel_->run_thread(self.parameters_);
    self.current_->status = Status::Ended;
  }

  static unsigned long long wait(Status status, int site, unsigned long long given) {
    Thread& thread = *instance().current_;
    thread.status = status;
    thread.site = site;
    thread.given = given;
    Fibre::suspend();
    return thread.received;
  }

  static bool barrier(int site, bool vote) { return wait(Status::AtBarrier, site, vote) != 0; }

  static unsigned long long shuffle(int site, unsigned mask, unsigned long long value, unsigned source_lane) {
    instance().current_->mask = mask;
    instance().current_->source_lane = source_lane % warp_size;
    return wait(Status::AtShuffle, site, value);
  }

  void run_block() {
    std::fill(kernel_->shared_begin, kernel_->shared_end, poison);
    for (Thread* thread : threads_) {
      thread->fibre.restart(work);
      thread->status = Status::Ready;
    }
    do {
      in_random_order((threads_.size() + warp_size - 1) / warp_size, [&](std::uint64_t number) {
        const auto rest = std::span(threads_).subspan(number * warp_size);
        run_warp(rest.first(std::min<std::size_t>(rest.size(), warp_size)));
      });
    } while (has_yielded(threads_) || pass_barrier());
  }

  static bool has_yielded(std::span<Thread* const> threads) {
    return std::ranges::find(threads, Status::Ready, &Thread::status) != threads.end();
  }

  void run_warp(std::span<Thread* const> warp) {
    do {
      in_random_order(warp.size(), [&](std::uint64_t lane) {
        current_ = warp[lane];
        if (current_->status != Status::Ready) return;
        kernel_->running->thread = current_->place;
        kernel_->running->stack_top = current_->fibre.stack_top();
        current_->fibre.resume();
      });
    } while (!has_yielded(warp) && pass_shuffle(warp));
  }

  bool pass_shuffle(std::span<Thread* const> warp) {
    const auto found = std::ranges::find(warp, Status::AtShuffle, &Thread::status);
    if (found == warp.end()) return false;
    const Thread& first = **found;
    const auto is_named = [&](std::size_t lane) { return (first.mask >> lane & 1) != 0; };
    if (!is_named(first.number % warp_size)) report(first, "is not in the mask of its own shuffle");
    if (warp.size() < warp_size && first.mask >> warp.size() != 0)
      report(first, "shuffles with a lane that the block does not have");
    for (std::size_t lane = 0; lane < warp.size(); ++lane) {
      if (!is_named(lane)) continue;
      Thread& thread = *warp[lane];
      require_together(first, thread);
      if (thread.mask != first.mask) report(thread, "shuffles with another mask than its warp");
      if (!is_named(thread.source_lane)) report(thread, "shuffles from a lane outside the mask");
      thread.received = warp[thread.source_lane]->given;
    }
    for (std::size_t lane = 0; lane < warp.size(); ++lane)
      if (is_named(lane)) warp[lane]->status = Status::Ready;
    return true;
  }

  bool pass_barrier() {
    const auto first = std::ranges::find(threads_, Status::AtBarrier, &Thread::status);
    if (first == threads_.end()) return false;
    unsigned long long any = 0;
    for (const Thread* thread : threads_) {
      require_together(**first, *thread);
      any |= thread->given;
    }
    for (Thread* thread : threads_) {
      thread->received = any;
      thread->status = Status::Ready;
    }
    return true;
  }

  void require_together(const Thread& waiting, const Thread& other) const {
    if (other.status == waiting.status && other.site == waiting.site) return;
    report(waiting,
           fmt::format("waits at a {}, but thread {} {}", waiting.status == Status::AtBarrier ? "barrier" : "shuffle",
                       other.number, other.status == Status::Ended ? "has ended" : "is somewhere else"));
  }

  [[noreturn]] void report(const Thread& thread, std::string_view what) const {
    const StandinIndex& block = kernel_->running->block;
    throw Divergence(
        fmt::format("in block ({}, {}, {}), thread {} {}", block.x, block.y, block.z, thread.number, what));
  }

  std::deque<Thread> pool_;
  std::mt19937_64 random_;
  const StandinKernel* kernel_ = nullptr;
  void** parameters_ = nullptr;
  std::vector<Thread*> threads_;
  Thread* current_ = nullptr;
};

}  // namespace

void run_on_fibres(const StandinKernel& kernel, void** parameters, bool blocks_in_order) {
  Scheduler::instance().run_grid(kernel, parameters, blocks_in_order);
}

}  // namespace kc::standin
