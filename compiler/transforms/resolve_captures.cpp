#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compiler/analysis/provenance.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/transforms/captures.hpp"

namespace kc::transforms {

using namespace ir;
using analysis::Interval;
using FieldKind = HostField::Kind;
using Path = HostObject::Path;

namespace {

/// Only references or pointers that form a cycle need more rounds than this.
constexpr int max_copy_rounds = 8;

bool reads_pointer(const Node& load) { return load.type == Type::Ptr || load.immediate != 0; }

bool is_at_known_place(const Node& node) {
  return node.operand(0)->op == Op::Capture && node.operand(1)->is_constant();
}

bool is_null_test(const Node& node) {
  return (node.op == Op::Eq || node.op == Op::Ne) && node.operand(0)->op == Op::Capture &&
         node.operand(1)->is_constant();
}

/// Why a load of a pointer's part cannot become an argument, if it cannot.
std::optional<std::string> refusal_of(const HostField& field, const Node& load) {
  if (field.kind == FieldKind::Opaque) return field.refusal;
  if (field.kind == FieldKind::Data && reads_pointer(load) && load.operand(1)->is_constant())
    return "is a union that may hold a view or a pointer, and a launch cannot tell whether it does: use one "
           "std::optional, or an Array that may be empty";
  if (field.kind == FieldKind::Function) return std::string(chosen_callee_refusal);
  return std::nullopt;
}

/// Whether a launch can compute the value from its arguments, in no more than `budget` operations.
bool is_known_at_launch(const Node& value, int& budget) {
  if (value.is_constant() || value.op == Op::Argument) return value.type != Type::Ptr;
  return budget-- > 0 && (value.kind() == Kind::Pure || value.kind() == Kind::Check) &&
         std::ranges::all_of(value.operands, [&](const Node* operand) { return is_known_at_launch(*operand, budget); });
}

}  // namespace

class ReadResolver : public Rewriter {
 public:
  ReadResolver(const Function& source, Builder& builder, CaptureResolver& owner)
      : Rewriter(source, builder), owner_(owner), objects_(owner.objects) {
    walk(source.region(), [&](const Node& node) {
      if (const Node* selector = owner.find_value ? owner.selector_of(node) : nullptr) selectors_.insert(selector);
    });
  }

 private:
  void rewrite(const Node& node) override {
    Builder& b = builder();
    if (selectors_.contains(&node)) return bind(&node, b.constant(node.type, owner_.find_value(node).value_or(0)));
    if (const auto object = objects_.checked_object(node); object && objects_.is_within(node, *object)) {
      Rewriter::rewrite(node);
      return bind(&node, mapped(node.operand(0)));  // The check is only for null, so the place is a constant.
    }
    if (!owner_.can_resolve(node) || owner_.selector_of(node)) return Rewriter::rewrite(node);
    if (objects_.follows_element(node)) return bind(&node, read_element(node));
    if (const auto site = owner_.site_of(node); site && site->kind != CalleeSite::Kind::Symbol)
      return bind(&node, callee_part(*site, node));
    if (node.op == Op::CallPointer && !owner_.site_of(node)) return drop_call(node);
    if (node.op == Op::Virtual) return bind(&node, node.operand(0)->is_constant() ? mapped(node.operand(0)) : stub({}));
    if (owner_.compares_host_addresses(node)) {
      Node* first = objects_.host_address(b, *node.operand(0)->operand(0));
      return bind(&node, b.emit(node.op, node.type, {first, objects_.host_address(b, *node.operand(1)->operand(0))}));
    }
    if (node.op == Op::View)
      return bind(&node, b.function().leaf(
                             Op::Capture, Type::Ptr,
                             objects_.part_of(node.operand(0)->immediate, node.operand(1)->integer(), node.immediate)));
    if (is_null_test(node) && !owner_.site_of(node)) {
      Node* is_present = objects_.is_present(b, node.operand(0)->immediate);
      return bind(&node, node.op == Op::Ne ? is_present : b.negate(is_present));
    }
    // A cast to a base tests a pointer's bounds, to leave a null one as it is. A host pointer's offset does not matter.
    if (node.op == Op::Eq && node.operand(0)->op == Op::Argument) return bind(&node, b.boolean(false));
    if (node.op != Op::Load || node.operand(0)->op != Op::Capture) return Rewriter::rewrite(node);
    bind(&node, value_of(node));
  }

