// From Python's numbers, buffers and DLPack tensors to the values that a module takes.
#include <fmt/format.h>

#include <complex>

#include "runtime/python/bindings.hpp"

namespace kc::python {
namespace {

using Kind = Element::Kind;
using Type = Module::Type;

std::string type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

std::string describe(const Type& type) {
  if (type.element.kind == Kind::Struct && type.rank > 0)
    return fmt::format("a {}-d array of {}-byte records", type.rank, type.element.size);
  if (type.element.kind == Kind::Struct) return fmt::format("a record of {} bytes", type.element.size);
  const std::string dtype = dtype_of(type.element);
  if (type.rank > 0) return fmt::format("a {}-d {} array", type.rank, dtype);
  return fmt::format("{} {}", dtype[0] == 'i' ? "an" : "a", dtype);
}

[[noreturn]] void refuse(const std::string& given, const Type* wanted) {
  throw Mismatch(fmt::format("is {}, where {} is needed", given, wanted ? describe(*wanted) : "an array"));
}

[[noreturn]] void refuse_object(py::handle object, const Type* wanted) {
  refuse(fmt::format("of type '{}'", type_name(object)), wanted);
}

/// Without `wanted`, any array fits.
void require_fit(const Type& given, const Type* wanted) {
  if (!wanted && (given.rank < 1 || given.rank > 6))
    throw Mismatch(fmt::format("has {} axes, and an Array has 1 to 6", given.rank));
  if (!wanted) return;
  if (given.element != wanted->element || given.rank != wanted->rank) refuse(describe(given), wanted);
  if (given.is_const && !wanted->is_const) throw Mismatch("is read-only, and the function may write to it");
}

/// Lets go of a Python object, from any thread.
void release_object(void* object) {
  if (!Py_IsInitialized()) return;
  const PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF(static_cast<PyObject*>(object));
  PyGILState_Release(state);
}

/// Another library's array.
struct Tensor {
  Type type;
  const void* first;
  std::vector<Index> shape, strides;  ///< Strides count elements.
  py::object owner;
};

/// `stream` is for a tensor on a GPU.
Value borrow(Tensor tensor, const Type* wanted, const Stream* stream) {
  const auto size = static_cast<Index>(tensor.type.element.size);
  const Index natural = tensor.type.element.kind == Kind::Complex ? size / 2 : std::min<Index>(size & -size, 16);
  const bool is_empty = std::ranges::count(tensor.shape, 0) > 0, is_written = wanted && !wanted->is_const;
  Index low = 0, high = 0, dense = 1;
  for (std::size_t axis = tensor.shape.size(); axis-- > 0; dense *= tensor.shape[axis]) {
    if (is_empty || tensor.shape[axis] == 1) tensor.strides[axis] = dense;  // The given one may be anything.
    (tensor.strides[axis] < 0 ? low : high) += is_empty ? 0 : tensor.strides[axis] * (tensor.shape[axis] - 1);
  }
  if (!is_empty && std::bit_cast<std::uintptr_t>(tensor.first) % natural != 0)
    throw Mismatch(fmt::format("is not aligned to {} bytes", natural));

  // Elements that are only read may overlap, as in a broadcast, so then the memory is borrowed as one range.
  const Index count = is_empty ? 0 : high - low + 1, step = 1;
  detail::Foreign elements{tensor.first,     tensor.shape.data(),      tensor.strides.data(),
                           tensor.type.rank, tensor.type.element.size, static_cast<std::size_t>(natural),
                           release_object,   tensor.owner.ptr()};
  if (!is_written) {
    elements.first = static_cast<const std::byte*>(tensor.first) + low * size;
    elements.extents = &count;
    elements.strides = &step;
    elements.rank = 1;
  }
  const py::object kept = tensor.owner;  // The runtime may let go of its reference at once, inside a lock.
  detail::Handle handle;
  try {
    handle = stream ? detail::borrow_on_gpu(elements, *stream) : detail::borrow_strided(elements);
  } catch (const ShapeError& error) {
    throw Mismatch(fmt::format("cannot be shared: {}", error.what()));
  } catch (const DeviceError&) {
    if (!finish_calls()) throw;  // It may overlap an argument of a call that is still queued.
    return borrow(std::move(tensor), wanted, stream);
  }
  tensor.owner.release();
  if (!is_written) handle.advance(-low * size);
  tensor.type.is_const = !is_written;
  return {tensor.type, handle, std::move(tensor.shape), std::move(tensor.strides)};
}

/// Reads a format of Python's `struct` module, with the additions of PEP 3118.
Element element_of(const Py_buffer& buffer) {
  std::string codes;
  bool is_name = false;
  for (const char c : std::string_view(buffer.format ? buffer.format : "B")) {
    is_name ^= c == ':';
    if (!is_name && !std::strchr(":@=<^", c)) codes += c;
  }
  if (codes.find('O') != std::string::npos) throw Mismatch("holds Python objects");
  if (codes.find_first_of(">!") != std::string::npos) throw Mismatch("holds big-endian numbers");
  const auto is_one_of = [&](const char* letters) { return codes.size() == 1 && std::strchr(letters, codes[0]); };
  const auto size = static_cast<std::size_t>(buffer.itemsize);
  if (codes == "?") return {Kind::Bool, size};
  if (is_one_of("bhilqn")) return {Kind::Signed, size};
  if (is_one_of("BHILQN")) return {Kind::Unsigned, size};
  if (is_one_of("efd")) return {Kind::Float, size};
  if (codes == "Zf" || codes == "Zd") return {Kind::Complex, size};
  // To a module, the widest numbers are structs too.
  if (size > 0 && (codes.starts_with("T{") || codes.ends_with('x') || codes.ends_with('g')))
    return {Kind::Struct, size};
  throw Mismatch(fmt::format("holds neither numbers nor records: its format is '{}'", codes));
}

/// A memoryview of the object, or null with Python's error cleared.
py::object view_of(py::handle object) {
  if (!PyObject_CheckBuffer(object.ptr())) return {};
  PyObject* view = PyMemoryView_FromObject(object.ptr());
  if (!view) PyErr_Clear();
  return py::reinterpret_steal<py::object>(view);
}

Value from_buffer(const py::object& view, const Type* wanted) {
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
  Tensor tensor{{element_of(buffer), buffer.ndim, buffer.readonly != 0}, buffer.buf, {}, {}, view};
  require_fit(tensor.type, wanted);
  if (buffer.suboffsets) throw Mismatch("is a table of pointers to rows");
  tensor.shape.assign(buffer.shape, buffer.shape + buffer.ndim);
  tensor.strides.assign(buffer.strides, buffer.strides + buffer.ndim);
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    if (buffer.len > 0 && tensor.shape[axis] > 1 && tensor.strides[axis] % buffer.itemsize != 0)
      throw Mismatch(fmt::format("has a stride of {} bytes, which is not a whole number of its {}-byte elements",
                                 tensor.strides[axis], buffer.itemsize));
    tensor.strides[axis] /= buffer.itemsize;
  }
  return borrow(std::move(tensor), wanted, nullptr);
}

template <class Managed>
Value from_capsule(const py::object& capsule, const Type* wanted, int gpu, const Stream* stream) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), fresh_capsule<Managed>));
  const std::uint64_t flags = detail::flags_of(managed);
  const DLTensor& given = managed->dl_tensor;
  const auto* known = std::ranges::find(number_kinds, int{given.dtype.code}, &NumberKind::dlpack_code);
  if (known == number_kinds.end() || given.dtype.lanes != 1 || given.dtype.bits % 8 != 0 || given.dtype.bits == 0)
    refuse("an array of " + detail::dlpack_type_name(given.dtype), wanted);
  if (detail::gpu_of(given.device) != gpu) throw Mismatch("is not on the device that its __dlpack_device__ names");
  // What is written to a copy would be lost.
  const bool is_const = flags & (detail::dlpack_read_only | detail::dlpack_is_copied);
  Tensor tensor{{{known->kind, given.dtype.bits / 8U}, given.ndim, is_const},
                static_cast<const std::byte*>(given.data) + given.byte_offset,
                {},
                {},
                {}};
  require_fit(tensor.type, wanted);
  tensor.shape.assign(given.shape, given.shape + given.ndim);
  tensor.strides.resize(given.ndim);
  for (Index axis = given.ndim - 1, dense = 1; axis >= 0; dense *= given.shape[axis--])
    tensor.strides[axis] = given.strides ? given.strides[axis] : dense;
  tensor.owner = py::capsule(managed, detail::delete_tensor<Managed>);
  PyCapsule_SetName(capsule.ptr(), used_capsule<Managed>);
  return borrow(std::move(tensor), wanted, stream);
}

