// One GPU: its primary context, its memory pool and its streams.
#pragma once
#include <pthread.h>
#include <kernelc/device.hpp>
#include <kernelc/errors.hpp>

#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/devices/cuda/nvrtc_library.hpp"
#include "runtime/devices/cuda/stream.hpp"
#include "runtime/devices/cuda/uploader.hpp"
#include "runtime/system/thread_environment.hpp"

namespace kc::runtime::cuda {

/// How code is made for a GPU.
struct CompileTarget {
  const NvrtcLibrary* nvrtc;  ///< Null if the GPU can run only the cubins of modules.
  std::string arch;
  Output output;
};

/// Lives as long as the process.
class Context {
 public:
  /// Only describes the GPU. Throws a DeviceError that says why it cannot be used.
  explicit Context(int ordinal);

  /// Takes the primary context, which costs time and GPU memory. Does nothing if that was done, or after close().
  void open();

  /// Makes the context current, and then restores the caller's. Driver calls are made under one of these.
  class Current : detail::NonCopyable {
   public:
    explicit Current(const Context& context);
    ~Current();

   private:
    const Context* outer_;
    ClassicLocale locale_;  ///< The driver compiles PTX, and formats what kernels print.
  };

  /// For destructors: calls `release` with the context current, if that is still live. An error that is not sticky is
  /// reported only once, and after one that is, nothing runs or needs releasing. So a second try settles it.
  template <class Release>
  void clean_up(const Release& release) const noexcept {
    if (is_live()) try_twice(release);
  }

  /// Sole use of a stream that never holds a user's work.
  struct Aside {
    std::unique_lock<std::mutex> lock;
    CUstream stream;
  };

  Aside aside() { return {std::unique_lock(aside_mutex_), aside_}; }

  Uploader& uploader() { return uploader_; }

  const std::string& name() const { return name_; }
  const std::string& description() const { return description_; }
  const Capabilities& capabilities() const { return capabilities_; }
  const CompileTarget& target() const { return target_; }

  /// Null if the GPU has no stream-ordered allocator.
  CUmemoryPool pool() const { return pool_; }

  /// The calling thread's stream, or null if it has launched nothing.
  Stream* find_stream() const { return static_cast<Stream*>(pthread_getspecific(stream_key_)); }

  /// The calling thread's stream, made if need be.
  Stream& own_stream();

  /// A new stream, or one that was let go.
  Stream& take_stream(std::thread::id owner);

  /// Call it before a kernel that prints is first launched.
  void make_room_for_printing();

  /// Makes each thread's stack, which holds its local arrays, at least so large. The driver reserves one for every
  /// thread that the GPU can hold at once, however small the launch, and never shrinks them by itself. Requires that
  /// the context is current. Throws a DeviceError, with the sizes, if there is no room.
  void reserve_stacks(std::size_t bytes);

  /// Waits for every stream, since frees may be queued there, and gives the stacks, the pinned memory and the pool's
  /// unused memory to the driver.
  void release_memory();

  std::vector<Stream*> streams();

  /// Gives back all that the context holds. Requires that its streams have finished.
  void close() noexcept;

  /// From exit on. A forked child's is never closed, so that using it is an error.
  bool is_closed() const { return closed_ && !is_forked(); }

  /// Whether driver calls may still be made: it is open and was not reset, and this is not a forked child.
  bool is_live() const { return is_open_ && !closed_ && !is_forked() && !was_reset(); }

 private:
  template <class Release>
  void try_twice(const Release& release) const noexcept {
    for (int attempt = 0; attempt < 2; ++attempt) {
      try {
        const Current current(*this);
        return release();
      } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the next call on a broken GPU reports it.
      }
    }
  }

  int attribute(CUdevice_attribute which) const;
  void create_pool();
  bool try_to_reserve_stacks(std::size_t bytes);
  void release_context() noexcept;

  /// Whether the program has called cudaDeviceReset(), which destroys all that we hold in the context.
  bool was_reset() const;

  int ordinal_;
  CUdevice device_ = 0;
  CUcontext handle_ = nullptr;
  unsigned long long id_ = 0;  ///< A context that is made anew keeps its handle, but not this.
  CUmemoryPool pool_ = nullptr;
  std::string name_, description_;
  Capabilities capabilities_;
  CompileTarget target_;
  std::mutex opening_;
  std::atomic<bool> is_open_{false}, closed_{false};

  std::mutex stacks_mutex_;  ///< Guards the two sizes.
  std::size_t original_stack_ = 0, raised_stack_ = 0;

  std::once_flag print_buffer_set_;
  std::mutex aside_mutex_;
  CUstream aside_ = nullptr;
  Uploader uploader_{*this};

  pthread_key_t stream_key_{};
  std::mutex mutex_;  ///< Guards `streams_`.
  std::deque<Stream> streams_;
};

/// At exit, and before the driver shuts itself down, finishes the context's work, brings its arrays to the host for
/// the static destructors that are still to run, and closes it. After the last of those, a fault that was never thrown
/// is printed, and the exit status becomes 1.
void close_at_exit(Context& context);

/// Null unless the queue is a GPU's.
Stream* find_stream(Queue& queue);

/// The stream behind a queue of the context's device, or for null the calling thread's own. The context is live.
Stream& stream_of(Context& context, Queue* queue);

}  // namespace kc::runtime::cuda
