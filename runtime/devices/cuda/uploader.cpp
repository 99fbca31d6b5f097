#include "runtime/devices/cuda/uploader.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace kc::runtime::cuda {

void Uploader::open() { check(driver().cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "make a stream"); }

void Uploader::close() noexcept {
  if (!stream_) return;
  driver().cuStreamSynchronize(stream_);
  pieces_.clear();
  if (ring_) driver().cuMemFreeHost(std::exchange(ring_, nullptr));
  driver().cuStreamDestroy_v2(std::exchange(stream_, nullptr));
}

void Uploader::release_memory() {
  const std::lock_guard lock(mutex_);
  if (!ring_) return;
  check(driver().cuStreamSynchronize(stream_), "copy an array to the GPU");
  pieces_.clear();
  check(driver().cuMemFreeHost(std::exchange(ring_, nullptr)), "give back unused memory");
}

void Uploader::upload(CUdeviceptr to, const std::byte* from, std::size_t size) {
  for (std::size_t done = 0; done < size; done += largest_piece)
    upload_piece(to + done, from + done, std::min(largest_piece, size - done));
}

void Uploader::upload_piece(CUdeviceptr to, const std::byte* from, std::size_t size) {
  const std::lock_guard lock(mutex_);
  if (!ring_) {
    void* pinned = nullptr;
    check(driver().cuMemHostAlloc(&pinned, ring_bytes, 0), "pin memory for copies");
    ring_ = pinned;
  }
  const std::size_t room = ring_bytes - end_ % ring_bytes, begin = size <= room ? end_ : end_ + room;
  while (!pieces_.empty() && (pieces_.size() == most_pieces || begin + size - pieces_.front().begin > ring_bytes)) {
    check(driver().cuEventSynchronize(pieces_.front().copied.handle()), "copy an array to the GPU");
    pieces_.pop_front();
  }
  const void* staged = std::memcpy(static_cast<std::byte*>(ring_) + begin % ring_bytes, from, size);
  check(driver().cuMemcpyHtoDAsync_v2(to, staged, size, stream_), "copy an array to the GPU");
  end_ = (begin + size + 255) / 256 * 256;
  pieces_.emplace_back(begin, context_, stream_);
}

void Uploader::lead(CUstream follower) const {
  const DriverEvent event(context_, stream_, CU_EVENT_DISABLE_TIMING);
  check(driver().cuStreamWaitEvent(follower, event.handle(), 0), "order two streams");
}

}  // namespace kc::runtime::cuda