Value from_integer(py::handle number, const Type& wanted) {
  int overflow = 0;
  if (const long long value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow); !overflow) return value;
  if (const unsigned long long value = PyLong_AsUnsignedLongLong(number.ptr()); !PyErr_Occurred()) return value;
  PyErr_Clear();
  if (wanted.element.kind != Kind::Signed && wanted.element.kind != Kind::Unsigned) {
    if (const double value = PyLong_AsDouble(number.ptr()); !PyErr_Occurred()) return value;
    PyErr_Clear();
  }
  throw Mismatch("is too large for " + describe(wanted));
}

/// Module::call converts between numbers where nothing but rounding is lost.
Value scalar(py::handle object, const Type& wanted) {
  const Kind kind = wanted.element.kind;
  const bool is_real = kind == Kind::Float || kind == Kind::BFloat,
             is_whole = kind == Kind::Signed || kind == Kind::Unsigned;
  PyObject* const given = object.ptr();
  if (PyBool_Check(given)) {
    if (kind == Kind::Bool) return given == Py_True;
  } else if (kind == Kind::Complex && (PyComplex_Check(given) || PyFloat_Check(given) || PyLong_Check(given))) {
    const Py_complex parts = PyComplex_AsCComplex(given);
    if (PyErr_Occurred()) throw py::error_already_set();
    const std::complex<double> number(parts.real, parts.imag);
    return wanted.element.size == 8 ? Value(std::complex<float>(number)) : Value(number);
  } else if (PyLong_Check(given) && (is_real || is_whole)) {
    return from_integer(object, wanted);
  } else if (PyFloat_Check(given) && is_real) {
    const double number = PyFloat_AS_DOUBLE(given);
    return wanted.element == Element::of<float>() ? Value(static_cast<float>(number)) : Value(number);
  } else if (const py::object view = view_of(object)) {
    const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
    const Type type{element_of(buffer), buffer.ndim};
    if (kind == Kind::Struct && std::cmp_equal(buffer.len, wanted.element.size) && PyBuffer_IsContiguous(&buffer, 'C'))
      return Value::scalar(wanted.element, buffer.buf);
    if (type.rank > 0 || type.element.kind == Kind::Struct) refuse(describe(type), &wanted);
    return scalar(to_python(Value::scalar(type.element, buffer.buf)), wanted);  // One of NumPy's scalars.
  } else if (py::getattr(object, "ndim", py::none()).equal(py::int_(0)) && py::hasattr(object, "__dlpack__") &&
             py::hasattr(object, "item")) {
    return scalar(object.attr("item")(), wanted);
  }
  refuse_object(object, &wanted);
}

}  // namespace

