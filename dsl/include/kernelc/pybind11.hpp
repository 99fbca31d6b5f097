// Lets the functions of a pybind11 extension take and return kc::Array. The conversions are those of the `kernelc`
// package, which the first of them imports. docs/python.md.
#pragma once
#include <pybind11/pybind11.h>
#include <kernelc/detail/python_api.hpp>

namespace kc::detail {

/// Needs the GIL. The first call also makes kernelc's errors come out as the package's exceptions.
inline const PythonApi& python_api() {
  static constinit const PythonApi* api = nullptr;  // A guarded static could deadlock, since an import drops the GIL.
  if (api) return *api;
  const auto* found = static_cast<const PythonApi*>(PyCapsule_Import(PythonApi::name, 0));
  if (!found) throw pybind11::error_already_set();
  if (found->release != PythonApi::this_release)
    throw pybind11::import_error("this extension was built for another release of the kernelc package");
  api = found;
  pybind11::register_exception_translator(+api->translate);
  return *api;
}

}  // namespace kc::detail

template <class T, int Rank>
class pybind11::detail::type_caster<kc::Array<T, Rank>> {
  using Array = kc::Array<T, Rank>;
  using Element = kc::Module::Element;
  using enum Element::Kind;

  static constexpr Element element = Element::of<T>();
  static constexpr auto kind =
      const_name < element.kind ==
      Signed > ("int", "") + const_name<element.kind == Unsigned>("uint", "") +
                   const_name<element.kind == Float>("float", "") + const_name<element.kind == BFloat>("bfloat", "") +
                   const_name<element.kind == Complex>("complex", "") + const_name<element.kind == Struct>("void", "");
  static constexpr auto dtype = const_name < element.kind ==
                                Bool > (const_name("bool"), kind + const_name<8 * sizeof(T)>());

 public:
  PYBIND11_TYPE_CASTER(Array, const_name("kernelc.Array[") + const_name<std::is_const_v<T>>("const ", "") + dtype +
                                  const_name(", ") + const_name<std::size_t{Rank}>() + const_name("]"));

  bool load(handle object, bool /*convert*/) {
    const auto array = kc::detail::python_api().from_python(object.ptr(), {element, Rank, std::is_const_v<T>});
    if (array) value = array->template as<Array>();
    return array.has_value();
  }

  static handle cast(const Array& array, return_value_policy /*policy*/, handle /*parent*/) {
    return kc::detail::python_api().to_python(array);
  }
};
