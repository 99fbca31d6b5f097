// Sharing GPU memory and streams with other CUDA code. It needs no CUDA header. docs/interop.md.
#pragma once
#include <kernelc/stream.hpp>
#include <kernelc/wrap.hpp>

/// What both cudaStream_t and CUstream point to.
struct CUstream_st;

namespace kc {
namespace detail {

KC_API Handle borrow_on_gpu(const Foreign& elements, const Stream& stream);
KC_API void* lend_to_gpu(const Handle& handle, Access access, const Stream& stream);

}  // namespace detail

/// A Stream whose launches take their place in the order of `stream`, which is of that GPU's primary context. It must
/// outlive the result, and the arrays that are wrapped with it. Null is CUDA's default stream.
KC_API Stream wrap_cuda_stream(CUstream_st* stream, const Device& device = "cuda");

/// For cublasSetStream and the like. It is good while `stream` lives. Throws DeviceError if that is not a GPU's.
KC_API CUstream_st* cuda_stream(const Stream& stream);

/// Makes the array current on the stream's GPU, and gives the address there of its first element, or null if it is
/// empty. Work queued on that stream may use the address until the host or another stream next uses the array, or for
/// an Array<const T> writes it. The host does not wait.
template <class T, int Rank>
KC_HOST_ONLY T* device_pointer(const Array<T, Rank>& array, const Stream& stream) {
  const auto access = std::is_const_v<T> ? detail::Access::Read : detail::Access::Write;
  return static_cast<T*>(detail::lend_to_gpu(array.empty() ? detail::Handle() : array.layout().handle, access, stream));
}

/// Borrows memory of the stream's GPU, as the work queued on that stream leaves it. `first` may be used further as if
/// device_pointer() had given it, and once the last handle is gone, the memory holds all that was written.
template <class T, std::size_t Rank>
KC_HOST_ONLY Array<T, Rank> wrap_cuda(T* first, const std::array<Index, Rank>& shape,
                                      const std::array<Index, Rank>& strides, const Stream& stream) {
  const detail::Handle handle = detail::borrow_on_gpu(detail::foreign<T, Rank>(first, shape, strides), stream);
  return detail::array_on<T, Rank>(handle, shape.data(), strides.data());
}

template <class T, std::size_t Rank>
KC_HOST_ONLY Array<T, Rank> wrap_cuda(T* first, const detail::Extents<Rank>& shape,
                                      const detail::Extents<Rank>& strides, const Stream& stream) {
  return wrap_cuda(first, detail::as_shape(shape), detail::as_shape(strides), stream);
}

/// The same, for row-major memory.
template <class T, detail::PlainShape S>
KC_HOST_ONLY auto wrap_cuda(T* first, const S& shape, const Stream& stream) {
  const auto extents = detail::as_shape(shape);
  return wrap_cuda(first, extents, detail::row_major_strides<detail::rank_of<S>>(extents), stream);
}

template <class T, std::size_t Rank>
KC_HOST_ONLY Array<T, Rank> wrap_cuda(T* first, const detail::Extents<Rank>& shape, const Stream& stream) {
  return wrap_cuda(first, detail::as_shape(shape), stream);
}

}  // namespace kc
