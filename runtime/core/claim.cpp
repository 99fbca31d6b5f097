#include "runtime/core/claim.hpp"

#include <mutex>

namespace kc::runtime {
namespace {

constinit std::mutex mutex;  ///< Guards the list of claims, and `waiting`.
constinit Claim* latest = nullptr;
constinit int waiting = 0;

/// Changes when a claim ends while another waits.
constinit std::atomic<unsigned> releases{0};

}  // namespace

std::span<const std::byte> Claim::bytes_of(const ArrayArgument& array) const {
  if (reach_ == Reach::Views || !array.buffer) return array.host_bytes();
  return {array.buffer->host, array.buffer->size};
}

bool Claim::conflicts_with(const Claim& other) const {
  for (const ArrayArgument& own : arrays_)
    for (const ArrayArgument& theirs : other.arrays_)
      if ((own.use.writes || theirs.use.writes) && overlap(bytes_of(own), other.bytes_of(theirs))) return true;
  return false;
}

bool Claim::must_wait() const {
  for (const Claim* other = earlier_; other; other = other->earlier_)
    if (conflicts_with(*other)) return true;
  return false;
}

Claim::Claim(std::span<const ArrayArgument> arrays, Reach reach) : arrays_(arrays), reach_(reach) {
  std::unique_lock lock(mutex);
  earlier_ = std::exchange(latest, this);
  if (!earlier_) return;
  earlier_->later_ = this;
  for (++waiting; must_wait(); lock.lock()) {
    const unsigned seen = releases;
    lock.unlock();
    releases.wait(seen);
  }
  --waiting;
}

Claim::~Claim() {
  std::unique_lock lock(mutex);
  (later_ ? later_->earlier_ : latest) = earlier_;
  if (earlier_) earlier_->later_ = later_;
  if (waiting == 0) return;
  ++releases;
  lock.unlock();
  releases.notify_all();
}

}  // namespace kc::runtime