  Node* rewrite_leaf(const Node& leaf) override {
    if (leaf.op == Op::Capture && owner_.find_callee && objects_.path(leaf.immediate).path == Path::Function)
      return pointer_to(owner_.find_callee({CalleeSite::Kind::Symbol, leaf.immediate}));
    return Rewriter::rewrite_leaf(leaf);
  }

  Node* value_of(const Node& load) {
    Builder& b = builder();
    const std::size_t object = load.operand(0)->immediate;
    const Node* offset = load.operand(1);
    if (offset->is_constant()) {
      const HostField* field = objects_.field_of(load);
      return field ? objects_.value_at(b, object, *field, offset->integer(), load.type, load.immediate)
                   : b.undefined(load.type);
    }
    const Interval used = analysis::touched_bytes(load);
    const std::int64_t first =
        std::clamp<std::int64_t>(used.low, 0, objects_.layout(object).size - 1) / max_alignment * max_alignment;
    return b.load(load.type, objects_.table(b, object, first, used), b.sub(mapped(offset), b.i64(first)));
  }

  Node* read_element(const Node& access) {
    Builder& b = builder();
    const auto [element, offset, is_there] = objects_.element_of(b, access);
    if (owner_.find_value(*is_there) == 0) return b.constant(access.type, 0);
    return b.emit(access.op, access.type, {b.function().leaf(Op::Capture, Type::Ptr, element), b.i64(offset)},
                  access.immediate);
  }

  /// The offset of a pointer to a function holds the function's signature.
  Node* callee_part(const CalleeSite& site, const Node& node) {
    const Callee callee = owner_.find_callee(site);
    if (node.type == Type::Ptr) return pointer_to(callee);
    return builder().i64(node.immediate == 1 ? callee.signature.value_or(objects_.field_of(node)->signature) : 0);
  }

  Node* pointer_to(const Callee& callee) {
    if (callee.is_null) return builder().constant(Type::Ptr, 0);
    return callee.function ? builder().function().leaf(Op::FunctionRef, Type::Ptr, *callee.function)
                           : stub(callee.mistake);
  }

  Node* stub(std::optional<std::size_t> mistake) {
    auto found = std::ranges::find_if(owner_.stubs_, [&](const auto& entry) { return entry.second == mistake; });
    if (found == owner_.stubs_.end()) {
      found = owner_.stubs_.emplace(owner_.module_.globals.size(), mistake).first;
      owner_.module_.globals.push_back({"callee", std::string(1, '\0')});
    }
    return builder().function().leaf(Op::Global, Type::Ptr, found->first);
  }

  void drop_call(const Node& call) {
    Builder& b = builder();
    const Node* callee = call.operand(0);
    if (callee->is_constant())
      b.emit(Op::Require, Type::Void, {b.boolean(false)}, static_cast<std::uint64_t>(Fault::Null),
             "the function that is called");
    if (const auto mistake = callee->op == Op::Global ? owner_.stubs_.at(callee->immediate) : std::nullopt)
      b.emit(Op::Invalid, Type::Void, {}, *mistake);
    for (const Node* result : call.results) bind(result, b.undefined(result->type));
  }

