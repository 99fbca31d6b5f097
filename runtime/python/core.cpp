// The extension `kernelc._core`: modules, calls and errors. kernelc/_module.py gives them their Python form.
#include <fmt/format.h>
#include <pybind11/stl.h>
#include <kernelc/detail/python_api.hpp>

#include "runtime/python/bindings.hpp"

namespace kc::python {
namespace {

struct Function {
  Module module;
  const Module::Function* signature;
};

void set_error(const char* type, std::string_view message) {
  const py::object text = py::bytes(std::string(message)).attr("decode")("utf-8", "backslashreplace");
  PyErr_SetObject(py::module_::import("kernelc._errors").attr(type).ptr(), text.ptr());
}

template <class Exception>
bool is_a(const Error& error) {
  return dynamic_cast<const Exception*>(&error);
}

const char* class_of(const Error& error) {
  if (is_a<BoundsError>(error)) return "BoundsError";
  if (is_a<ShapeError>(error)) return "ShapeError";
  if (is_a<ArithmeticError>(error)) return "ArithmeticError";
  if (is_a<CheckError>(error)) return "CheckError";
  if (is_a<DeviceError>(error)) return "DeviceError";
  if (is_a<CompileError>(error)) return "CompileError";
  return is_a<ModuleError>(error) ? "ModuleError" : "Error";
}

[[noreturn]] void refuse_argument(std::string_view message) {
  set_error("ArgumentError", message);
  throw py::error_already_set();
}

std::vector<Value> import_arguments(const Module::Function& function, PyObject* const* objects, Importer& importer) {
  std::vector<Value> arguments;
  arguments.reserve(function.parameters.size());
  for (const Module::Parameter& parameter : function.parameters) {
    try {
      arguments.push_back(importer.argument(objects[arguments.size()], parameter.type));
    } catch (const Mismatch& mismatch) {
      const std::string named = parameter.name.empty() ? "" : fmt::format(", '{}',", parameter.name);
      refuse_argument(
          fmt::format("argument {} of '{}'{} {}", arguments.size() + 1, function.name, named, mismatch.what()));
    }
  }
  return arguments;
}

template <class T>
T option(py::handle value, const char* name, const char* type) {
  py::detail::make_caster<T> caster;
  if (!caster.load(value, false))
    refuse_argument(fmt::format("'{}' must be {}, not {:.80}", name, type, std::string(py::repr(value))));
  return py::detail::cast_op<T>(std::move(caster));
}

/// `objects` are the function's arguments, and then the options.
py::object call(const Function& function, std::span<PyObject* const> objects) {
  const std::size_t count = function.signature->parameters.size();
  if (objects.size() != count + 4) refuse_argument("a call takes the function's arguments, and four options");
  const py::handle fast_math = objects[count], unchecked = objects[count + 1], device = objects[count + 2],
                   stream = objects[count + 3];
  Options options{.fast_math = option<bool>(fast_math, "fast_math", "a bool"),
                  .unchecked = option<bool>(unchecked, "unchecked", "a bool")};
  if (!device.is_none()) options.device = Device(option<std::string>(device, "device", "a str"));
  std::optional<std::intptr_t> handle;
  if (!stream.is_none())
    handle =
        option<std::uintptr_t>(py::getattr(stream, "cuda_stream", stream), "stream", "a CUDA stream or its handle");

  release_finished_calls();
  Importer importer(handle);
  std::vector<Value> arguments = import_arguments(*function.signature, objects.data(), importer);
  if (device.is_none() && importer.gpu() >= 0) options.device = wrapped_stream(importer.gpu()).device();
  const Stream* queue = nullptr;
  if (handle) {
    const std::string name = options.device.name();
    if (options.device.kind() != DeviceKind::Gpu)
      refuse_argument(fmt::format("'stream' is for a GPU, and the device is {}", name));
    queue = &wrapped_stream(std::stoi(name.substr(name.find(':') + 1)), *handle);
    options.stream = *queue;
  }

  Value result;
  try {
    without_gil([&] {
      result = function.module.call(function.signature->name, arguments, options);
      if (!queue) sync();
    });
  } catch (const ModuleError& error) {  // A number is out of its parameter's range.
    refuse_argument(error.what());
  }
  for (const Value& argument : arguments) GpuLoan::renew(argument);
  if (queue) keep_until_done(*queue, std::move(arguments));
  return to_python(result);
}

/// A built-in function that does call(). pybind11's own dispatch would take a tenth of a short call's time.
py::object caller_of(const Function& function) {
  const auto run = [](PyObject* self, PyObject* const* objects, Py_ssize_t count) -> PyObject* {
    try {
      const auto& called = *static_cast<const Function*>(PyCapsule_GetPointer(self, nullptr));
      return call(called, {objects, objects + count}).release().ptr();
    } catch (const abi::__forced_unwind&) {
      for (;;) pause();  // As in unless_ended().
    } catch (...) {
      // Thrown again from a function of pybind11's, it is translated as any other.
      const py::cpp_function rethrow([error = std::current_exception()] { std::rethrow_exception(error); });
      return PyObject_CallNoArgs(rethrow.ptr());
    }
  };
  static PyMethodDef method{"call", std::bit_cast<PyCFunction>(+run), METH_FASTCALL, nullptr};
  const py::capsule self(new Function(function), [](void* own) { delete static_cast<Function*>(own); });
  PyObject* const caller = PyCFunction_New(&method, self.ptr());
  if (!caller) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(caller);
}

std::vector<Function> functions_of(const Module& module) {
  std::vector<Function> functions;
  for (const Module::Function& signature : module.functions()) functions.push_back({module, &signature});
  return functions;
}

/// Calls `open` without the GIL.
template <class Open>
Module opened(const Open& open) {
  std::optional<Module> module;
  without_gil([&] { module = open(); });
  return *module;
}

constinit detail::PythonApi api{
    .from_python = [](PyObject* object, const Module::Type& wanted) -> std::optional<Value> {
      try {
        return Importer().argument(object, wanted);
      } catch (const Mismatch&) {
        return std::nullopt;
      }
    },
    .to_python = [](const Value& array) { return to_python(array).release().ptr(); },
    .translate = translate,
};

}  // namespace

void translate(std::exception_ptr error) {
  try {
    std::rethrow_exception(error);
  } catch (const Mismatch& mismatch) {
    set_error("ArgumentError", fmt::format("the argument {}", mismatch.what()));
  } catch (const Error& ours) {
    set_error(class_of(ours), ours.what());
  }
}

PYBIND11_MODULE(_core, module) {
  using namespace py::literals;
  py::register_local_exception_translator(translate);
  module.attr("version") = fmt::format("{}.{}.{}", KERNELC_VERSION_MAJOR, KERNELC_VERSION_MINOR, KERNELC_VERSION_PATCH);
  module.attr("_api") = py::capsule(&api, detail::PythonApi::name);
  define_array(module);

  py::class_<Module::Type>(module, "Type", py::module_local())
      .def_property_readonly(
          "dtype", [](const Module::Type& type) { return type.element.size ? dtype_of(type.element) : "None"; })
      .def_readonly("rank", &Module::Type::rank)
      .def_readonly("is_const", &Module::Type::is_const);
  py::class_<Module::Parameter>(module, "Parameter", py::module_local())
      .def_readonly("name", &Module::Parameter::name)
      .def_readonly("type", &Module::Parameter::type);
  py::class_<Function>(module, "Function")
      .def_property_readonly("name", [](const Function& self) { return self.signature->name; })
      .def_property_readonly("parameters", [](const Function& self) { return self.signature->parameters; })
      .def_property_readonly("result", [](const Function& self) { return self.signature->result; })
      .def_property_readonly("declaration", [](const Function& self) { return self.signature->signature(); })
      .def_property_readonly("call", caller_of);
  py::class_<Module>(module, "Module", py::module_local())
      .def_property_readonly("functions", functions_of)
      .def_property_readonly("contents", [](const Module& self) {
        return py::bytes(reinterpret_cast<const char*>(self.bytes().data()), self.bytes().size());
      });

  module.def("compile", [](const std::string& source, const std::vector<std::string>& flags) {
    return opened([&] { return compile(source, flags); });
  });
  module.def("load", [](const std::string& path) { return opened([&] { return Module::load(path); }); });
  module.def("from_bytes", [](const std::string& contents) {
    return opened([&] { return Module::from_bytes(std::as_bytes(std::span(contents))); });
  });
  module.def(
      "sync", [] { finish_calls(); }, "Waits for the calls that named a stream, and raises any fault of theirs.");
  module.def(
      "devices",
      [] {
        std::vector<std::string> names;
        without_gil([&] { std::ranges::transform(devices(), std::back_inserter(names), &Device::name); });
        return names;
      },
      "The names of the devices that work here, the best first.");
}

}  // namespace kc::python
