// One GPU: its primary context, its memory pool and its streams.
#pragma once
#include <pthread.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/cuda/nvrtc_library.hpp"
#include "runtime/cuda/stream.hpp"

namespace kc::runtime::cuda {

/// How code is made for a GPU.
struct Target {
  const NvrtcLibrary* nvrtc;
  std::string arch;
  Output output;
};

/// Lives as long as the process, once it is open.
class Context {
 public:
  /// Throws a DeviceError that says why the GPU cannot be used.
  explicit Context(int ordinal);

  /// Makes the context current, and then restores the caller's. Driver calls are made under one of these.
  class Current {
   public:
    explicit Current(const Context& context);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();
  };

  const std::string& name() const { return name_; }
  const std::string& description() const { return description_; }
  const Target& target() const { return target_; }

  /// Null if the GPU has no stream-ordered allocator.
  CUmemoryPool pool() const { return pool_; }

  /// The calling thread's stream, or null if it has launched nothing.
  Stream* find_stream() const { return static_cast<Stream*>(pthread_getspecific(stream_key_)); }

  /// The calling thread's stream: a new one, or one that an ended thread left behind.
  Stream& own_stream();

  std::vector<Stream*> streams();

  /// Gives back all that the context holds. Requires that its streams have finished.
  void close() noexcept;

  /// Whether driver calls may still be made: it is not closed, and this is not a forked child.
  bool is_live() const { return !closed_ && !is_forked(); }

 private:
  int attribute(CUdevice_attribute which) const;
  void create_pool(int ordinal, std::size_t total_bytes);

  CUdevice device_ = 0;
  CUcontext handle_ = nullptr;
  CUmemoryPool pool_ = nullptr;
  std::string name_, description_;
  Target target_;
  std::atomic<bool> closed_{false};

  pthread_key_t stream_key_{};
  std::mutex mutex_;  ///< Guards `streams_`.
  std::deque<Stream> streams_;
};

}  // namespace kc::runtime::cuda