  CaptureResolver& owner_;
  HostObjects& objects_;
  std::set<const Node*> selectors_;
};

std::optional<CalleeSite> CaptureResolver::site_of(const Node& node) const {
  using enum CalleeSite::Kind;
  for (const Node* operand : node.operands)
    if (operand->op == Op::Capture && objects.path(operand->immediate).path == Path::Function)
      return CalleeSite{Symbol, operand->immediate};
  if ((node.op != Op::Load && node.op != Op::Virtual) || !is_at_known_place(node)) return std::nullopt;
  const std::size_t object = node.operand(0)->immediate;
  if (node.op == Op::Virtual) return CalleeSite{Virtual, object, node.operand(1)->integer(), node.immediate};
  const HostField* field = objects.field_of(node);
  if (!field || field->kind != FieldKind::Function) return std::nullopt;
  return CalleeSite{field->size > 8 ? MemberPointer : Pointer, object, field->offset};
}

// In `laws[mode]->stress(f)`, the part of the element's offset that depends on `mode`.
const Node* CaptureResolver::selector_of(const Node& call) const {
  if (call.op != Op::CallPointer && call.op != Op::Virtual) return nullptr;
  const auto is_read = [](const Node* node) {
    return node->op == Op::Load || node->op == Op::Virtual || node->op == Op::View;
  };
  const Node* first = &call;
  while (is_read(first->operand(0))) first = first->operand(0);
  if (!is_read(first) || (first->operand(0)->op != Op::Capture && !objects.sequence_of(*first->operand(0))))
    return nullptr;
  const Node* offset = first->operand(1);
  while (offset->has_constant(Op::Add) || offset->kind() == Kind::Check) offset = offset->operand(0);
  int budget = 64;
  return offset->kind() == Kind::Pure && is_known_at_launch(*offset, budget) ? offset : nullptr;
}

// A host object may be the same as another, or be an element of a buffer. Its copy on the device is neither.
bool CaptureResolver::compares_host_addresses(const Node& node) const {
  const auto is_object = [](const Node* value) {
    return value->op == Op::Bitcast && value->operand(0)->op == Op::Capture;
  };
  const auto is_on_host = [&](const Node* value) {
    return is_object(value) || (value->op == Op::Bitcast && value->operand(0)->op == Op::Argument &&
                                module_.arguments[value->operand(0)->immediate].role == Role::Buffer);
  };
  return node.kind() == Kind::Pure && node.operands.size() == 2 && std::ranges::any_of(node.operands, is_object) &&
         std::ranges::all_of(node.operands, is_on_host);
}

bool CaptureResolver::can_resolve(const Node& node) const {
  if (needs_launch(node)) return find_callee != nullptr;
  if (is_null_test(node) || compares_host_addresses(node)) return true;
  if (node.op == Op::Eq && node.operand(0)->op == Op::Argument && node.operand(1)->is(0))
    return module_.arguments[node.operand(0)->immediate].source == Source::Presence &&
           node.operand(0)->type == Type::I64;
  if (node.op == Op::View) return is_at_known_place(node);
  if (node.op == Op::CallPointer || node.op == Op::Virtual) {
    // What a dropped call would have returned is undefined, and calls through that are dropped too.
    const Node* callee = node.operand(0);
    const bool drops_calls = std::ranges::any_of(stubs_, [](const auto& stub) { return !stub.second; });
    if (callee->op == Op::Undefined) return drops_calls;
    const bool is_stub = node.op == Op::CallPointer && callee->op == Op::Global && stubs_.contains(callee->immediate);
    return find_callee && (callee->is_constant() || is_stub);
  }
  if (node.op != Op::Load || node.operand(0)->op != Op::Capture) return false;
  const std::size_t object = node.operand(0)->immediate;
  const Interval bytes = analysis::touched_bytes(node);
  if (objects.is_derived_part(object, bytes)) return false;
  const std::vector<const HostField*> fields = objects.fields_in(object, bytes);
  if (node.operand(1)->is_constant())
    return std::ranges::none_of(fields, [&](const HostField* field) { return refusal_of(*field, node).has_value(); });
  return !reads_pointer(node) &&
         std::ranges::all_of(fields, [](const HostField* field) { return field->kind == FieldKind::Data; });
}

bool CaptureResolver::resolve(Function& function) {
  const auto is_settled_check = [&](const Node* value) {
    const std::optional<std::size_t> object = objects.checked_object(*value);
    return object && objects.is_within(*value, *object);
  };
  const auto has_work = [&](const Node& node) {
    return can_resolve(node) || std::ranges::any_of(node.operands, is_settled_check);
  };
  bool changed = false;
  for (simplify_(function); contains(function.region(), has_work); simplify_(function)) {
    rewrite_with<ReadResolver>(function, *this);
    changed = true;
  }
  return changed;
}

bool CaptureResolver::resolve_all() {
  bool changed = false;
  // NOLINTNEXTLINE(modernize-loop-convert): resolving a callee appends.
  for (std::size_t i = 0; i < module_.functions.size(); ++i) changed |= resolve(module_.functions[i]);
  return changed;
}

bool CaptureResolver::is_open() const {
  return contains(module_, [&](const Node& node) { return needs_launch(node); });
}

bool CaptureResolver::needs_launch(const Node& node) const {
  return site_of(node) || selector_of(node) || objects.follows_element(node);
}

namespace {

/// For each host object that is still in use, the bytes that may be read.
using Reads = std::map<std::size_t, std::vector<Interval>>;

class ObjectCopier : public Rewriter {
 public:
  ObjectCopier(const Function& source, Builder& builder, HostObjects& objects, const Reads& reads)
      : Rewriter(source, builder), objects_(objects) {
    for (const auto& [object, ranges] : reads) {
      const auto is_it = [number = object](const Node* value) {
        return value->op == Op::Capture && value->immediate == number;
      };
      if (contains(source.region(), [&](const Node& node) { return std::ranges::any_of(node.operands, is_it); }))
        copies_[object] = builder.select(objects.is_present(builder, object), stand_in(object, ranges),
                                         builder.constant(Type::Ptr, 0));
    }
  }

