// Finds uses of a variable's memory after the end of its block.
#include "compiler/frontend/lower/kernel.hpp"

namespace kc::frontend {
namespace {

using namespace ir;
using analysis::Origin;
using analysis::Provenance;

bool is_variable(const Node& node) { return node.op == Op::Private && !node.name.empty() && !holds_constant(node); }

bool is_variable_in(const Region& region, const Origin& origin) {
  return origin.op == Op::Private && is_variable(*origin.node) &&
         contains(region, [&](const Node& node) { return &node == origin.node; });
}

std::string describe(const Node& object) {
  return object.name == local_array_name ? "a view of a local array" : fmt::format("a pointer to '{}'", object.name);
}

/// One mistake with an object gives one error.
std::string topic_of(const Node& object) {
  return fmt::format("escape {}", object.location ? object.location->origin : 0);
}

/// Where the function's own text has the operation, or the call that it came from.
clang::SourceLocation written_at(const Node& node) {
  const SourcePlace* place = node.location.get();
  while (place && place->caller) place = place->caller.get();
  return clang::SourceLocation::getFromRawEncoding(place ? place->origin : 0);
}

}  // namespace

void check_lifetimes(KernelLowering& kernel, const Function& code, llvm::ArrayRef<Lifetime> variables) {
  if (variables.empty()) return;
  const clang::SourceManager& sources = kernel.context.getSourceManager();
  const auto precedes = [&](clang::SourceLocation a, clang::SourceLocation b) {
    return a.isValid() && b.isValid() &&
           sources.isBeforeInTranslationUnit(sources.getExpansionLoc(a), sources.getExpansionLoc(b));
  };
  std::map<const Node*, clang::SourceLocation> ends;
  walk(code.region(), [&](const Node& node) {
    const clang::SourceLocation at = written_at(node);
    if (!is_variable(node) || at.isInvalid()) return;
    const auto owner = llvm::find_if(variables, [&](const Lifetime& variable) {
      return !precedes(variable.declaration.getEnd(), at) && !precedes(at, variable.declaration.getBegin());
    });
    if (owner != variables.end()) ends[&node] = owner->end;
  });
  if (ends.empty()) return;
  const Provenance provenance(kernel.module, code, false);
  walk(code.region(), [&](const Node& node) {
    if (!node.accesses_memory()) return;
    for (const Origin& origin : provenance.origins(node.operand(0))) {
      const auto end = ends.find(origin.node);
      if (end == ends.end() || !precedes(end->second, written_at(node))) continue;
      kernel.report(node.location, {Diagnostic::ViewEscape,
                                    describe(*origin.node) + " is used after the block that made it has ended",
                                    {{written_at(*origin.node), "it is made here"}},
                                    topic_of(*origin.node)});
    }
  });
}

void check_trips(KernelLowering& kernel, const Provenance& provenance, const Node& loop) {
  for (const Node* parameter : loop.parameters) {
    for (const Origin& origin : provenance.origins(parameter)) {
      if (is_variable_in(loop.regions[0], origin))
        kernel.found.emplace(kernel.found.begin(), origin.node->location,  // It says more than a use after the loop.
                             Mistake{Diagnostic::ViewEscape,
                                     describe(*origin.node) + " outlives the trip of the loop that made it",
                                     {},
                                     topic_of(*origin.node)});
    }
  }
}

void check_escapes(KernelLowering& kernel, const Function& function) {
  const auto gives_object = [](const Node& node) {
    return (node.op == Op::Store || node.op == Op::Exit) &&
           llvm::any_of(llvm::drop_begin(node.operands, node.op == Op::Store),
                        [](const Node* v) { return v->type == Type::Ptr; });
  };
  if (!contains(function.region(), gives_object)) return;
  const Provenance provenance(kernel.module, function);
  const auto check = [&](const Node& at, const Node* value) {
    for (const Origin& origin : provenance.origins(value))
      if (is_variable_in(function.region(), origin))
        kernel.report(at.location,
                      {Diagnostic::ViewEscape, describe(*origin.node) + " outlives the function that made it"});
  };
  walk(function.region(), [&](const Node& node) {
    if (node.op == Op::Exit && node.owner == &function.body())
      for (const Node* value : node.operands) check(node, value);
    if (node.op == Op::Store &&
        llvm::any_of(provenance.origins(node.operand(0)), [](const Origin& o) { return o.op == Op::Parameter; }))
      check(node, node.operand(2));
  });
}

}  // namespace kc::frontend
