// From reads of host objects to a kernel's arguments. The front end does this, and so does a launch that links callees.
#pragma once
#include <set>

#include "compiler/analysis/constant_range.hpp"
#include "compiler/ir/builder.hpp"
#include "compiler/ir/open_module.hpp"

namespace kc::transforms {

/// A module's host objects, and the arguments that stand for their fields.
class HostObjects {
 public:
  HostObjects(ir::Module& module, ir::HostTypes& types) : module_(module), types_(types) {}

  const ir::HostObject& path(std::size_t object) const { return module_.objects[object]; }
  const ir::HostLayout& layout(std::size_t object) const { return types_.layout(types_.objects[object].layout); }
  std::vector<const ir::HostField*> fields_in(std::size_t object, analysis::Interval bytes) const;

  /// The field that a load at a constant offset reads. Null for padding.
  const ir::HostField* field_of(const ir::Node& load) const;

  /// Whether the bytes belong to a class derived from the object's, which the host's object may or may not be.
  bool is_derived_part(std::size_t object, analysis::Interval bytes) const;

  /// The object whose presence bounds a check_pointer, if that is a check of a host pointer.
  std::optional<std::size_t> checked_object(const ir::Node& check) const;
  bool is_within(const ir::Node& check, std::size_t object) const;

  /// The number of the object, which is added unless it is there.
  std::size_t find(const ir::HostObject& path, ir::HostTypes::Object type);
  std::size_t part_of(std::size_t parent, std::int64_t offset, std::size_t layout);

  /// The vector or span whose elements `pointer` is, or null.
  const ir::HostField* sequence_of(const ir::Node& pointer) const;

  /// Whether an access at a constant offset reads a pointer in an element of a vector or a span. The device's copy of
  /// the elements is of no use for that.
  bool follows_element(const ir::Node& access) const;

  /// That element as a host object.
  struct Element {
    std::size_t object;
    std::int64_t offset;  ///< Of the access, in the element.
    ir::Node* is_there;   ///< An i1: whether the sequence is long enough.
  };
  Element element_of(ir::Builder& b, const ir::Node& access);

  /// The value of a load from a field.
  ir::Node* value_at(ir::Builder& b, std::size_t object, const ir::HostField& field, std::int64_t offset, ir::Type type,
                     std::uint64_t pointer_part);

  /// An i1: whether the object is there, rather than behind a null pointer.
  ir::Node* is_present(ir::Builder& b, std::size_t object);

  /// An i64: where the host has an object, or the first element of a buffer.
  ir::Node* host_address(ir::Builder& b, const ir::Node& pointer);

  /// A copy of the bytes `used` that starts at `first`, which must be aligned.
  ir::Node* table(ir::Builder& b, std::size_t object, std::int64_t first, analysis::Interval used);

  /// A problem whose message is the name of the field, or of the object if that is null, and then `rest`.
  ir::Problem problem(ir::Problem::Kind kind, const ir::Node& at, std::size_t object, const ir::HostField* field,
                      std::string_view rest) const;

 private:
  std::string name_of(std::size_t object, const ir::HostField* field) const;
  ir::Node* argument(ir::Builder& b, const ir::Argument& wanted);

  ir::Module& module_;
  ir::HostTypes& types_;
};

/// A place in host memory that says which function to call.
struct CalleeSite {
  enum class Kind : std::uint8_t { Pointer, MemberPointer, Virtual, Symbol };
  Kind kind;
  std::size_t object;
  std::int64_t offset = 0;
  std::uint64_t slot = 0;  ///< In the vtable.
};

struct Callee {
  bool is_null = false;
  std::optional<std::size_t> function = {};    ///< Without one, a call is dropped,
  std::optional<std::size_t> mistake = {};     ///< or becomes this Invalid.
  std::optional<std::int64_t> signature = {};  ///< If it may differ from the pointer's.
};

/// A read of a host object at a constant offset becomes an argument, and one at a computed offset becomes a read of a
/// table. What is left, such as a computed choice among captured views, reads a private copy made of those two kinds.
class CaptureResolver {
 public:
  CaptureResolver(ir::Module& module, ir::HostTypes& types, std::function<void(ir::Function&)> simplify)
      : objects(module, types), module_(module), simplify_(std::move(simplify)) {}

  /// Simplifies, and turns reads into arguments, until none is left that can be. Returns whether it changed any.
  bool resolve(ir::Function& function);

  /// The same for all functions, including those that `find_callee` adds.
  bool resolve_all();

  /// Whether a launch has callees to choose.
  bool is_open() const;

  /// Requires that no function is dead. Unless there are problems, no Capture is left, and the types are out of date.
  std::vector<ir::Problem> finish();

  HostObjects objects;
  std::function<Callee(const CalleeSite&)> find_callee;  ///< Without it, the sites stay as they are.

  /// Gives the value of an expression of the arguments for the launch that is being linked. Set it with `find_callee`.
  std::function<std::optional<ir::Bits>(const ir::Node&)> find_value;

 private:
  friend class ReadResolver;

  std::optional<CalleeSite> site_of(const ir::Node& node) const;
  const ir::Node* selector_of(const ir::Node& call) const;
  bool compares_host_addresses(const ir::Node& node) const;
  bool needs_launch(const ir::Node& node) const;
  bool can_resolve(const ir::Node& node) const;

  ir::Module& module_;
  std::function<void(ir::Function&)> simplify_;
  std::map<std::size_t, std::optional<std::size_t>> stubs_;  ///< The globals that stand for callees with no function.
};

}  // namespace kc::transforms
