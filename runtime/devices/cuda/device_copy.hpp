// A buffer's copy on a GPU, and which of the two is stale.
#pragma once
#include <kernelc/stream.hpp>

#include "runtime/devices/cuda/byte_set.hpp"
#include "runtime/devices/cuda/context.hpp"

namespace kc::runtime::cuda {

/// Memory on a GPU, allocated and freed in the order of a stream.
class DeviceMemory : detail::NonCopyable {
 public:
  static constexpr std::size_t alignment = 256;

  enum class Purpose : std::uint8_t { Kernels, Upload };

  /// Good for what is queued on `stream` from now on, and for uploads if that is its purpose. Throws a DeviceError,
  /// with the sizes, if there is no room.
  DeviceMemory(Stream& stream, std::size_t size, Purpose purpose);

  /// Frees the memory after the work that is queued on its stream. No other stream may still be using it.
  ~DeviceMemory();

  CUdeviceptr address() const { return address_; }
  Stream& stream() const { return *stream_; }
  void move_to(Stream& stream) { stream_ = &stream; }

 private:
  CUresult allocate(std::size_t size, CUstream stream);

  Stream* stream_;
  CUdeviceptr address_ = 0;
};

/// It has room for the whole buffer, but only the bytes that are used move. A buffer is on one GPU at a time.
/// All but the destructor need the buffer's mutex held.
class DeviceCopy final : public Mirror {
 public:
  /// The buffer's copy on the stream's GPU, made if need be.
  static DeviceCopy& of(Buffer& buffer, Stream& stream);

  /// Brings the host's bytes of every buffer up to date. Takes each mutex itself, and passes over those in use.
  static void bring_all_home(const Context& context);

  /// The buffer whose copy holds those bytes, with their offset, or no buffer. Throws a DeviceError if a copy holds
  /// only some, or if they must be `kept_alive` and the buffer cannot do that. Needs no mutex.
  static detail::Handle find(const Context& context, CUdeviceptr address, std::size_t size, bool kept_alive);

  DeviceCopy(Buffer& buffer, Stream& stream);

  /// The program's own memory serves as the copy, and holds the buffer's values. It is current again at the end, for
  /// what `lender` runs next.
  DeviceCopy(Buffer& buffer, CUdeviceptr address, const kc::Stream& lender);

  ~DeviceCopy() override;

  /// Makes the `used` bytes current for what `stream` runs next, behind all conflicting work on other streams. `user`
  /// and `writer` name the array and the launch, for the log.
  CUdeviceptr prepare(Stream& stream, const ByteSet& used, bool writes, std::string_view user, std::string writer);

  /// Notes a launch that was prepared for and is queued before `mark`.
  void record(Mark mark, const ByteSet& written);

  /// Like prepare(), for the program's own work on that stream, up to the first use elsewhere that conflicts with it.
  CUdeviceptr lend(Stream& stream, bool writes);

  void release_to_host(detail::Access access) override;
  bool release_part_to_host(detail::Access access, Bytes part) override;
  std::string_view current_device() const override;

  /// Makes the host's bytes current and the copy stale. A fault is left for the next wait.
  void hand_to_host();

 private:
  struct Loan {
    Stream* stream;
    bool writes;
  };

  Context& context() const { return change_.stream->context(); }
  void enrol();
  ByteSet all_if(bool holds) const;
  void download(Bytes part);
  void release(detail::Access access, Bytes part);

  /// Records the work that the loans on streams other than `user`, which is null for the host, have queued by now.
  void end_loans(const Stream* user, bool writes);
  void return_to_lender();

  Buffer& buffer_;
  std::optional<DeviceMemory> memory_;  ///< Either this or `lender_`.
  std::optional<kc::Stream> lender_;
  CUdeviceptr address_;
  std::vector<Loan> loans_;
  ByteSet stale_on_device_, stale_on_host_;
  int parts_released_ = 0;  ///< Since the last launch.
  Mark transfer_;           ///< The last copy to the host's bytes.
  Mark change_;             ///< The last that made or changed the copy.
  std::vector<Mark> uses_;  ///< On each stream, the last use that no later write has followed.
  std::string writer_;
};

}  // namespace kc::runtime::cuda
