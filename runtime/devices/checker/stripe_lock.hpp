#pragma once
#include <atomic>
#include <thread>

#include "runtime/devices/checker/sparse_table.hpp"

namespace kc::runtime::checker {

/// One thread's turn at tables that have a lock for each stripe of entries. It keeps the last lock that it took, which
/// the next entry mostly needs too. A thread may have one turn at a time.
///
/// A scattered access takes a lock for each element, so they spin: a std::mutex would be half of the checker's time.
class StripeLock {
 public:
  static constexpr std::size_t stripe = 1024;
  using Locks = SparseTable<std::atomic<std::uint32_t>>;

  static Locks locks_for(std::size_t entries) { return Locks(entries / stripe + 1); }

  explicit StripeLock(Locks& locks) : locks_(&locks[0]) {}
  StripeLock(const StripeLock&) = delete;
  StripeLock& operator=(const StripeLock&) = delete;
  ~StripeLock() { release(); }

  void move_to(std::size_t entry) {
    std::atomic<std::uint32_t>* wanted = locks_ + entry / stripe;
    if (wanted == held_) return;
    release();
    held_ = wanted;
    while (wanted->exchange(1, std::memory_order_acquire)) [[unlikely]]
      while (wanted->load(std::memory_order_relaxed)) std::this_thread::yield();
  }

 private:
  void release() {
    if (held_) held_->store(0, std::memory_order_release);
  }

  std::atomic<std::uint32_t>*locks_, *held_ = nullptr;
};

}  // namespace kc::runtime::checker