 private:
  Node* rewrite_leaf(const Node& leaf) override {
    return leaf.op == Op::Capture ? copies_.at(leaf.immediate) : Rewriter::rewrite_leaf(leaf);
  }

  Node* stand_in(std::size_t object, const std::vector<Interval>& ranges) {
    Builder& b = builder();
    std::map<std::int64_t, const HostField*> fields;
    for (const Interval& range : ranges)
      for (const HostField* field : objects_.fields_in(object, range)) fields[field->offset] = field;
    const auto is_variable = [](const auto& entry) {
      return entry.second->kind == FieldKind::Data && entry.second->role == Role::Scalar;
    };
    if (!fields.empty() && std::ranges::all_of(fields, is_variable))
      return objects_.table(b, object, 0,
                            {fields.begin()->first, fields.rbegin()->first + fields.rbegin()->second->size - 1});
    Node* copy = b.emit(Op::Private, Type::Ptr, {b.i64(objects_.layout(object).size)}, max_alignment);
    for (const auto& [offset, field] : fields)
      copy_field(copy, b.function().leaf(Op::Capture, Type::Ptr, object), *field);
    return copy;
  }

  void copy_field(Node* to, Node* from, const HostField& field) {
    Builder& b = builder();
    Node* offset = b.i64(field.offset);
    const auto move = [&](Type type, Node* at, int part) { b.store(to, at, b.load(type, from, at, part), part); };
    const std::int64_t unit = size_of(field.unit);
    if (field.kind == FieldKind::Buffer) return move(Type::Ptr, offset, 0);
    if (field.kind == FieldKind::Count) return move(Type::I64, offset, 1);
    if (field.kind == FieldKind::Data || field.kind == FieldKind::Zero) {
      if (field.size == unit) return move(field.unit, offset, 0);
      return b.repeat(b.i64(field.size / unit), [&](Node* i) {
        Node* index = b.emit(Op::AssumeIndex, Type::I64, {i, b.i64(field.size / unit)});
        move(field.unit, b.add(b.mul(index, b.i64(unit)), offset), 0);
      });
    }
    const bool is_followed = field.kind != FieldKind::Opaque && field.kind != FieldKind::Function;
    for (int part = 0; part < pointer_part_count; ++part) {
      const Type type = part == 0 ? Type::Ptr : Type::I64;
      b.store(to, offset, is_followed ? b.load(type, from, offset, part) : b.constant(type, 0), part);
    }
  }

