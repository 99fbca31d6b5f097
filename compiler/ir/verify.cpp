#include "compiler/ir/verify.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace kc::ir {
namespace {

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void require(bool holds, const char* otherwise) {
  if (!holds) throw Violation(otherwise);
}

/// Matches types against the letters of a signature in opcodes.def.
class SignatureMatcher {
 public:
  bool matches(char letter, Type type) {
    switch (letter) {
      case '-': return type == Type::Void;
      case 'b': return type == Type::I1;
      case 'h': return type == Type::I16;
      case 'w': return type == Type::I32;
      case 'l': return type == Type::I64;
      case 's': return type == Type::F32;
      case 'p': return type == Type::Ptr;
      case 'T': return (is_integer(type) || is_float(type)) && is_same(own_, type);
      case 'I': return is_integer(type) && is_same(own_, type);
      case 'F': return is_float(type) && is_same(own_, type);
      case 'A': return type != Type::Void && is_same(own_, type);
      case 'i': return is_integer(type) && is_same(free_, type);
      case 'f': return is_float(type) && is_same(free_, type);
      default: return is_same(free_, type);
    }
  }

 private:
  static bool is_same(Type& variable, Type type) {
    if (variable == Type::Void) variable = type;
    return variable == type;
  }

  Type own_ = Type::Void, free_ = Type::Void;
};

void check_signature(const Node& node) {
  std::string_view letters = info(node.op).signature;
  SignatureMatcher matcher;
  require(matcher.matches(letters[0], node.type), "has the wrong type");
  letters.remove_prefix(2);
  const bool open = letters.ends_with('*');
  letters.remove_suffix(open ? 1 : 0);
  require(open ? node.operands.size() >= letters.size() : node.operands.size() == letters.size(),
          "has the wrong number of operands");
  for (std::size_t i = 0; i < letters.size(); ++i)
    require(matcher.matches(letters[i], node.operand(i)->type), "has an operand of the wrong type");
}

bool all_have_type(std::span<Node* const> values, Type type) {
  return std::ranges::all_of(values, [&](const Node* value) { return value->type == type; });
}

class FunctionVerifier {
 public:
  FunctionVerifier(const Module& module, const Function& function)
      : module_(module), function_(function), visible_(function) {}

  void run() {
    try {
      check_regions(function_.body());
    } catch (const Violation& problem) {
      const std::string line = current_->location ? fmt::format(" from line {}", current_->location->line) : "";
      throw Violation(fmt::format("{}{} in {} {}", info(current_->op).text, line, function_.name(), problem.what()));
    }
  }

 private:
  void show(const Values& values, bool visible) {
    for (const Node* value : values) visible_[value] = visible;
  }

  void check_regions(const Node& construct) {
    enclosing_.push_back(&construct);
    show(construct.parameters, true);
    for (const Region& region : construct.regions) {
      current_ = &construct;
      require(!region.empty() && region.back()->kind() == Kind::Terminator, "has a region with no terminator");
      for (const Node* node : region) {
        current_ = node;
        require(node->kind() != Kind::Terminator || node == region.back(), "is not last in its region");
        check_node(*node);
        if (!node->regions.empty()) check_regions(*node);
        visible_[node] = node->type != Type::Void;
        show(node->results, true);
      }
      show(region, false);
      for (const Node* node : region) show(node->results, false);
    }
    show(construct.parameters, false);
    enclosing_.pop_back();
  }

  void check_leaf(const Node& leaf) const {
    check_signature(leaf);
    const std::uint64_t n = leaf.immediate;
    switch (leaf.op) {
      case Op::Constant: return require(leaf.type != Type::Ptr || n == 0, "uses an address as a constant");
      case Op::Argument:
        return require(n < module_.arguments.size() && module_.arguments[n].type == leaf.type, "uses no such argument");
      case Op::Global: return require(n < module_.globals.size(), "uses no such global");
      case Op::Capture: return require(n < module_.objects.size(), "uses no such object");
      case Op::FunctionRef: return require(n < module_.functions.size(), "uses no such function");
      case Op::Partial:
        return require(
            n < 2 * module_.accumulator.size() && module_.accumulator[n % module_.accumulator.size()] == leaf.type,
            "uses no such part of a total");
      case Op::LaunchIndex:
      case Op::LaunchExtent:
      case Op::ThreadIndex:
      case Op::BoxFirst:
      case Op::BoxLast: return require(n < module_.index_limits.size(), "uses no such axis");
      default: return;
    }
  }

  void check_node(const Node& node) const {
    require(node.kind() != Kind::Leaf && node.kind() != Kind::RegionValue, "cannot stand in a region");
    for (const Node* operand : node.operands) {
      require(operand->type != Type::Void, "uses something that has no value");
      if (operand->kind() == Kind::Leaf) {
        check_leaf(*operand);
      } else {
        require(visible_.covers(operand) && visible_[operand], "uses a value outside its region");
      }
    }
    check_signature(node);
    const bool is_call = node.op == Op::Call || node.op == Op::CallPointer || node.op == Op::LoadVector;
    require(node.results.empty() || is_call || node.kind() == Kind::Construct, "cannot have results");
    require(node.parameters.empty() || node.op == Op::Loop, "cannot have parameters");
    check_particulars(node);
  }

