#include <fmt/core.h>

#include <algorithm>

#include "compiler/transforms/captures.hpp"

namespace kc::transforms {

using namespace ir;
using analysis::Interval;
using Path = HostObject::Path;

namespace {

/// The value of an offset that is constant once its checks have passed.
std::optional<std::int64_t> checked_constant(const Node* offset) {
  std::int64_t sum = 0;
  for (; offset->kind() == Kind::Check || offset->has_constant(Op::Add); offset = offset->operand(0))
    sum += offset->op == Op::Add ? offset->operand(1)->integer() : 0;
  return offset->is_constant() ? std::optional(sum + offset->integer()) : std::nullopt;
}

std::int64_t offset_in_element(const Node& access, const HostField& sequence) {
  const std::int64_t size = sequence.element_size;
  return (checked_constant(access.operand(1)).value_or(0) % size + size) % size;
}

}  // namespace

std::vector<const HostField*> HostObjects::fields_in(std::size_t object, Interval bytes) const {
  std::vector<const HostField*> found;
  for (const HostField& field : layout(object).fields)
    if (bytes.overlaps({field.offset, field.offset + field.size - 1})) found.push_back(&field);
  return found;
}

const HostField* HostObjects::field_of(const Node& load) const {
  const std::int64_t offset = load.operand(1)->integer();
  const std::vector<const HostField*> fields = fields_in(load.operand(0)->immediate, {offset, offset});
  return fields.empty() ? nullptr : fields[0];
}

bool HostObjects::is_derived_part(std::size_t object, Interval bytes) const {
  return (layout(object).is_cast_down || bytes.low >= layout(object).size) && fields_in(object, bytes).empty();
}

std::optional<std::size_t> HostObjects::checked_object(const Node& check) const {
  if (check.op != Op::CheckPointer) return std::nullopt;
  const std::function<const Argument*(const Node*, int)> presence = [&](const Node* value,
                                                                        int depth) -> const Argument* {
    if (value->op == Op::Argument && module_.arguments[value->immediate].source == Source::Presence)
      return &module_.arguments[value->immediate];
    if (depth == 0 || value->kind() != Kind::Pure || value->type != Type::I64) return nullptr;
    for (const Node* operand : value->operands)
      if (const Argument* found = operand->type == Type::I64 ? presence(operand, depth - 1) : nullptr) return found;
    return nullptr;
  };
  const Argument* bound = presence(check.operand(1), 6);
  return bound ? std::optional(bound->object) : std::nullopt;
}

bool HostObjects::is_within(const Node& check, std::size_t object) const {
  const Node* position = check.operand(0);
  return position->is_constant() && position->integer() >= 0 && position->integer() < layout(object).size;
}

std::size_t HostObjects::find(const HostObject& path, HostTypes::Object type) {
  for (std::size_t i = 1; i < module_.objects.size(); ++i)
    if (module_.objects[i] == path && types_.objects[i].layout == type.layout) return i;
  module_.objects.push_back(path);
  types_.objects.push_back(std::move(type));
  return module_.objects.size() - 1;
}

std::size_t HostObjects::part_of(std::size_t parent, std::int64_t offset, std::size_t layout) {
  const std::vector<const HostField*> fields = fields_in(parent, {offset, offset});
  return find({parent, offset, Path::Part}, {layout, name_of(parent, fields.empty() ? nullptr : fields[0])});
}

const HostField* HostObjects::sequence_of(const Node& pointer) const {
  if (pointer.op != Op::Argument) return nullptr;
  const Argument& buffer = module_.arguments[pointer.immediate];
  if (buffer.role != Role::Buffer || buffer.source == Source::Bytes) return nullptr;
  return fields_in(buffer.object, {buffer.offset, buffer.offset})[0];
}

bool HostObjects::follows_element(const Node& access) const {
  if ((access.op != Op::Load && access.op != Op::View)) return false;
  const HostField* sequence = sequence_of(*access.operand(0));
  if (!sequence || !checked_constant(access.operand(1))) return false;
  const std::int64_t offset = offset_in_element(access, *sequence);
  return access.op == Op::View || !sequence->refusal.empty() ||
         std::ranges::any_of(types_.layout(sequence->referent).fields, [&](const HostField& field) {
           return field.kind != HostField::Kind::Data && field.offset <= offset && offset < field.offset + field.size;
         });
}

HostObjects::Element HostObjects::element_of(Builder& b, const Node& access) {
  const HostField& sequence = *sequence_of(*access.operand(0));
  const std::size_t holder = module_.arguments[access.operand(0)->immediate].object;
  const std::int64_t offset = offset_in_element(access, sequence),
                     start = *checked_constant(access.operand(1)) - offset;
  const std::string name = name_of(holder, &sequence);
  const std::size_t first = find({holder, sequence.offset, Path::Pointer}, {sequence.referent, name});
  return {find({first, start, Path::Part},
               {sequence.referent, fmt::format("{}[{}]", name, start / sequence.element_size), sequence.declared}),
          offset, b.compare(Op::ULt, b.i64(start), value_at(b, holder, sequence, sequence.offset, Type::I64, 3))};
}

Node* HostObjects::value_at(Builder& b, std::size_t object, const HostField& field, std::int64_t offset, Type type,
                            std::uint64_t pointer_part) {
  Argument wanted{.name = name_of(object, &field),
                  .role = field.role,
                  .type = type,
                  .object = object,
                  .offset = offset,
                  .flag = field.flag};
  switch (field.kind) {
    case HostField::Kind::Zero: return b.constant(type, 0);
    case HostField::Kind::Elements:
      if (pointer_part == 3) {
        Node* count = b.i64(field.length);
        if (field.length < 0)
          count = value_at(b, object, *fields_in(object, {offset + 8, offset + 8})[0], offset + 8, type, 1);
        return b.mul(count, b.i64(field.element_size));
      }
      if (pointer_part > 0) return b.i64(0);
      wanted.source = field.source;
      wanted.length = field.length;
      [[fallthrough]];
    case HostField::Kind::Buffer:
      wanted.role = Role::Buffer;
      wanted.size = field.element_size;
      wanted.rank = field.rank;
      return argument(b, wanted);
    case HostField::Kind::Count:
      wanted.source = Source::Vector;
      wanted.length = field.element_size;
      return argument(b, wanted);
    case HostField::Kind::Reference:
    case HostField::Kind::Pointer: {
      const Path path = field.kind == HostField::Kind::Pointer ? Path::Pointer : Path::Reference;
      const std::size_t referent = find({object, field.offset, path}, {field.referent, wanted.name, field.declared});
      if (pointer_part == 0) return b.function().leaf(Op::Capture, Type::Ptr, referent);
      if (pointer_part < 3) return b.i64(0);
      if (path == Path::Reference) return b.i64(layout(referent).size);
      return argument(b, {.name = wanted.name + ".bytes",
                          .type = Type::I64,
                          .object = referent,
                          .source = Source::Presence,
                          .length = layout(referent).size});
    }
    default:
      if (field.size > size_of(type)) wanted.name += fmt::format(".{}", (offset - field.offset) / size_of(type));
      return argument(b, wanted);
  }
}

Node* HostObjects::is_present(Builder& b, std::size_t object) {
  if (path(object).path != Path::Pointer) return b.boolean(true);
  return argument(
      b,
      {.name = name_of(object, nullptr), .type = Type::I1, .object = object, .source = Source::Presence, .length = 1});
}

Node* HostObjects::host_address(Builder& b, const Node& pointer) {
  if (pointer.op == Op::Capture)
    return argument(b, {.name = name_of(pointer.immediate, nullptr) + ".address",
                        .type = Type::I64,
                        .object = pointer.immediate,
                        .source = Source::Address});
  const Argument& buffer = module_.arguments[pointer.immediate];
  return argument(b, {.name = buffer.name + ".address",
                      .type = Type::I64,
                      .object = buffer.object,
                      .offset = buffer.offset,
                      .flag = buffer.flag,
                      .source = buffer.source == Source::Bytes ? Source::Data : Source::Bytes});
}

Node* HostObjects::table(Builder& b, std::size_t object, std::int64_t first, Interval used) {
  const auto fields = fields_in(object, used);
  const std::int64_t end = std::clamp<std::int64_t>(used.high, first, layout(object).size - 1) + 1;
  return argument(
      b, {fields.empty() ? "table" : name_of(object, fields[0]), Role::Table, Type::Ptr, object, first, end - first});
}

Problem HostObjects::problem(Problem::Kind kind, const Node& at, std::size_t object, const HostField* field,
                             std::string_view rest) const {
  const std::string name = name_of(object, field), subject = name.empty() ? "a capture" : fmt::format("'{}'", name);
  const unsigned declared = field && field->declared ? field->declared : types_.objects[object].declared;
  return {kind,
          at.location,
          fmt::format("{} {}", subject, rest),
          name,
          name.empty() ? 0 : declared,
          subject + " is declared here"};
}

std::string HostObjects::name_of(std::size_t object, const HostField* field) const {
  const std::string& outer = types_.objects[object].name;
  if (!field || field->name.empty()) return outer;
  if (field->is_capture || outer.empty()) return field->name;
  return outer + (field->name[0] == '[' ? "" : ".") + field->name;
}

Node* HostObjects::argument(Builder& b, const Argument& wanted) {
  return b.function().leaf(Op::Argument, wanted.type, find_or_append(module_.arguments, wanted));
}

}  // namespace kc::transforms
