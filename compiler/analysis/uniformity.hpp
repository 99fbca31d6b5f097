// How values differ between the lanes of a vector, and where lanes diverge.
#pragma once
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/module.hpp"

namespace kc::analysis {

/// Describes only the lanes that are active where the value is made.
struct Variation {
  enum class Form : std::uint8_t {
    Unknown,  ///< Not reached yet.
    Uniform,
    Linear,   ///< Lane l has lane 0's value plus l * `step`, modulo the width.
    Strided,  ///< The same, with a uniform step that is not a constant.
    Varying,
  };
  Form form = Form::Unknown;
  std::int64_t step = 0;

  static Variation uniform() { return {Form::Uniform}; }
  static Variation linear(std::int64_t step) { return {step ? Form::Linear : Form::Uniform, step}; }
  static Variation varying() { return {Form::Varying}; }

  bool is_uniform() const { return form <= Form::Uniform; }
  bool is_varying() const { return form == Form::Varying; }
  bool is_linear(std::int64_t by) const { return form == Form::Linear && step == by; }
  bool operator==(const Variation&) const = default;
};

class Uniformity {
 public:
  /// The variation of a node that is given rather than derived. Leaves without one are uniform.
  using Seeds = std::function<std::optional<Variation>(const ir::Node&)>;

  /// With `is_one_warp`, the lanes are threads of one warp, and so get the same from a ballot.
  Uniformity(const ir::Module& module, Seeds seeds, bool is_one_warp = false);

  /// Lanes are consecutive launch indices on `axis`.
  static Seeds along_axis(int axis);

  /// Lanes are consecutive threads of one group on `axis`.
  static Seeds along_thread_axis(int axis);

  /// Lanes are any threads of one group.
  static Seeds within_group();

  Variation of(const ir::Node* value) const;

  /// Whether lanes that enter the construct together may leave it at different times or by different ways.
  bool diverges(const ir::Node& construct) const { return divergent_.contains(&construct); }

  /// Whether only some of the lanes that entered its construct may take an exit.
  bool is_partial(const ir::Node& exit) const { return partial_.contains(&exit); }

  /// Of an Effect: null if all lanes reach it together, and otherwise the if at which they diverge.
  const ir::Node* diverged_at(const ir::Node& effect) const { return ir::find_or(diverged_, &effect); }

 private:
  struct Enclosing {
    const ir::Node* construct;
    const ir::Node* diverged_at;  ///< What may have taken lanes elsewhere since they entered it.
  };

  void visit_function(const ir::Node& body);
  void visit(const ir::Node& construct);
  void visit_exit(const ir::Node& exit);
  void visit_effect(const ir::Node& effect);
  Variation derive(const ir::Node& node) const;
  void merge(const ir::Node* region_value, Variation incoming);

  const ir::Module& module_;
  Seeds seeds_;
  bool is_one_warp_;
  std::unordered_map<const ir::Node*, Variation> variations_;
  std::unordered_map<const ir::Node*, const ir::Node*> divergent_;  ///< Constructs, and where their lanes diverge.
  std::unordered_map<const ir::Node*, const ir::Node*> diverged_;   ///< The same for effects and called functions.
  std::unordered_set<const ir::Node*> partial_;
  std::vector<Enclosing> enclosing_;
  const ir::Node* divergent_call_ = nullptr;  ///< Of the function being visited.
  bool changed_ = true;
};

}  // namespace kc::analysis