std::string dtype_of(Element element) {
  const auto* known = std::ranges::find(number_kinds, element.kind, &NumberKind::kind);
  if (element.kind == Kind::Bool) return "bool";
  if (known == number_kinds.end()) return fmt::format("V{}", element.size);
  return fmt::format("{}{}", known->dtype, 8 * element.size);
}

Value Importer::argument(py::handle object, const Type& wanted) {
  return wanted.rank == 0 ? scalar(object, wanted) : array(object, &wanted);
}

Value Importer::array(py::handle object, const Type* wanted) {
  static const py::handle own_type = py::type::of<Value>();
  if (py::type::handle_of(object).is(own_type)) {
    const auto& own = object.cast<const Value&>();
    require_fit(own.type(), wanted);
    GpuLoan::renew(own);
    return own;
  }
  if (const py::object view = view_of(object)) return from_buffer(view, wanted);
  if (!py::hasattr(object, "__dlpack__")) refuse_object(object, wanted);
  return from_dlpack(object, wanted);
}

Value Importer::from_dlpack(py::handle object, const Type* wanted) {
  py::object capsule;
  int gpu = -1;
  const Stream* stream = nullptr;
  try {
    if (py::hasattr(object, "is_neg") && py::bool_(object.attr("is_neg")()))  // PyTorch exports it without its sign.
      throw Mismatch("is a negated view, which DLPack cannot describe: call resolve_neg() on it");
    const py::tuple device = object.attr("__dlpack_device__")();
    gpu = detail::gpu_of({static_cast<DLDeviceType>(int{py::int_(device[0])}), py::int_(device[1])});
    if (gpu >= 0 && gpu_ >= 0 && gpu != gpu_)
      throw Mismatch(fmt::format("is on cuda:{}, and an earlier one on cuda:{}", gpu, gpu_));
    py::dict keywords;
    if (gpu >= 0) {
      stream = &wrapped_stream(gpu_ = gpu, stream_.value_or(1));
      keywords["stream"] = dlpack_stream(*stream);
    }
    try {
      capsule = object.attr("__dlpack__")(py::arg("max_version") = py::make_tuple(1, 0), **keywords);
    } catch (const py::error_already_set& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      capsule = object.attr("__dlpack__")(**keywords);  // The producer is older than DLPack 1.0.
    }
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw Mismatch("cannot be shared: " + std::string(py::str(error.value())));
  }
  if (PyCapsule_IsValid(capsule.ptr(), fresh_capsule<DLManagedTensorVersioned>))
    return from_capsule<DLManagedTensorVersioned>(capsule, wanted, gpu, stream);
  if (PyCapsule_IsValid(capsule.ptr(), fresh_capsule<DLManagedTensor>))
    return from_capsule<DLManagedTensor>(capsule, wanted, gpu, stream);
  throw Mismatch("has a __dlpack__ that gives no tensor");
}

}  // namespace kc::python
