// Arrays to and from NumPy, PyTorch, CuPy and JAX, without a copy. It needs DLPack's header. docs/interop.md.
#pragma once
#include <dlpack/dlpack.h>
#include <kernelc/cuda.hpp>
#include <kernelc/detail/number_type.hpp>

#include <string>

namespace kc {
namespace detail {

template <class T>
constexpr DLDataType dlpack_type_of() {
  constexpr NumberType type = number_type_of<std::remove_const_t<T>>();
  static_assert(alignof(T) <= 8, "DLPack has no type for a long double");
  using enum NumberType::Kind;
  constexpr int bool_code = 6;  // DLPack names it from version 0.8 on.
  const int code = type.kind == Signed     ? kDLInt
                   : type.kind == Unsigned ? kDLUInt
                   : type.kind == Float    ? kDLFloat
                   : type.kind == Brain    ? kDLBfloat
                   : type.kind == Complex  ? kDLComplex
                                           : bool_code;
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

/// What a DLManagedTensor of ours points into.
template <class T, int Rank>
struct Exported {
  Exported(const Array<T, Rank>& source, T* first, DLDevice device) : array(source), shape(source.shape()) {
    static_assert(!std::is_const_v<T>, "a DLManagedTensor cannot say that it is read-only: export a copy()");
    for (int axis = 0; axis < Rank; ++axis) strides[axis] = array.layout().strides[axis];
    tensor = {{first, device, Rank, dlpack_type_of<T>(), shape.data(), strides.data(), 0}, this, release};
    if (is_on_host()) share_with_host(*array.layout().handle.storage(), true);
  }

  static void release(DLManagedTensor* tensor) {
    const std::unique_ptr<Exported> self(static_cast<Exported*>(tensor->manager_ctx));
    if (self->is_on_host()) share_with_host(*self->array.layout().handle.storage(), false);
  }

  bool is_on_host() const { return tensor.dl_tensor.device.device_type == kDLCPU && !array.empty(); }

  Array<T, Rank> array;
  Shape<Rank> shape, strides{};
  DLManagedTensor tensor{};
};

template <class T, int Rank>
Array<T, Rank> import_tensor(DLManagedTensor* managed, const Stream* stream) {
  if (!managed) throw Error("from_dlpack: the tensor is null");
  const DLTensor& tensor = managed->dl_tensor;
  const std::string given = dlpack_type_name(tensor.dtype), wanted = dlpack_type_name(dlpack_type_of<T>());
  if (given != wanted) throw Error("from_dlpack: the tensor holds " + given + ", not " + wanted);
  if (tensor.ndim != Rank && (tensor.ndim != 0 || Rank != 1))
    throw ShapeError("from_dlpack: the tensor has rank " + std::to_string(tensor.ndim) + ", not " +
                     std::to_string(Rank));

  const auto [kind, ordinal] = tensor.device;
  const bool is_on_gpu = kind == kDLCUDA || kind == kDLCUDAManaged;
  if (is_on_gpu && (!stream || dlpack_device_of(*stream).device_id != ordinal))
    throw DeviceError("from_dlpack: the tensor is on cuda:" + std::to_string(ordinal) + ", so pass a Stream of that");
  if (!is_on_gpu && kind != kDLCPU && kind != kDLCUDAHost)
    throw DeviceError("from_dlpack: DLPack's device type " + std::to_string(kind) + " is neither the host nor CUDA");

  Shape<Rank> shape{1};
  for (int axis = 0; axis < tensor.ndim; ++axis) shape[axis] = tensor.shape[axis];
  Shape<Rank> strides = row_major_strides<Rank>(shape);
  for (int axis = 0; tensor.strides && axis < tensor.ndim; ++axis) strides[axis] = tensor.strides[axis];
  const void* first = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  const auto release = [](void* owner) {
    if (auto* last = static_cast<DLManagedTensor*>(owner); last->deleter) last->deleter(last);
  };
  const Foreign elements{first, shape.data(), strides.data(), Rank, sizeof(T), alignof(T), release, managed};
  const Handle handle = is_on_gpu ? borrow_on_gpu(elements, *stream) : borrow_strided(elements);
  return array_on<T, Rank>(handle, shape.data(), strides.data());
}

}  // namespace detail

/// An array on a tensor in host memory, as wrap() gives. It takes the tensor over, and calls its deleter when the last
/// handle is gone. If it throws, the tensor is still the caller's. Rank 0 counts as one element.
template <class T, int Rank = 1>
KC_HOST_ONLY Array<T, Rank> from_dlpack(DLManagedTensor* tensor) {
  return detail::import_tensor<T, Rank>(tensor, nullptr);
}

/// The same, also for a tensor on the stream's GPU, as wrap_cuda() gives. Pass cuda_stream(stream) to the producer.
template <class T, int Rank = 1>
KC_HOST_ONLY Array<T, Rank> from_dlpack(DLManagedTensor* tensor, const Stream& stream) {
  return detail::import_tensor<T, Rank>(tensor, &stream);
}

/// A tensor on the array's host memory, which until the deleter is called stays alive, and is current whenever a
/// launch starts or returns.
template <class T, int Rank>
KC_HOST_ONLY DLManagedTensor* to_dlpack(const Array<T, Rank>& array) {
  T* first = array.empty() ? nullptr : &array.layout().template element<T>(0, 0);
  return &(new detail::Exported<T, Rank>(array, first, {kDLCPU, 0}))->tensor;
}

/// A tensor on the stream's GPU, for work on that stream, as device_pointer() gives.
template <class T, int Rank>
KC_HOST_ONLY DLManagedTensor* to_dlpack(const Array<T, Rank>& array, const Stream& stream) {
  return &(new detail::Exported<T, Rank>(array, device_pointer(array, stream), detail::dlpack_device_of(stream)))
              ->tensor;
}

}  // namespace kc
