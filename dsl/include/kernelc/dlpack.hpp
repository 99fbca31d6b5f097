// Arrays to and from NumPy, PyTorch, CuPy and JAX, without a copy. It needs DLPack's header. docs/interop.md.
#pragma once
#include <dlpack/dlpack.h>
#include <kernelc/cuda.hpp>
#include <kernelc/detail/number_type.hpp>
#include <kernelc/module.hpp>

#include <string>

namespace kc {

#ifdef DLPACK_MAJOR_VERSION
using ::DLManagedTensorVersioned;
#else
/// DLPack 1.x's tensor, which this older dlpack.h lacks.
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace detail {

inline constexpr int dlpack_bool = 6;  ///< DLPack names it from version 0.8 on.

template <class T>
constexpr DLDataType dlpack_type_of() {
  constexpr NumberType type = number_type_of<std::remove_const_t<T>>();
  static_assert(alignof(T) <= 8, "DLPack has no type for a long double");
  using enum NumberType::Kind;
  const int code = type.kind == Signed     ? kDLInt
                   : type.kind == Unsigned ? kDLUInt
                   : type.kind == Float    ? kDLFloat
                   : type.kind == Brain    ? kDLBfloat
                   : type.kind == Complex  ? kDLComplex
                                           : dlpack_bool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * type.bytes), 1};
}

inline std::string dlpack_type_name(DLDataType type) {
  constexpr std::array names{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string kind = type.code < names.size() ? names[type.code] : "type" + std::to_string(type.code) + "_";
  return kind + std::to_string(type.bits) + (type.lanes == 1 ? "" : "x" + std::to_string(type.lanes));
}

inline DLDevice dlpack_device_of(const Stream& stream) {
  cuda_stream(stream);  // Throws unless it is a GPU's, whose name is then cuda:N.
  return {kDLCUDA, std::stoi(stream.device().name().substr(5))};
}

template <class Managed>
concept ManagedTensor = std::is_same_v<Managed, DLManagedTensor> || std::is_same_v<Managed, DLManagedTensorVersioned>;

inline constexpr std::uint64_t dlpack_read_only = 1, dlpack_is_copied = 2;

/// Throws if the tensor is null, or of a version whose other fields may lie elsewhere.
template <ManagedTensor Managed>
std::uint64_t flags_of(const Managed* tensor) {
  if (!tensor) throw Error("from_dlpack: the tensor is null");
  if constexpr (std::is_same_v<Managed, DLManagedTensor>) {
    return 0;
  } else {
    if (tensor->version.major != 1)
      throw Error("from_dlpack: the tensor is of DLPack " + std::to_string(tensor->version.major) + ", not 1");
    return tensor->flags;
  }
}

template <ManagedTensor Managed>
void delete_tensor(void* tensor) {
  if (auto* managed = static_cast<Managed*>(tensor); managed->deleter) managed->deleter(managed);
}

/// The GPU that holds a tensor, or -1 for the host.
inline int gpu_of(DLDevice device) {
  const auto [kind, ordinal] = device;
  if (kind == kDLCUDA || kind == kDLCUDAManaged) return ordinal;
  if (kind == kDLCPU || kind == kDLCUDAHost) return -1;
  throw DeviceError("from_dlpack: DLPack's device type " + std::to_string(kind) + " is neither the host nor CUDA");
}

/// Keeps an array's memory current on the host, as wrapped memory is, for as long as it lives.
class HostShare : NonCopyable {
 public:
  explicit HostShare(const Handle& handle) : handle_(handle) {
    if (handle_.storage()) share_with_host(*handle_.storage(), true);
  }
  ~HostShare() {
    if (handle_.storage()) share_with_host(*handle_.storage(), false);
  }

 private:
  Handle handle_;
};

/// A tensor on `array`, whose first element is at `first` on `device`. Its deleter lets go of `hold` too.
template <ManagedTensor Managed>
Managed* export_tensor(const Module::Value& array, const void* first, DLDevice device, DLDataType type,
                       std::shared_ptr<void> hold = nullptr) {
  struct Exported {
    Module::Value array;
    std::shared_ptr<void> hold;
    Managed tensor{};
  };
  if (device.device_type == kDLCPU) hold = std::make_shared<HostShare>(array.handle());
  auto* exported = new Exported{array, std::move(hold)};
  Managed& tensor = exported->tensor;
  const auto numbers = [](std::span<const Index> own) { return const_cast<Index*>(own.data()); };
  tensor.dl_tensor = {
      const_cast<void*>(first),           device, array.type().rank, type, numbers(exported->array.shape()),
      numbers(exported->array.strides()), 0};
  tensor.manager_ctx = exported;
  tensor.deleter = [](Managed* self) { delete static_cast<Exported*>(self->manager_ctx); };
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    tensor.version = {1, 0};
    tensor.flags = array.type().is_const ? dlpack_read_only : 0;
  }
  return &tensor;
}

