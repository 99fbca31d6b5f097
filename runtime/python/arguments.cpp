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
  if (type.element.kind == Kind::Struct) return fmt::format("a contiguous {}-byte record", type.element.size);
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
  if (given.rank == 0) refuse("a number or a 0-d array", wanted);
  if (given.element != wanted->element || given.rank != wanted->rank) refuse(describe(given), wanted);
  if (given.is_const && !wanted->is_const) throw Mismatch("is read-only, and the function may write to it");
}

void release(PyObject* object) { Py_DECREF(object); }

void release(Py_buffer* buffer) {
  PyBuffer_Release(buffer);
  delete buffer;
}

template <class Owner>
void release_from_any_thread(void* owner) {
  if (!Py_IsInitialized()) return;
  unless_ended([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    release(static_cast<Owner*>(owner));
    PyGILState_Release(state);
  });
}

py::object call_method(py::handle object, const char* name, const py::dict& keywords = {}) {
  const py::object method = object.attr(name);
  PyObject* const result =
      unless_ended([&] { return PyObject_VectorcallDict(method.ptr(), nullptr, 0, keywords.ptr()); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

using HeldBuffer = std::unique_ptr<Py_buffer, void (*)(Py_buffer*)>;

/// Another library's array.
struct Tensor {
  /// Without `given_strides`, it is row-major.
  void set_layout(const Index* given_shape, const Index* given_strides) {
    for (Index axis = type.rank - 1, dense = 1; axis >= 0; dense *= shape[axis--]) {
      shape[axis] = given_shape[axis];
      strides[axis] = given_strides ? given_strides[axis] : dense;
    }
  }

  Type type;
  const void* first;
  Value::PerAxis shape, strides;  ///< Strides count elements.
  void* owner;
  void (*release)(void* owner);
};

/// Takes over the tensor's owner, unless it throws. `stream` is for a tensor on a GPU.
Value borrow(Tensor& tensor, const Type* wanted, const Stream* stream) {
  const auto size = static_cast<Index>(tensor.type.element.size);
  const Index natural = tensor.type.element.kind == Kind::Complex ? size / 2 : std::min<Index>(size & -size, 16);
  const bool is_empty = std::count(tensor.shape.begin(), tensor.shape.begin() + tensor.type.rank, 0) > 0,
             is_written = wanted && !wanted->is_const;
  Index low = 0, high = 0, dense = 1;
  for (int axis = tensor.type.rank; axis-- > 0; dense *= tensor.shape[axis]) {
    if (is_empty || tensor.shape[axis] == 1) tensor.strides[axis] = dense;  // The given one may be anything.
    (tensor.strides[axis] < 0 ? low : high) += is_empty ? 0 : tensor.strides[axis] * (tensor.shape[axis] - 1);
  }
  if (!is_empty && (std::bit_cast<std::uintptr_t>(tensor.first) & (natural - 1)) != 0)
    throw Mismatch(fmt::format("is not aligned to {} bytes", natural));

  // Elements that are only read may overlap, as in a broadcast, so then the memory is borrowed as one range.
  const Index count = is_empty ? 0 : high - low + 1, step = 1;
  detail::Foreign elements{tensor.first,
                           tensor.shape.data(),
                           tensor.strides.data(),
                           tensor.type.rank,
                           tensor.type.element.size,
                           static_cast<std::size_t>(natural),
                           tensor.release,
                           tensor.owner};
  if (!is_written) {
    elements.first = static_cast<const std::byte*>(tensor.first) + low * size;
    elements.extents = &count;
    elements.strides = &step;
    elements.rank = 1;
  }
  try {
    detail::Handle handle = stream ? detail::borrow_on_gpu(elements, *stream) : detail::borrow_strided(elements);
    if (!is_written) handle.advance(-low * size);
    return {{tensor.type.element, tensor.type.rank, !is_written}, std::move(handle), tensor.shape, tensor.strides};
  } catch (const ShapeError& error) {
    throw Mismatch(fmt::format("cannot be shared: {}", error.what()));
  } catch (const DeviceError&) {
    if (!finish_calls()) throw;  // It may overlap an argument of a call that is still queued.
    return borrow(tensor, wanted, stream);
  }
}

/// Reads a format of Python's `struct` module, with the additions of PEP 3118.
Element element_of(const Py_buffer& buffer) {
  std::string codes;
  bool is_name = false;
  for (const char c : std::string_view(buffer.format ? buffer.format : "B")) {
    is_name ^= c == ':';
    if (!is_name && c != ':' && c != '@' && c != '=' && c != '<' && c != '^') codes += c;
  }
  const auto is_one_of = [&](std::string_view letters) {
    return codes.size() == 1 && std::ranges::count(letters, codes[0]) > 0;
  };
  const auto size = static_cast<std::size_t>(buffer.itemsize);
  if (codes == "?") return {Kind::Bool, size};
  if (is_one_of("bhilqn")) return {Kind::Signed, size};
  if (is_one_of("BHILQN")) return {Kind::Unsigned, size};
  if (is_one_of("efd")) return {Kind::Float, size};
  if (codes == "Zf" || codes == "Zd") return {Kind::Complex, size};
  if (codes.find('O') != std::string::npos) throw Mismatch("holds Python objects");
  if (codes.find_first_of(">!") != std::string::npos) throw Mismatch("holds big-endian numbers");
  // To a module, the widest numbers are structs too.
  if (size > 0 && (codes.starts_with("T{") || codes.ends_with('x') || codes.ends_with('g')))
    return {Kind::Struct, size};
  throw Mismatch(fmt::format("holds neither numbers nor records: its format is '{}'", codes));
}

/// The object's buffer, or null with Python's error cleared.
HeldBuffer buffer_of(py::handle object) {
  if (!PyObject_CheckBuffer(object.ptr())) return {nullptr, release};
  HeldBuffer buffer(new Py_buffer{}, release);
  if (PyObject_GetBuffer(object.ptr(), buffer.get(), PyBUF_FULL_RO) == 0) return buffer;
  PyErr_Clear();
  return {nullptr, release};
}

Value from_buffer(HeldBuffer held, const Type* wanted) {
  const Py_buffer& buffer = *held;
  Tensor tensor{{element_of(buffer), buffer.ndim, buffer.readonly != 0},
                buffer.buf,
                {},
                {},
                held.get(),
                release_from_any_thread<Py_buffer>};
  require_fit(tensor.type, wanted);
  if (buffer.suboffsets) throw Mismatch("is a table of pointers to rows");
  tensor.set_layout(buffer.shape, buffer.strides);
  for (int axis = 0; buffer.strides && axis < buffer.ndim; ++axis) {
    if (buffer.len > 0 && tensor.shape[axis] > 1 && tensor.strides[axis] % buffer.itemsize != 0)
      throw Mismatch(fmt::format("has a stride of {} bytes, which is not a whole number of its {}-byte elements",
                                 tensor.strides[axis], buffer.itemsize));
    tensor.strides[axis] /= buffer.itemsize;
  }
  Value array = borrow(tensor, wanted, nullptr);
  std::ignore = held.release();
  return array;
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
                nullptr,
                release_from_any_thread<PyObject>};
  require_fit(tensor.type, wanted);
  tensor.set_layout(given.shape, given.strides);
  const py::capsule owner(managed, detail::delete_tensor<Managed>);
  PyCapsule_SetName(capsule.ptr(), used_capsule<Managed>);
  py::object given_away = owner;  // The runtime may let go of it at once, inside a lock, so it is not the last.
  tensor.owner = owner.ptr();
  Value array = borrow(tensor, wanted, stream);
  given_away.release();
  return array;
}

Value from_integer(py::handle number, const Type& wanted) {
  int overflow = 0;
  if (const long long value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow); !overflow)
    return wanted.element == Element::of<int>() && std::in_range<int>(value) ? Value(static_cast<int>(value)) : value;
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
  } else if (const HeldBuffer held = buffer_of(object)) {
    const Py_buffer& buffer = *held;
    const Type type{element_of(buffer), buffer.ndim};
    if (kind == Kind::Struct && std::cmp_equal(buffer.len, wanted.element.size) && PyBuffer_IsContiguous(&buffer, 'C'))
      return Value::scalar(wanted.element, buffer.buf);
    if (type.rank > 0 || type.element.kind == Kind::Struct)
      refuse(fmt::format("{} of {} bytes in all", describe(type), buffer.len), &wanted);
    return scalar(to_python(Value::scalar(type.element, buffer.buf)), wanted);  // One of NumPy's scalars.
  } else if (py::getattr(object, "ndim", py::none()).equal(py::int_(0)) && py::hasattr(object, "__dlpack__") &&
             py::hasattr(object, "item")) {
    return scalar(call_method(object, "item"), wanted);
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
  if (HeldBuffer held = buffer_of(object)) return from_buffer(std::move(held), wanted);
  if (!py::hasattr(object, "__dlpack__")) refuse_object(object, wanted);
  return from_dlpack(object, wanted);
}

Value Importer::from_dlpack(py::handle object, const Type* wanted) {
  py::object capsule;
  int gpu = -1;
  const Stream* stream = nullptr;
  try {
    if (py::hasattr(object, "is_neg") &&
        py::bool_(call_method(object, "is_neg")))  // PyTorch exports it without its sign.
      throw Mismatch("is a negated view, which DLPack cannot describe: call resolve_neg() on it");
    const py::tuple device = call_method(object, "__dlpack_device__");
    gpu = detail::gpu_of({static_cast<DLDeviceType>(int{py::int_(device[0])}), py::int_(device[1])});
    if (gpu >= 0 && gpu_ >= 0 && gpu != gpu_)
      throw Mismatch(fmt::format("is on cuda:{}, and an earlier one on cuda:{}", gpu, gpu_));
    py::dict keywords;
    if (gpu >= 0) {
      stream = &wrapped_stream(gpu_ = gpu, stream_.value_or(1));
      keywords["stream"] = dlpack_stream(*stream);
    }
    try {
      capsule = call_method(object, "__dlpack__", py::dict(**keywords, py::arg("max_version") = py::make_tuple(1, 0)));
    } catch (const py::error_already_set& error) {
      if (!error.matches(PyExc_TypeError)) throw;
    }
    // The producer is older than DLPack 1.0. Inside the handler, unless_ended() could not catch.
    if (!capsule) capsule = call_method(object, "__dlpack__", keywords);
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
