// Which values of a function get variables, and which are written where they are used. Names play no part, so two
// spellings of one kernel get one placement, and the same machine code.
#pragma once
#include "compiler/codegen/cuda/memory.hpp"

namespace kc::cuda {

/// A node's value divided by `unit`. A byte offset is divided by the element's size, to serve as an array index.
struct ScaledValue {
  const ir::Node* node;
  int unit = 1;
  auto operator<=>(const ScaledValue&) const = default;
};

class Placement {
 public:
  Placement(const ir::Function& function, const Memory& memory);

  /// The simplest value that is equal to `value`. The other functions take and give only such values.
  ScaledValue resolve(ScaledValue value) const;

  /// The values that the text of `value`, or of its node's statement, uses.
  std::vector<ScaledValue> operands(ScaledValue value) const;

  /// The values of a Pure node or a Load that need a variable.
  std::vector<ScaledValue> variables(const ir::Node& node) const;

  bool is_folded(ScaledValue value) const { return ir::find_or(usage_, value).folded; }

  /// Whether the text of `value` reads this loop parameter.
  bool mentions(ScaledValue value, const ir::Node* parameter) const;

  /// Whether an access is written as `array[index]`. Its second operand is then the index.
  bool is_indexed(const ir::Node& access) const;

  /// Whether a loop parameter's variable also serves as one of the loop's results.
  bool outlives_loop(const ir::Node* parameter) const { return outliving_.contains(parameter); }

 private:
  /// Where some text will stand.
  struct TextSite {
    const ir::Region* region = nullptr;
    int epoch = 0;  ///< Memory does not change within one.
    int depth = 0;  ///< Of the expression around it.
  };

  struct ValueUsage {
    int count = 0;
    TextSite site;
    bool folded = false;
  };

  void share_variables(const ir::Node& loop);
  void survey(const ir::Region& region);
  void decide(ScaledValue value, const ir::Region& region);
  void use_operands(ScaledValue value, const TextSite& site, int times);

  const Memory& memory_;
  std::map<const ir::Node*, const ir::Node*> parameter_of_result_;
  std::set<const ir::Node*> outliving_;
  analysis::ExactDivision division_;
  std::map<ScaledValue, ValueUsage> usage_;
  int epoch_ = 0;
};

}  // namespace kc::cuda
