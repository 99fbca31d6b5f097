// Activity analysis. A value is varied if it follows from what is differentiated by, useful if what is differentiated
// follows from it, and active if it is both. Only active values get derivatives.
#pragma once
#include <set>

#include "compiler/autodiff/float_bytes.hpp"
#include "compiler/ir/marks.hpp"

namespace kc::autodiff {

/// Consecutive nodes of a region. Its function comes from prepare().
using Code = std::span<ir::Node* const>;

struct InProgramOrder {
  bool operator()(const ir::Node* a, const ir::Node* b) const { return a->id < b->id; }
};
using NodeSet = std::set<const ir::Node*, InProgramOrder>;

/// Throws a Refusal at the user's line.
[[noreturn]] void refuse(const ir::Node& at, const std::string& why);

/// What is known of an argument before the code runs.
struct ArrayActivity {
  FloatBytes floats{};
  std::size_t group = 0;     ///< Arguments that may overlap have the same one.
  bool is_detached = false;  ///< No derivative flows through it, but a store still ends the one that was there.
  bool is_useful = false;    ///< After the code.

  auto operator<=>(const ArrayActivity&) const = default;
};

/// A call of a function that kc::with_gradient made.
struct CustomRule {
  std::vector<const ir::Node*> marks, arguments, results, seeds, given;
  const ir::Node* branch = nullptr;  ///< Its first arm holds the rule.
};

class Activity {
 public:
  /// Variables are varied, and outputs are useful. `arrays` has an entry for each of the module's arguments.
  Activity(const ir::Function& function, Code code, const std::vector<ArrayActivity>& arrays);

  /// Throws a Refusal if something active has no derivative.
  void check() const;

  bool is_useful(const ir::Node* value) const { return useful_[value]; }
  bool is_active(const ir::Node* value) const { return varied_[value] && useful_[value]; }

  /// Whether the access reads or writes bytes that have a shadow.
  bool uses_shadow(const ir::Node& access) const;

  /// Whether what a write stores is active there.
  bool stores_derivative(const ir::Node& write) const;

  /// Whether the node, or any inside it, has a part in the derivative.
  bool has_work(const ir::Node& node) const { return has_work_[&node]; }

  /// The active values that the code uses and does not define.
  std::vector<const ir::Node*> active_inputs(Code code) const;

  struct Object {
    FloatBytes floats;
    const ir::Node* root;  ///< The same for objects that may overlap.
    ir::Type word;         ///< In which to copy it.
    bool is_detached = false;
    bool is_useful = false;        ///< Kept by the root.
    bool is_written = false;       ///< The same.
    bool gets_derivative = false;  ///< The same: a varied value is stored in it.
  };

  const std::map<const ir::Node*, Object, InProgramOrder>& objects() const { return objects_; }
  const Object& object(const ir::Node* node) const { return objects_.at(node); }
  const ir::Node* root_of(const ir::Node& access) const { return object(access.operand(0)).root; }
  bool has_shadow(const ir::Node* node) const {
    return objects_.contains(node) && object(node).floats.any() && object(object(node).root).is_useful;
  }

  /// The size of the floats in the bytes of an access. See FloatBytes::at.
  std::uint8_t floats_at(const ir::Node& access) const;

  /// The rule that a mark or a branch belongs to, or null.
  const CustomRule* rule_of(const ir::Node& node) const { return ir::find_or(rule_of_, &node); }
  bool is_active(const CustomRule& rule) const;

  /// All the nodes of the code, but for those inside rules.
  const std::vector<const ir::Node*>& nodes() const { return nodes_; }

 private:
  void collect(Code code, bool is_in_rule);
  void find_rules(Code code);
  void find_objects(const std::vector<ArrayActivity>& arrays);
  void check_waiting() const;
  void find_places();
  Places places_of(const ir::Node& access) const;
  void vary(const ir::Node& node);
  void use(const ir::Node& node);
  bool find_work(const ir::Node& node);
  void raise(ir::NodeMap<bool>& flags, const ir::Node* value) { changed_ |= !std::exchange(flags[value], true); }

  const ir::Function& function_;
  std::vector<const ir::Node*> nodes_, accesses_;
  std::deque<CustomRule> rules_;
  std::map<const ir::Node*, const CustomRule*> rule_of_;
  std::map<const ir::Node*, Object, InProgramOrder> objects_;
  ir::NodeMap<std::optional<Places>> places_;
  ir::NodeMap<bool> varied_, useful_, has_work_;
  unsigned first_id_;
  bool changed_ = false;
};

}  // namespace kc::autodiff
