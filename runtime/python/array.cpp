// kernelc.Array, which lends an array's memory to other libraries by the buffer protocol and by DLPack.
#include <fmt/format.h>
#include <pybind11/complex.h>
#include <pybind11/stl.h>

#include "runtime/python/bindings.hpp"

namespace kc::python {
namespace {

using Kind = Element::Kind;
using NumberPair = std::optional<std::pair<int, int>>;

bool is_empty(const Value& array) { return std::ranges::count(array.shape(), 0) > 0; }

/// The GPU on which another library should take the array, or -1.
int gpu_of(const Value& array) {
  if (const int gpu = GpuLoan::gpu_of(array); gpu >= 0 || !array.handle().storage()) return gpu;
  const std::string_view name = detail::holding_gpu(*array.handle().storage());
  return name.empty() ? -1 : std::stoi(std::string(name.substr(name.find(':') + 1)));
}

std::pair<int, int> dlpack_device(const Value& array) {
  const int gpu = gpu_of(array);
  return gpu < 0 ? std::pair<int, int>(kDLCPU, 0) : std::pair<int, int>(kDLCUDA, gpu);
}

/// Waits until the host's memory holds the array, and gives the address of its first element.
std::byte* bring_to_host(const Value& array) {
  static std::max_align_t nowhere;  // Consumers want an address even for no elements.
  if (is_empty(array)) return reinterpret_cast<std::byte*>(&nowhere);
  if (GpuLoan::gpu_of(array) >= 0)
    throw py::buffer_error(
        "another library holds this array on a GPU, so the host cannot share it: copy it with kernelc.array()");
  detail::Storage& storage = *array.handle().storage();
  without_gil(
      [&] { detail::acquire_on_host(storage, array.type().is_const ? detail::Access::Read : detail::Access::Write); });
  return storage.host + array.handle().offset();
}

std::string format_of(Element element) {
  const int width = std::countr_zero(element.size);
  switch (element.kind) {
    case Kind::Bool: return "?";
    case Kind::Signed: return {"bhil"[width]};
    case Kind::Unsigned: return {"BHIL"[width]};
    case Kind::Float: return {"efd"[width - 1]};
    case Kind::Complex: return element.size == 8 ? "Zf" : "Zd";
    case Kind::BFloat: throw py::buffer_error("NumPy and the buffer protocol have no bfloat16: use DLPack");
    default: return fmt::format("T{{({})B:bytes:}}", element.size);
  }
}

/// What a Py_buffer of ours points into.
struct BufferExport {
  explicit BufferExport(const Value& array)
      : format(format_of(array.type().element)),
        shape(array.shape().begin(), array.shape().end()),
        share(array.handle()) {
    for (const Index stride : array.strides())
      strides.push_back(stride * static_cast<Index>(array.type().element.size));
  }

  std::string format;
  std::vector<Py_ssize_t> shape, strides;
  detail::HostShare share;
};

void fill_buffer(const Value& array, Py_buffer& view, int flags) {
  const auto asks = [&](int flag) { return (flags & flag) == flag; };
  if (asks(PyBUF_WRITABLE) && array.type().is_const) throw py::buffer_error("the array is read-only");
  auto parts = std::make_unique<BufferExport>(array);
  view.buf = bring_to_host(array);
  view.len = view.itemsize = static_cast<Py_ssize_t>(array.type().element.size);
  for (const Index extent : array.shape()) view.len *= extent;
  view.readonly = array.type().is_const;
  view.ndim = array.type().rank;
  view.format = asks(PyBUF_FORMAT) ? parts->format.data() : nullptr;
  view.shape = parts->shape.data();
  view.strides = parts->strides.data();
  const char order = asks(PyBUF_F_CONTIGUOUS) ? 'F' : asks(PyBUF_ANY_CONTIGUOUS) ? 'A' : 'C';
  const bool takes_any = asks(PyBUF_STRIDES) && order == 'C' && !asks(PyBUF_C_CONTIGUOUS);
  if (!takes_any && !PyBuffer_IsContiguous(&view, order)) throw py::buffer_error("the array is not contiguous");
  if (!asks(PyBUF_STRIDES)) view.strides = nullptr;
  if (!asks(PyBUF_ND)) {
    view.shape = nullptr;
    view.ndim = 1;
  }
  view.internal = parts.release();
}

/// pybind11's own has no call at the release, and lets exceptions escape into the interpreter.
void support_buffers(PyHeapTypeObject* type) {
  type->ht_type.tp_as_buffer = &type->as_buffer;
  type->ht_type.tp_flags |= Py_TPFLAGS_DISALLOW_INSTANTIATION;
  type->as_buffer.bf_releasebuffer = [](PyObject* /*self*/, Py_buffer* view) {
    delete static_cast<BufferExport*>(view->internal);
  };
  type->as_buffer.bf_getbuffer = [](PyObject* self, Py_buffer* view, int flags) {
    *view = {};
    try {
      fill_buffer(py::handle(self).cast<const Value&>(), *view, flags);
      view->obj = Py_NewRef(self);
      return 0;
    } catch (const Error&) {
      translate(std::current_exception());
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_BufferError, error.what());
    }
    return -1;
  };
}

Value copy_of(const Value& array) {
  Value copy;
  without_gil([&] { copy = Value::array(array.type().element, array.shape(), array.bytes().data()); });
  GpuLoan::renew(array);
  return copy;
}

template <class Managed>
py::object make_capsule(const Value& array, int gpu, std::optional<std::intptr_t> stream, bool is_copy) {
  const Element element = array.type().element;
  const auto* known = std::ranges::find(number_kinds, element.kind, &NumberKind::kind);
  if (known == number_kinds.end()) throw py::buffer_error("DLPack has no type for records: use the buffer protocol");
  const DLDataType type{static_cast<std::uint8_t>(known->dlpack_code), static_cast<std::uint8_t>(8 * element.size), 1};
  Managed* tensor = nullptr;
  if (gpu < 0) {
    tensor = detail::export_tensor<Managed>(array, bring_to_host(array), {kDLCPU, 0}, type);
  } else {
    const auto loan = std::make_shared<GpuLoan>(array, gpu);
    if (stream > 1) {  // With -1, the consumer asks for no ordering.
      const Stream& consumer = wrapped_stream(gpu, *stream);
      consumer.wait(Event(wrapped_stream(gpu)));
    }
    tensor = detail::export_tensor<Managed>(array, loan->first(), {kDLCUDA, gpu}, type, loan);
  }
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    if (is_copy) tensor->flags |= detail::dlpack_is_copied;
  }
  const auto delete_if_unused = [](PyObject* capsule) {
    if (!PyCapsule_IsValid(capsule, fresh_capsule<Managed>)) return;
    const py::error_scope pending;
    detail::delete_tensor<Managed>(PyCapsule_GetPointer(capsule, fresh_capsule<Managed>));
  };
  return py::capsule(tensor, fresh_capsule<Managed>, +delete_if_unused);
}

