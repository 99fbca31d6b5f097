// Code that is still to be linked: a kernel whose callees a launch will choose, or one of those callees.
#pragma once
#include <functional>

#include "compiler/ir/module.hpp"

namespace kc::ir {

/// A part of a host object that a kernel may read.
struct HostField {
  enum class Kind : std::uint8_t {
    Data,       ///< A number, or an array or union of plain data.
    Zero,       ///< What a kernel sees as 0: a view's offset, which is folded into its buffer.
    Buffer,     ///< The start of a kc::Array.
    Elements,   ///< The first pointer of a std::vector or a std::span.
    Count,      ///< The end pointer of a std::vector. A kernel sees the number of elements in its pointer part 1.
    Reference,  ///< Or a captured `this`.
    Pointer,    ///< To one object, or null.
    Function,   ///< A pointer to a function or a member function.
    Opaque,     ///< A pointer that no launch can follow.
  };

  Kind kind = Kind::Data;
  Role role = Role::Scalar;
  std::string name = {};    ///< As the user knows it within the object.
  bool is_capture = false;  ///< The name starts with a lambda's capture, and so needs no object's name before it.
  std::int64_t offset = 0, size = 0;
  std::optional<std::int64_t> flag = {};  ///< See Argument.
  unsigned declared = 0;                  ///< The front end's own handle on the declaration.

  Type unit = Type::I8;  ///< Of data: the pieces in which it is copied.
  std::int64_t element_size = 0;
  int rank = 1;
  Source source = Source::Bytes;
  std::int64_t length = 0;     ///< See Source.
  std::size_t referent = 0;    ///< The layout that a reference or a pointer leads to, or of elements that hold one.
  std::int64_t signature = 0;  ///< Of a function.
  std::string refusal =
      {};  ///< Why a kernel cannot use an opaque pointer, or the elements. It follows the field's name.
};

inline constexpr std::string_view chosen_callee_refusal =
    "is chosen by the kernel, but a callee must be the same for the whole launch: pick it before the launch, or "
    "branch between the calls";

/// What lies where in the objects of one C++ type.
struct HostLayout {
  std::string type_name;
  std::int64_t size = 0;
  bool is_cast_down = false;           ///< The code casts this class to a derived one, which may use its padding.
  bool is_incomplete = false;          ///< The class is only declared. A linked callee may define it.
  std::vector<HostField> fields = {};  ///< By rising offset.
};

/// The types of a module's host objects.
struct HostTypes {
  struct Object {
    std::size_t layout = 0;
    std::string name = {};
    unsigned declared = 0;
  };

  std::vector<Object> objects;  ///< One for each of Module::objects.
  std::deque<std::optional<HostLayout>> layouts;
  std::function<HostLayout(std::size_t)> describe;  ///< The front end lists a type only when it is needed.

  const HostLayout& layout(std::size_t number);

  /// Gives each incomplete class the layout of the complete one of its name, and lets pointers to it be followed.
  /// Requires that all layouts are described.
  void complete_classes();
  void follow_pointers_to(std::size_t layout);
};

struct OpenModule {
  Module code;  ///< A callee is its function 0.
  HostTypes types = {};
  std::vector<std::string> mistakes = {};  ///< The message of each Invalid, by its immediate.
  std::int64_t signature = 0;              ///< Of a callee.

  static OpenModule from_bytes(std::string_view bytes);
};

/// For a program to hold. Only the same release reads it.
std::string to_bytes(const Module& code, HostTypes& types, const std::vector<std::string>& mistakes,
                     std::int64_t signature);

/// In embedded IR, this follows the release in place of a module. The name of an OpenModule's symbol follows it.
inline constexpr std::string_view open_prefix = "; open ";

/// Starts the name of the symbol that leads to the unit in which a function is defined. See detail::Unit.
inline constexpr std::string_view import_prefix = "unit of ";

/// Why no device can run a kernel.
struct Problem {
  enum class Kind : std::uint8_t { HostMemory, SharedWrite, Unsupported, ViewEscape, Recursion, DivergentSync };

  Kind kind;
  Location where;
  std::string message;
  std::string topic = {};  ///< Of the problems with one topic, only the first is reported.
  unsigned note_at = 0;    ///< The front end's own handle on the place of `note`.
  std::string note = {};
};

}  // namespace kc::ir
