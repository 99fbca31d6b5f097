// What the `kernelc` package gives to other extensions, in a capsule.
#pragma once
#include <Python.h>
#include <kernelc/module.hpp>

#include <exception>

namespace kc::detail {

struct PythonApi {
  static constexpr const char* name = "kernelc._core._api";
  static constexpr int this_release = KERNELC_VERSION / 100;

  int release = this_release;

  /// Nothing if the object is not an array of that type.
  std::optional<Module::Value> (*from_python)(PyObject* object, const Module::Type& wanted);

  /// A new reference.
  PyObject* (*to_python)(const Module::Value& array);

  /// Sets Python's exception for a kc::Error, and throws any other again.
  void (*translate)(std::exception_ptr error);
};

}  // namespace kc::detail
