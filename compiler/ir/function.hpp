// Typed SSA with structured control flow. docs/ir.md describes the rules that verify() enforces.
#pragma once
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/ir/assert.hpp"
#include "compiler/ir/opcode.hpp"
#include "compiler/ir/type.hpp"

namespace kc::ir {

struct SourcePlace;

/// Null in library code, which takes the location of the user's call when it is inlined.
using Location = std::shared_ptr<const SourcePlace>;

/// A place in the user's source.
struct SourcePlace {
  std::string file;
  unsigned line = 0, column = 0;
  std::string subject;  ///< The array or pointer used there, as the user wrote it.
  Location caller;      ///< The call through which it was inlined.
  unsigned origin = 0;  ///< The front end's own handle on the place. Not part of the text form.
};

/// Such as ", called from a.cpp:7, from a.cpp:20". Empty if the place is in the kernel's own lambda.
std::string describe_calls(const Location& place);

struct Node;
using Values = std::vector<Node*>;
using Types = std::vector<Type>;

/// Nodes that run in order. The last, and no other, is a terminator.
using Region = std::vector<Node*>;

/// An operation, and the value that it gives.
struct Node {
  Op op = Op::Undefined;
  Type type = Type::Void;
  unsigned id = 0;  ///< Dense within a function: side tables are vectors.
  std::uint64_t immediate = 0;
  Values operands;
  Values parameters, results;
  std::vector<Region> regions;  ///< One for a block or a loop; `then` and `else` for an if.
  Node* owner = nullptr;        ///< The construct that an Exit leaves, or the node that a region value belongs to.
  Location location;
  std::string name;  ///< The user's variable, or the text of a Require or Print.

  Kind kind() const { return info(op).kind; }
  Node* operand(std::size_t i) const { return operands[i]; }
  bool is_constant() const { return op == Op::Constant; }
  std::int64_t integer() const { return as_signed(type, immediate); }

  /// Whether this is the integer constant `value`, cut to the node's width.
  bool is(std::int64_t value) const {
    return is_constant() && !is_float(type) && immediate == (static_cast<Bits>(value) & mask_of(type));
  }

  /// Whether this is `x with constant`, as in `x + 4`.
  bool has_constant(Op with) const { return op == with && operands[1]->is_constant(); }

  bool is_load_or_store() const { return op == Op::Load || op == Op::Store; }
  bool is_bounds_test() const { return op == Op::ULt && immediate; }

  /// Whether operands 0 and 1 are an object and a byte offset in it.
  bool accesses_memory() const { return kind() == Kind::Read || kind() == Kind::Write; }
  Type accessed_type() const {
    if (op == Op::Store || op == Op::StoreVector) return operands[2]->type;
    return op == Op::LoadVector ? results[0]->type : type;
  }

  /// How many elements a vector access moves.
  std::size_t vector_length() const { return op == Op::LoadVector ? results.size() : operands.size() - 2; }
};

/// Owns its nodes. The body is a block, whose parameters and results are the function's: to return is to exit it.
class Function {
 public:
  Function(std::string name, const Types& parameters, const Types& results);
  Function(Function&&) = default;
  Function& operator=(Function&&) = default;

  /// An empty function with the same name and signature.
  Function blank() const;

  const std::string& name() const { return body_->name; }

  /// A long piece of arithmetic, such as an addition in long double, that is not worth copying for each of many calls.
  bool is_routine() const { return body_->immediate != 0; }
  void set_routine(bool is_routine) { body_->immediate = is_routine; }

  Node& body() const { return *body_; }
  Region& region() const { return body_->regions[0]; }

  /// One more than the greatest id.
  std::size_t id_limit() const { return storage_->nodes.size(); }

  /// A node that stands in no region yet.
  Node* create(Op op, Type type, Values operands = {}, std::uint64_t immediate = 0);
  Node* add_parameter(Node& owner, Type type);
  Node* add_result(Node& owner, Type type);

  /// The one node for this leaf.
  Node* leaf(Op op, Type type, std::uint64_t immediate = 0);
  Node* constant(Type type, Bits bits) { return leaf(Op::Constant, type, bits & mask_of(type)); }

 private:
  /// Nodes lie side by side in the order of their ids, however fragmented the heap is.
  struct Storage {
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::deque<Node> nodes{&arena};
    std::pmr::map<std::tuple<Op, Type, std::uint64_t>, Node*> leaves{&arena};
  };

  std::unique_ptr<Storage> storage_ = std::make_unique<Storage>();
  Node* body_;
};

Types types_of(const Values& values);

/// The place of a parameter or a result among its owner's.
std::size_t index_in_owner(const Node& region_value);

/// Calls `visit` on each node of the region in order, on a construct before its contents.
template <class Visit>
void walk(const Region& region, Visit&& visit) {
  for (Node* node : region) {
    visit(*node);
    for (const Region& inner : node->regions) walk(inner, visit);
  }
}

template <class Predicate>
bool contains(const Region& region, Predicate&& holds) {
  for (const Node* node : region) {
    if (holds(*node)) return true;
    for (const Region& inner : node->regions)
      if (contains(inner, holds)) return true;
  }
  return false;
}

template <class Predicate>
bool is_or_contains(const Node& node, Predicate&& holds) {
  return holds(node) || std::ranges::any_of(node.regions, [&](const Region& inner) { return contains(inner, holds); });
}

/// How many nodes of a region or a module satisfy `holds`.
template <class Code, class Predicate>
std::size_t count_nodes(const Code& code, Predicate&& holds) {
  std::size_t count = 0;
  walk(code, [&](const Node& node) { count += holds(node); });
  return count;
}

std::size_t count_nodes(const Region& region);

/// Whether some exit in `region` leaves exactly `construct`.
bool exits_to(const Region& region, const Node& construct);

/// If `node` is an if of which one arm does nothing and the other never completes, that other arm's number.
std::optional<std::size_t> leaving_arm(const Node& node);

/// Whether a value that is visible in `construct` comes from outside it. Needs a function fresh from a Builder, whose
/// ids grow in program order.
bool is_defined_before(const Node* value, const Node& construct);

/// The Next of a loop, or null if its body runs once at most.
Node* next_of(const Node& loop);

/// The value of a Pure node, given those of its operands.
Bits evaluate(const Node& node, std::span<const Bits> operands);

/// What a map holds for `key`, or else a default value.
template <class Map>
Map::mapped_type find_or(const Map& map, const typename Map::key_type& key, typename Map::mapped_type otherwise = {}) {
  const auto found = map.find(key);
  return found == map.end() ? otherwise : found->second;
}

/// The index of `value` in the list, which gets it if it does not have it yet.
template <class T>
std::size_t find_or_append(std::vector<T>& list, const std::type_identity_t<T>& value) {
  const auto index = static_cast<std::size_t>(std::ranges::find(list, value) - list.begin());
  if (index == list.size()) list.push_back(value);
  return index;
}

/// A table with an entry for each node that a function had when the table was made.
template <class T>
class NodeMap {
 public:
  explicit NodeMap(const Function& function, T initial = {}) : entries_(function.id_limit(), Cell{initial}) {}
  T& operator[](const Node* node) { return entries_[node->id].value; }
  const T& operator[](const Node* node) const { return entries_[node->id].value; }
  bool covers(const Node* node) const { return node->id < entries_.size(); }

 private:
  struct Cell {
    T value;
  };
  std::vector<Cell> entries_;
};

}  // namespace kc::ir
