// What the parts of the extension `kernelc._core` share. Unless it says otherwise, each function needs the GIL.
#pragma once
#include <cxxabi.h>
#include <pybind11/pybind11.h>
#include <unistd.h>
#include <kernelc/dlpack.hpp>
#include <kernelc/errors.hpp>

namespace kc::python {

namespace py = pybind11;
using Value = Module::Value;
using Element = Module::Element;

/// Says why an argument does not fit, in words that follow its name: "is read-only, ...".
struct Mismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Runs `step`, a call into Python's C API that may wait for the GIL. Once the interpreter has ended, that unwinds a
/// daemon thread, whose destructors would need the GIL. The thread sleeps instead.
template <class Step>
auto unless_ended(const Step& step) {
  try {
    return step();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// Runs `work`, which must not touch Python's objects, while other threads have the interpreter.
template <class Work>
void without_gil(const Work& work) {
  PyThreadState* const thread = PyEval_SaveThread();
  std::exception_ptr error;
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  unless_ended([&] { PyEval_RestoreThread(thread); });
  if (error) std::rethrow_exception(error);
}

/// A kind of number, in each protocol's terms.
struct NumberKind {
  Element::Kind kind;
  std::string_view dtype;  ///< NumPy's name, before the number of bits.
  int dlpack_code;
};

inline constexpr std::array<NumberKind, 6> number_kinds{{
    {Element::Kind::Bool, "bool", detail::dlpack_bool},
    {Element::Kind::Signed, "int", kDLInt},
    {Element::Kind::Unsigned, "uint", kDLUInt},
    {Element::Kind::Float, "float", kDLFloat},
    {Element::Kind::BFloat, "bfloat", kDLBfloat},
    {Element::Kind::Complex, "complex", kDLComplex},
}};

/// The names that DLPack gives to a capsule, before and after a consumer has taken its tensor.
template <class Managed>
inline constexpr const char* fresh_capsule =
    std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";
template <class Managed>
inline constexpr const char* used_capsule =
    std::is_same_v<Managed, DLManagedTensor> ? "used_dltensor" : "used_dltensor_versioned";

// arguments.cpp

/// As NumPy names it.
std::string dtype_of(Element element);

/// Turns Python's objects into the arguments of one call.
class Importer {
 public:
  /// `stream` is the CUDA stream that the call will use, if the caller named one.
  explicit Importer(std::optional<std::intptr_t> stream = {}) : stream_(stream) {}

  /// Throws Mismatch. An array is never copied.
  Value argument(py::handle object, const Module::Type& wanted);

  /// Without `wanted`, a read-only view of an array of any type.
  Value array(py::handle object, const Module::Type* wanted = nullptr);

  /// The GPU of the tensors that were imported, or -1.
  int gpu() const { return gpu_; }

 private:
  Value from_dlpack(py::handle object, const Module::Type* wanted);

  std::optional<std::intptr_t> stream_;
  int gpu_ = -1;
};

// array.cpp

void define_array(py::module_& module);

/// A kernelc.Array, a number, the bytes of a struct, or None.
py::object to_python(const Value& value);

// gpu.cpp

/// kernelc's view of a CUDA stream that is numbered as in DLPack, where 1 is the legacy default stream.
const Stream& wrapped_stream(int gpu, std::intptr_t stream = 1);

/// Keeps the arguments of a call on `stream`, for which nobody waits, until it has run.
void keep_until_done(const Stream& stream, std::vector<Value> arguments);

/// Lets go of the arguments of those calls that have run.
void release_finished_calls();

/// Waits for all those calls, and throws any fault that they raised. False if there were none.
bool finish_calls();

/// An array on loan to another library's work on a GPU. That work may go on for as long as this lives.
class GpuLoan : detail::NonCopyable {
 public:
  GpuLoan(const Value& array, int gpu);
  ~GpuLoan();  ///< Needs no GIL.

  void* first() const { return first_; }

  /// The GPU on which the array's memory is on loan, or -1.
  static int gpu_of(const Value& array);

  /// A launch ends the runtime's loan, so any that the array has is made again before and after each use.
  static void renew(const Value& array);

 private:
  detail::Handle handle_;
  void* first_;
};

// core.cpp

/// Sets Python's exception for a kc::Error, and throws any other again.
void translate(std::exception_ptr error);

}  // namespace kc::python
