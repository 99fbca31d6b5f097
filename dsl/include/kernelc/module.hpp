// Functions that `kernelc module` has packed into a file, for programs that any compiler built. docs/modules.md.
#pragma once
#include <kernelc/const.hpp>
#include <kernelc/half.hpp>
#include <kernelc/launch.hpp>

#include <memory>
#include <string>

namespace kc {

namespace runtime {
class LoadedModule;
}

/// A module cannot be read, has no such function, or was given arguments that do not fit.
struct KC_API ModuleError : Error {
  using Error::Error;
};

/// A cheap handle. What it has loaded stays until the process ends, once for each distinct content.
class KC_API Module {
 public:
  /// Of a scalar, or of an array's elements. An enumeration counts as its underlying type.
  struct Element {
    /// Files hold these numbers.
    enum class Kind : std::uint8_t { Void, Bool, Signed, Unsigned, Float, BFloat, Complex, Struct };

    Kind kind = Kind::Void;
    std::size_t size = 0;  ///< In bytes. Structs are told apart by this alone.

    template <class T>
    static constexpr Element of();

    /// As in C++: "float", "std::int32_t", "kc::half".
    std::string name() const;

    bool operator==(const Element&) const = default;
  };

  struct Type {
    Element element{};
    int rank = 0;           ///< 0 for a scalar.
    bool is_const = false;  ///< An array that cannot be written through this view.

    /// As in C++: "kc::Array<const float, 2>".
    std::string name() const;

    bool operator==(const Type&) const = default;
  };

  struct Parameter {
    std::string name;  ///< Empty if the source gives none.
    Type type;
    bool is_baked = false;  ///< A kc::Const.
  };

  struct Function {
    std::string name;  ///< With its namespaces.
    std::vector<Parameter> parameters;
    Type result;

    /// As in C++.
    std::string signature() const;
  };

  /// An array, a scalar or nothing, whose type is known only at run time. Like an Array, a copy aliases.
  class Value {
   public:
    Value() = default;
    Value(const Value&) = default;
    Value& operator=(const Value&) = default;
    Value(Value&& other) noexcept
        : type_(std::exchange(other.type_, {})),
          handle_(other.handle_.take()),
          extents_(other.extents_),
          strides_(other.strides_),
          scalar_(std::move(other.scalar_)) {}
    Value& operator=(Value&& other) noexcept {
      Value taken(std::move(other));
      std::destroy_at(this);
      return *std::construct_at(this, std::move(taken));
    }

    template <class T, int Rank>
    Value(const Array<T, Rank>& array)  // NOLINT(*-explicit-*)
        : type_{Element::of<T>(), Rank, std::is_const_v<T>}, handle_(array.layout().handle) {
      __builtin_memcpy(extents_.data(), array.layout().extents, Rank * sizeof(Index));
      __builtin_memcpy(strides_.data(), array.layout().strides, Rank * sizeof(Index));
    }

    template <class T>
      requires(!std::is_same_v<T, Value> && detail::Storable<T> && !std::is_pointer_v<T> && !std::is_array_v<T>)
    Value(const T& number) : Value(scalar(Element::of<T>(), &number)) {}  // NOLINT(*-explicit-*)

    template <class T>
    Value(const Const<T>& number) : Value(number.value()) {}  // NOLINT(*-explicit-*)

    /// A copy of `element.size` bytes.
    static Value scalar(Element element, const void* bytes);

    /// A new row-major array of rank 1 to 6: a copy of `bytes`, or zeros if that is null.
    static Value array(Element element, std::span<const Index> shape, const void* bytes = nullptr);

    const Type& type() const { return type_; }
    std::span<const Index> shape() const { return std::span(extents_).first(type_.rank); }

    /// For kernelc's own bindings: an array from its parts, and those parts. Strides count elements.
    using PerAxis = std::array<Index, 6>;
    Value(const Type& type, detail::Handle&& handle, const PerAxis& shape, const PerAxis& strides)
        : type_(type), handle_(handle.take()), extents_(shape), strides_(strides) {}
    const detail::Handle& handle() const { return handle_; }
    std::span<const Index> strides() const { return std::span(strides_).first(type_.rank); }

    /// The scalar, or a copy of the elements in row-major order. Waits for the launches that write them.
    std::vector<std::byte> bytes() const;

    /// `T` is an Array or a scalar type. Converts, and refuses, as for an argument.
    template <class T>
    T as() const;