template <ManagedTensor Managed, class T, int Rank>
Managed* export_array(const Array<T, Rank>& array, const Stream* stream) {
  static_assert(!std::is_const_v<T> || !std::is_same_v<Managed, DLManagedTensor>,
                "a DLManagedTensor cannot say that it is read-only: use to_dlpack_versioned, or export a copy()");
  if (stream)
    return export_tensor<Managed>(array, device_pointer(array, *stream), dlpack_device_of(*stream),
                                  dlpack_type_of<T>());
  const T* first = array.empty() ? nullptr : &array.layout().template element<T>(0, 0);
  return export_tensor<Managed>(array, first, {kDLCPU, 0}, dlpack_type_of<T>());
}

template <class T, int Rank, ManagedTensor Managed>
Array<T, Rank> import_tensor(Managed* managed, const Stream* stream) {
  if ((flags_of(managed) & dlpack_read_only) && !std::is_const_v<T>)
    throw Error("from_dlpack: the tensor is read-only, so ask for const elements");
  const DLTensor& tensor = managed->dl_tensor;
  const std::string given = dlpack_type_name(tensor.dtype), wanted = dlpack_type_name(dlpack_type_of<T>());
  if (given != wanted) throw Error("from_dlpack: the tensor holds " + given + ", not " + wanted);
  if (tensor.ndim != Rank && (tensor.ndim != 0 || Rank != 1))
    throw ShapeError("from_dlpack: the tensor has rank " + std::to_string(tensor.ndim) + ", not " +
                     std::to_string(Rank));
  const int gpu = gpu_of(tensor.device);
  if (gpu >= 0 && (!stream || dlpack_device_of(*stream).device_id != gpu))
    throw DeviceError("from_dlpack: the tensor is on cuda:" + std::to_string(gpu) + ", so pass a Stream of that");

  Shape<Rank> shape{1};
  for (int axis = 0; axis < tensor.ndim; ++axis) shape[axis] = tensor.shape[axis];
  Shape<Rank> strides = row_major_strides<Rank>(shape);
  for (int axis = 0; tensor.strides && axis < tensor.ndim; ++axis) strides[axis] = tensor.strides[axis];
  const void* first = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  const Foreign elements{first,     shape.data(), strides.data(),         Rank,
                         sizeof(T), alignof(T),   delete_tensor<Managed>, managed};
  const Handle handle = gpu >= 0 ? borrow_on_gpu(elements, *stream) : borrow_strided(elements);
  return array_on<T, Rank>(handle, shape.data(), strides.data());
}

}  // namespace detail

/// What to pass as `stream` to a producer's `__dlpack__`, so that its work comes before the stream's later launches.
inline std::intptr_t dlpack_stream(const Stream& stream) {
  const auto handle = reinterpret_cast<std::intptr_t>(cuda_stream(stream));
  return handle == 0 ? 1 : handle;  // DLPack has no 0, and 1 is the legacy default stream.
}

/// An array on a tensor in host memory, as wrap() gives. It takes the tensor over, and calls its deleter when the last
/// handle is gone. If it throws, the tensor is still the caller's. Rank 0 counts as one element.
template <class T, int Rank = 1>
KC_HOST_ONLY Array<T, Rank> from_dlpack(DLManagedTensor* tensor) {
  return detail::import_tensor<T, Rank>(tensor, nullptr);
}

/// The same, also for a tensor on the stream's GPU, as wrap_cuda() gives. Pass dlpack_stream(stream) to the producer.
template <class T, int Rank = 1>
KC_HOST_ONLY Array<T, Rank> from_dlpack(DLManagedTensor* tensor, const Stream& stream) {
  return detail::import_tensor<T, Rank>(tensor, &stream);
}

// The same two for DLPack 1.x. A read-only tensor needs a const `T`.

template <class T, int Rank = 1, std::same_as<DLManagedTensorVersioned> Managed>
KC_HOST_ONLY Array<T, Rank> from_dlpack(Managed* tensor) {
  return detail::import_tensor<T, Rank>(tensor, nullptr);
}

template <class T, int Rank = 1, std::same_as<DLManagedTensorVersioned> Managed>
KC_HOST_ONLY Array<T, Rank> from_dlpack(Managed* tensor, const Stream& stream) {
  return detail::import_tensor<T, Rank>(tensor, &stream);
}

/// A tensor on the array's host memory, which until the deleter is called stays alive, and is current whenever a
/// launch starts or returns.
template <class T, int Rank>
KC_HOST_ONLY DLManagedTensor* to_dlpack(const Array<T, Rank>& array) {
  return detail::export_array<DLManagedTensor>(array, nullptr);
}

/// A tensor on the stream's GPU, for work on that stream, as device_pointer() gives.
template <class T, int Rank>
KC_HOST_ONLY DLManagedTensor* to_dlpack(const Array<T, Rank>& array, const Stream& stream) {
  return detail::export_array<DLManagedTensor>(array, &stream);
}

// The same two for DLPack 1.x. An Array<const T> gives a read-only tensor.

template <class T, int Rank>
KC_HOST_ONLY DLManagedTensorVersioned* to_dlpack_versioned(const Array<T, Rank>& array) {
  return detail::export_array<DLManagedTensorVersioned>(array, nullptr);
}

template <class T, int Rank>
KC_HOST_ONLY DLManagedTensorVersioned* to_dlpack_versioned(const Array<T, Rank>& array, const Stream& stream) {
  return detail::export_array<DLManagedTensorVersioned>(array, &stream);
}

}  // namespace kc