  HostObjects& objects_;
  std::map<std::size_t, Node*> copies_;
};

/// What is wrong with an access to a host object, if anything.
std::optional<Problem> problem_with(const Node& access, std::size_t object, const HostObjects& objects) {
  const Interval bytes = analysis::touched_bytes(access);
  const std::vector<const HostField*> fields = objects.fields_in(object, bytes);
  if (access.op != Op::Load) {
    Problem problem = objects.problem(Problem::Kind::SharedWrite, access, object, fields.empty() ? nullptr : fields[0],
                                      "is shared by every index of the launch, so a kernel cannot write to it: use "
                                      "kc::sum, or an atomic on an array");
    problem.topic.clear();
    return problem;
  }
  if (const std::string& base = objects.layout(object).type_name; objects.is_derived_part(object, bytes))
    return Problem{Problem::Kind::HostMemory, access.location,
                   fmt::format("this reads a derived class's member, but the object is captured as a '{}', and a "
                               "launch copies no more: cast it before the launch, and capture the result",
                               base),
                   base};
  for (const HostField* field : fields)
    if (const auto refusal = reads_pointer(access) ? refusal_of(*field, access) : std::nullopt)
      return objects.problem(
          field->kind == FieldKind::Function ? Problem::Kind::Unsupported : Problem::Kind::HostMemory, access, object,
          field, *refusal);
  return std::nullopt;
}

/// Adds the problems with the uses of host objects, and returns all other reads.
Reads remaining_reads(const Module& module, const HostObjects& objects, std::vector<Problem>& problems) {
  Reads reads;
  const analysis::Provenance provenance(module, module.entry());
  walk(module, [&](const Node& node) {
    for (const Node* operand : node.operands)
      if (operand->op == Op::Capture) reads[operand->immediate];
    if (const auto object = objects.checked_object(node); object && !objects.is_within(node, *object))
      problems.push_back(
          objects.problem(Problem::Kind::HostMemory, node, *object, nullptr,
                          "points to host memory of unknown length: use a std::span, a std::vector or a kc::Array"));
    if (!node.accesses_memory()) return;
    for (const analysis::Origin& origin : provenance.origins(node.operand(0))) {
      if (origin.op == Op::Argument) {
        const Argument& buffer = module.arguments[origin.number];
        for (const HostField* field : objects.fields_in(buffer.object, {buffer.offset, buffer.offset}))
          if (field->kind == FieldKind::Elements && !field->refusal.empty())
            problems.push_back(objects.problem(Problem::Kind::HostMemory, node, buffer.object, field, field->refusal));
      }
      if (origin.op != Op::Capture) continue;
      if (auto problem = problem_with(node, origin.number, objects)) problems.push_back(std::move(*problem));
      reads[origin.number].push_back(analysis::touched_bytes(node));
    }
  });
  return reads;
}

/// Drops the arguments and objects that folding has left unused. The rest go by name, so that the order in which a
/// lambda happens to mention its captures does not show in the code.
void renumber_arguments(Module& module) {
  std::set<std::size_t> used;
  walk(module, [&](const Node& node) {
    for (const Node* operand : node.operands)
      if (operand->op == Op::Argument) used.insert(operand->immediate);
  });
  std::vector<std::size_t> order(used.begin(), used.end());
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(std::string_view(module.arguments[i].name), i); });

  const std::vector<HostObject> objects = std::exchange(module.objects, {{}});
  std::map<std::size_t, std::size_t> object_numbers{{0, 0}};
  const std::function<std::size_t(std::size_t)> keep = [&](std::size_t object) {
    if (!object_numbers.contains(object)) {
      const std::size_t parent = keep(objects[object].parent);
      object_numbers[object] = module.objects.size();
      module.objects.emplace_back(objects[object]).parent = parent;
    }
    return object_numbers[object];
  };
  const std::vector<Argument> arguments = std::exchange(module.arguments, {});
  std::vector<std::size_t> numbers(arguments.size());
  for (const std::size_t old : order) {
    numbers[old] = module.arguments.size();
    module.arguments.emplace_back(arguments[old]).object = keep(arguments[old].object);
  }
  for (Function& function : module.functions)
    walk(function.region(), [&](Node& node) {
      for (Node*& operand : node.operands)
        if (operand->op == Op::Argument)
          operand = function.leaf(Op::Argument, operand->type, numbers[operand->immediate]);
    });
}

}  // namespace

std::vector<Problem> CaptureResolver::finish() {
  std::vector<Problem> problems;
  for (int round = 0;; ++round) {
    const Reads reads = remaining_reads(module_, objects, problems);
    if (reads.empty() || !problems.empty()) break;
    if (round == max_copy_rounds)
      return {{Problem::Kind::HostMemory, nullptr,
               "the kernel follows a chain of references or pointers in host memory: put the nodes in an array, and "
               "link them by index"}};
    for (Function& function : module_.functions) rewrite_with<ObjectCopier>(function, objects, reads);
    resolve_all();
  }
  if (problems.empty()) renumber_arguments(module_);
  return problems;
}

}  // namespace kc::transforms
