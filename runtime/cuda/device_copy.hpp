// A buffer's copy on a GPU, and which of the two is stale.
#pragma once
#include "runtime/buffer.hpp"
#include "runtime/cuda/device_memory.hpp"

namespace kc::runtime::cuda {

/// The buffer is copied whole, and is on one GPU at a time. All but the destructor need the buffer's mutex held.
class DeviceCopy final : public Mirror {
 public:
  /// The buffer's copy on the stream's GPU, made if need be.
  static DeviceCopy& of(Buffer& buffer, Stream& stream);

  /// Brings the host's bytes of every buffer up to date. Takes each mutex itself, and passes over those in use.
  static void bring_all_home(const Context& context);

  DeviceCopy(Buffer& buffer, Stream& stream);
  DeviceCopy(const DeviceCopy&) = delete;
  DeviceCopy& operator=(const DeviceCopy&) = delete;
  ~DeviceCopy() override;

  /// Makes the copy current for what `stream` runs next, after all conflicting work on other streams.
  CUdeviceptr prepare(Stream& stream, bool writes);

  /// Notes a launch that was prepared for and is queued before `mark`.
  void record(Mark mark, bool writes);

  void release_to_host(Buffer& buffer, detail::Access access) override;

 private:
  void wait_for_uses(const Stream* except) const;
  void download();

  Buffer& buffer_;
  DeviceMemory memory_;
  bool device_is_stale_ = true, host_is_stale_ = false;
  Mark transfer_;           ///< The last copy from or to the host's bytes.
  Mark change_;             ///< The last that made or changed the copy.
  std::vector<Mark> uses_;  ///< The last use, of any kind, on each stream.
};

}  // namespace kc::runtime::cuda
