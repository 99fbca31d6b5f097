// Copies to a GPU, through pinned memory and on a stream of their own, so that they overlap the kernels before them.
#pragma once
#include <deque>
#include <mutex>

#include "runtime/devices/cuda/timeline.hpp"

namespace kc::runtime::cuda {

/// Any thread may use it. Each function requires that the context is current.
class Uploader {
 public:
  explicit Uploader(const Context& context) : context_(context) {}

  void open();
  void close() noexcept;

  /// Waits for the copies, and gives the pinned memory back.
  void release_memory();

  /// It never waits for a kernel. Memory that is to be uploaded to is allocated on it.
  CUstream stream() const { return stream_; }

  /// Queues the copy, and is done with the host's bytes when it returns. No queued work may use the GPU's bytes.
  void upload(CUdeviceptr to, const std::byte* from, std::size_t size);

  /// Holds the later work of `follower` back until all that is queued here has run.
  void lead(CUstream follower) const;

 private:
  /// The pinned memory is a ring. A long copy goes in pieces, so that the host fills one while the GPU reads another.
  static constexpr std::size_t ring_bytes = std::size_t{32} << 20, largest_piece = ring_bytes / 8, most_pieces = 1024;

  struct Piece {
    Piece(std::size_t first, const Context& context, CUstream stream)
        : begin(first), copied(context, stream, CU_EVENT_DISABLE_TIMING) {}
    std::size_t begin;  ///< Like `end_`, it does not wrap.
    DriverEvent copied;
  };

  void upload_piece(CUdeviceptr to, const std::byte* from, std::size_t size);

  const Context& context_;
  CUstream stream_ = nullptr;
  std::mutex mutex_;  ///< Guards what follows.
  void* ring_ = nullptr;
  std::size_t end_ = 0;
  std::deque<Piece> pieces_;
};

}  // namespace kc::runtime::cuda
