// Copies code through a Builder. A pass that changes code overrides what it wants to differ.
#pragma once
#include "compiler/ir/builder.hpp"
#include "compiler/ir/module.hpp"

namespace kc::ir {

class Rewriter {
 public:
  /// Does the work of rewrite(), for a pass that is too simple to need a subclass.
  using Rule = std::function<void(Rewriter&, const Node&)>;

  Rewriter(const Function& source, Builder& builder, Rule rule = nullptr)
      : source_(source), builder_(builder), rule_(std::move(rule)), map_(source, nullptr) {}
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  /// Writes the source as the whole of the builder's function, with these values for its parameters.
  void write_function(const Values& arguments);

  /// Writes the source in place of a call at the builder's location, and returns its results.
  Values write_inline(const Values& arguments);

  /// Writes a copy of the node, and binds its results. What its regions hold is still rewritten.
  void copy_node(const Node& node);

  void rewrite_region(const Region& region);

  /// What stands for a value of the source.
  Node* mapped(const Node* value);
  Values mapped(const Values& values);
  void bind(const Node* value, Node* replacement) { map_[value] = replacement; }
  void bind(const Values& values, const Values& replacements);

  const Function& source() const { return source_; }
  Builder& builder() const { return builder_; }

 protected:
  /// Writes what stands for `node`, and binds its results. By default, what the rule writes, or else a copy.
  virtual void rewrite(const Node& node);
  virtual Node* rewrite_leaf(const Node& leaf);

  /// Writes what a loop's first trip does before `test`, an If that leaves the loop. Returns whether the trip goes on.
  Node* passes_first_test(const Node& loop, const Node& test);

  /// Writes a loop with more parameters, which start as `initial`. `trip` is given those, writes the body without its
  /// Next, and returns their next values. If its exits give more results, those are returned.
  Values extend_loop(const Node& loop, const Values& initial, const std::function<Values(const Values&)>& trip,
                     const Types& more_results = {});

  /// The body of a new construct that stands for this one, as one of its regions.
  Builder::Body copy_of(const Node& construct, std::size_t region);

 private:
  void copy_loop(const Node& loop);
  Location locate(const Location& location);

  const Function& source_;
  Builder& builder_;
  Rule rule_;
  NodeMap<Node*> map_;
  Location call_site_;
  std::map<const SourcePlace*, Location> inlined_places_;
};

/// What `Pass(function, builder, extras...)` writes.
template <class Pass = Rewriter, class... Extras>
Function rewritten(const Function& function, Extras&&... extras) {
  Function result = function.blank();
  Builder builder(result);
  const Values parameters = result.body().parameters;  // The pass may add more.
  Pass(function, builder, std::forward<Extras>(extras)...).write_function(parameters);
  return result;
}

/// Replaces `function` with that.
template <class Pass = Rewriter, class... Extras>
void rewrite_with(Function& function, Extras&&... extras) {
  function = rewritten<Pass>(function, std::forward<Extras>(extras)...);
}

Function copy_of(const Function& function, const Rewriter::Rule& rule = nullptr);
Module copy_of(const Module& source, const Rewriter::Rule& rule = nullptr);

}  // namespace kc::ir