   private:
    friend class runtime::LoadedModule;

    /// Throws a ModuleError that starts with `subject`.
    Value converted(const Type& wanted, const std::string& subject) const;

    Type type_;
    detail::Handle handle_;
    PerAxis extents_{}, strides_{};
    std::string scalar_;  ///< Its bytes. A string holds a few without allocating.
  };

  /// Throws ModuleError if the file is missing, damaged, or newer than this library.
  static Module load(const std::string& path);

  /// The same, from the contents of such a file.
  static Module from_bytes(std::span<const std::byte> contents);

  /// The contents of the file.
  std::span<const std::byte> bytes() const;

  /// In the order of the source.
  const std::vector<Function>& functions() const;

  /// Throws a ModuleError that lists the names there are.
  const Function& function(std::string_view name) const;

  /// The GPUs, such as "sm_90", for which it holds cubins that this library can launch.
  std::vector<std::string> architectures() const;

  /// Runs a function. Arrays must have its parameters' element types and ranks. An integer converts to an integer
  /// type that holds it, and any real number to a float, which rounds it.
  Value call(std::string_view name, std::span<const Value> arguments, const Options& options = {}) const;

  /// The same, with the arguments written out, of which the last may be a kc::Options.
  template <class Result = Value, class... Arguments>
  Result launch(std::string_view name, const Arguments&... arguments) const {
    std::vector<Value> values;
    Options options;
    [[maybe_unused]] const auto add = [&]<class T>(const T& argument) {
      if constexpr (std::is_same_v<T, Options>) {
        options = argument;
      } else {
        values.emplace_back(argument);
      }
    };
    (add(arguments), ...);
    if constexpr (std::is_same_v<Result, Value> || std::is_void_v<Result>) {
      return static_cast<Result>(call(name, values, options));
    } else {
      return call(name, values, options).template as<Result>();
    }
  }

 private:
  explicit Module(const runtime::LoadedModule& loaded) : loaded_(&loaded) {}

  const runtime::LoadedModule* loaded_;
};

/// What `kernelc module` makes of this source, given these flags. kernelc.hpp is already included. Runs the kernelc
/// that is installed with this library, unless the cache has the result. Throws a CompileError that holds the
/// diagnostics.
KC_API Module compile(std::string_view source, const std::vector<std::string>& flags = {});

template <class T>
constexpr Module::Element Module::Element::of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_enum_v<Plain>) {
    return of<std::underlying_type_t<Plain>>();
  } else if constexpr (std::is_same_v<Plain, bool>) {
    return {Kind::Bool, sizeof(T)};
  } else if constexpr (std::is_integral_v<Plain> && sizeof(T) <= 8) {
    return {std::is_signed_v<Plain> ? Kind::Signed : Kind::Unsigned, sizeof(T)};
  } else if constexpr (std::is_same_v<Plain, float> || std::is_same_v<Plain, double> || std::is_same_v<Plain, half>) {
    return {Kind::Float, sizeof(T)};
  } else if constexpr (std::is_same_v<Plain, bfloat16>) {
    return {Kind::BFloat, sizeof(T)};
  } else if constexpr (requires(Plain z) { z.imag(z.real()); } && (sizeof(T) == 8 || sizeof(T) == 16)) {
    return {std::is_floating_point_v<decltype(std::declval<Plain>().real())> ? Kind::Complex : Kind::Struct, sizeof(T)};
  } else {
    return {Kind::Struct, sizeof(T)};
  }
}

template <class T>
T Module::Value::as() const {
  if constexpr (requires(T view) { view.layout().handle; }) {
    using Stored = typename T::element_type;
    const Value value = converted({Element::of<Stored>(), T::rank, std::is_const_v<Stored>}, "the value");
    detail::Layout<T::rank> layout{value.handle_, {}, {}};
    for (int axis = 0; axis < T::rank; ++axis) {
      layout.extents[axis] = value.extents_[axis];
      layout.strides[axis] = value.strides_[axis];
    }
    return T(layout);
  } else {
    static_assert(detail::Storable<T>, "a Value holds an Array, a number or a plain struct");
    alignas(T) std::array<std::byte, sizeof(T)> copy;
    __builtin_memcpy(copy.data(), converted({Element::of<T>()}, "the value").scalar_.data(), sizeof(T));
    return *std::launder(reinterpret_cast<const T*>(copy.data()));
  }
}

}  // namespace kc
