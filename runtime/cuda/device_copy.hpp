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

  /// Makes the copy current for what `stream` runs next, behind all conflicting work on other streams. `user` and
  /// `writer` name the array and the launch, for the log.
  CUdeviceptr prepare(Stream& stream, bool writes, std::string_view user, std::string writer);

  /// Notes a launch that was prepared for and is queued before `mark`.
  void record(Mark mark, bool writes);

  void release_to_host(Buffer& buffer, detail::Access access) override;

 private:
  void download();

  Buffer& buffer_;
  DeviceMemory memory_;
  bool device_is_stale_ = true, host_is_stale_ = false;
  Mark transfer_;           ///< The last copy from or to the host's bytes.
  Mark change_;             ///< The last that made or changed the copy.
  std::vector<Mark> uses_;  ///< On each stream, the last use that no later write has followed.
  std::string writer_;
};

}  // namespace kc::runtime::cuda