py::object to_dlpack(const Value& self, std::optional<std::intptr_t> stream, NumberPair max_version, NumberPair device,
                     std::optional<bool> copy) {
  const auto [kind, ordinal] = device.value_or(dlpack_device(self));
  if (kind != kDLCPU && std::pair(kind, ordinal) != dlpack_device(self))
    throw py::buffer_error("the array can be exported only on the host and on its own device");
  const int gpu = kind == kDLCPU ? -1 : ordinal;
  if (gpu >= 0 && (stream == 0 || stream.value_or(1) < -1))
    throw py::value_error("DLPack's stream is None, -1, 1, 2 or a CUDA stream's handle");
  const bool is_copy = copy.value_or(false);
  const Value array = is_copy ? copy_of(self) : self;
  if (max_version && max_version->first >= 1)
    return make_capsule<DLManagedTensorVersioned>(array, gpu, stream, is_copy);
  if (array.type().is_const)
    throw py::buffer_error("the array is read-only, which DLPack cannot say before version 1.0");
  return make_capsule<DLManagedTensor>(array, gpu, stream, is_copy);
}

py::tuple shape_of(const Value& array) { return py::cast(std::vector(array.shape().begin(), array.shape().end())); }

std::string device_of(const Value& array) {
  const int gpu = gpu_of(array);
  return gpu < 0 ? "cpu" : fmt::format("cuda:{}", gpu);
}

}  // namespace

py::object to_python(const Value& value) {
  const auto [kind, size] = value.type().element;
  if (value.type().rank > 0) return py::cast(value);
  switch (kind) {
    case Kind::Void: return py::none();
    case Kind::Bool: return py::bool_(value.bytes()[0] != std::byte{0});
    case Kind::Signed: return py::int_(value.as<std::int64_t>());
    case Kind::Unsigned: return py::int_(value.as<std::uint64_t>());
    case Kind::Float:
    case Kind::BFloat: return py::float_(value.as<double>());
    case Kind::Complex:
      return size == 8 ? py::cast(value.as<std::complex<float>>()) : py::cast(value.as<std::complex<double>>());
    case Kind::Struct: break;
  }
  return py::bytes(reinterpret_cast<const char*>(value.bytes().data()), size);
}

void define_array(py::module_& module) {
  using namespace py::literals;
  py::class_<Value>(module, "Array", py::is_final(), py::custom_type_setup(support_buffers),
                    "An array that a kernel made. np.asarray() and torch.from_dlpack() view it without a copy.")
      .def_property_readonly("shape", shape_of)
      .def_property_readonly("ndim", [](const Value& self) { return self.type().rank; })
      .def_property_readonly(
          "dtype", [](const Value& self) { return dtype_of(self.type().element); },
          "NumPy's name for the type of the elements.")
      .def_property_readonly("readonly", [](const Value& self) { return self.type().is_const; })
      .def_property_readonly("device", device_of, "Where DLPack finds the values: 'cpu' or 'cuda:N'.")
      .def("__len__", [](const Value& self) { return self.shape()[0]; })
      .def("__repr__",
           [](const Value& self) {
             return py::str("kernelc.Array(shape={}, dtype={}, device={!r})")
                 .format(shape_of(self), dtype_of(self.type().element), device_of(self));
           })
      // NumPy drops the buffer protocol's errors, and then calls this.
      .def("__array__",
           [](const py::object& self, const py::args& arguments, const py::kwargs& keywords) {
             return py::module_::import("numpy").attr("asarray")(py::memoryview(self), *arguments, **keywords);
           })
      .def("__dlpack_device__", dlpack_device)
      .def("__dlpack__", to_dlpack, py::kw_only(), "stream"_a = py::none(), "max_version"_a = py::none(),
           "dl_device"_a = py::none(), "copy"_a = py::none())
      .attr("__module__") = "kernelc";

  module.def(
      "array", [](py::handle values) { return copy_of(Importer().array(values)); }, "values"_a,
      "A copy of another library's array that kernelc owns, and so can keep on a GPU between calls.");
}

}  // namespace kc::python