  void check_particulars(const Node& node) const {
    const auto gives = [&](const Values& region_values) { return types_of(node.operands) == types_of(region_values); };
    const int growth = node.operands.empty() ? 0 : width_of(node.type) - width_of(node.operand(0)->type);
    switch (node.op) {
      case Op::Trunc: return require(growth < 0, "does not narrow");
      case Op::SExt:
      case Op::ZExt: return require(growth > 0, "does not widen");
      case Op::FCast: return require(growth != 0, "does not change the type");
      case Op::Bitcast: return require(growth == 0, "changes the width");
      case Op::Math:
        return require(
            node.operands.size() == math_functions()[node.immediate].arity && all_have_type(node.operands, node.type),
            "has the wrong operands");
      case Op::Load:
      case Op::Store: return require(node.immediate < pointer_part_count, "names no such part of a pointer");
      case Op::LoadVector:
      case Op::StoreVector:
        return require(node.vector_length() > 0 && all_have_type(node.results, node.accessed_type()) &&
                           all_have_type(std::span(node.operands).subspan(2), node.accessed_type()),
                       "does not move elements of one type");
      case Op::Private:
      case Op::Shared:
        return require(std::has_single_bit(node.immediate) && node.immediate <= max_alignment, "has a bad alignment");
      case Op::CheckPointer: return require(node.immediate > 0, "checks no bytes");
      case Op::Require:
        return require(node.operands.size() <= 1 + max_fault_values &&
                           all_have_type(std::span(node.operands).subspan(1), Type::I64),
                       "has the wrong values");
      case Op::Call: {
        require(node.immediate < module_.functions.size(), "calls no such function");
        const Node& callee = module_.functions[node.immediate].body();
        return require(gives(callee.parameters) && types_of(node.results) == types_of(callee.results),
                       "does not match its callee");
      }
      case Op::GroupShape:
        return require(std::ssize(node.operands) == module_.rank() && all_have_type(node.operands, Type::I64),
                       "does not give an extent for each axis");
      case Op::Yield: return require(types_of(node.operands) == module_.accumulator, "does not give a total");
      case Op::Loop: return require(gives(node.parameters), "does not start its parameters");
      case Op::Exit:
        require(std::ranges::find(enclosing_, node.owner) != enclosing_.end(), "leaves a construct that it is not in");
        return require(gives(node.owner->results), "does not give its construct's results");
      case Op::Next:
        require(enclosing_.back()->op == Op::Loop, "does not end a loop's body");
        return require(gives(enclosing_.back()->parameters), "does not give its loop's parameters");
      default: return;
    }
  }

  const Module& module_;
  const Function& function_;
  NodeMap<bool> visible_;
  std::vector<const Node*> enclosing_;
  const Node* current_ = nullptr;
};

void check_header(const Module& module) {
  require(!module.functions.empty(), "there is no function");
  require(module.rank() <= max_launch_rank, "the launch has too many axes");
  require(module.group.empty() || std::ssize(module.group) == module.rank(), "the group has the wrong rank");
  const auto is_extent = [](std::int64_t extent) { return extent > 0 && extent <= max_group_size; };
  require(std::ranges::all_of(module.group, is_extent) && module.group_size() <= max_group_size,
          "the group has a bad size");
  require(std::ranges::all_of(module.accumulator, [](Type part) { return is_integer(part) || is_float(part); }),
          "a total holds something that is no number");
  const auto& [coarsening, threads_per_index, is_narrow, is_square] = module.threads;
  require(coarsening.count >= 1 && coarsening.axis >= is_square && coarsening.axis < std::max(module.rank(), 1),
          "the coarsening is impossible");
  require(threads_per_index == 1 || threads_per_index == quarter_warp || threads_per_index == warp_size,
          "an index has an impossible number of threads");
  for (std::size_t i = 1; i < module.objects.size(); ++i)
    require(module.objects[i].parent < i &&
                (module.objects[i].offset >= 0 || module.objects[i].path == HostObject::Path::Part),
            "an object has no earlier parent");
  for (const Argument& argument : module.arguments) {
    require(argument.object < module.objects.size() && argument.offset >= 0 && argument.flag.value_or(0) >= 0,
            "an argument is in no object");
    const bool is_memory = argument.role == Role::Buffer || argument.role == Role::Table;
    require(argument.type != Type::Void && is_memory == (argument.type == Type::Ptr), "an argument has the wrong type");
    require(!argument.flag || argument.role != Role::Table, "a table has a flag");
    require(!is_memory || (argument.size > 0 && argument.rank >= 0), "an argument has no size");
  }
}

}  // namespace

std::optional<std::string> find_problem(const Module& module) {
  try {
    check_header(module);
    for (const Function& function : module.functions) FunctionVerifier(module, function).run();
  } catch (const Violation& problem) {
    return problem.what();
  }
  return std::nullopt;
}

void verify(const Module& module, std::string_view culprit) {
  if (const auto problem = find_problem(module))
    KC_UNREACHABLE(fmt::format("invalid IR after {}: {}", culprit, *problem));
}

}  // namespace kc::ir
