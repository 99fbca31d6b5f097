#include "compiler/ir/open_module.hpp"

#include <algorithm>

#include "compiler/ir/bytes.hpp"
#include "compiler/ir/text.hpp"

namespace kc::ir {
namespace {

/// Calls `number` or `text` on each member that is stored, so that writing and reading cannot disagree.
template <class Field>
void for_each_member(Field& field, const auto& number, const auto& text) {
  const auto numbers = [&](auto&... members) { (number(members), ...); };
  numbers(field.kind, field.role, field.is_capture, field.offset, field.size, field.unit, field.element_size,
          field.rank, field.source, field.length, field.referent, field.signature);
  text(field.name);
  text(field.refusal);
}

}  // namespace

const HostLayout& HostTypes::layout(std::size_t number) {
  std::optional<HostLayout>& known = layouts[number];
  if (!known) known = describe(number);
  return *known;
}

void HostTypes::complete_classes() {
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    if (!layouts[i]->is_incomplete) continue;
    const auto definition = std::ranges::find_if(layouts, [&](const std::optional<HostLayout>& other) {
      return !other->is_incomplete && other->type_name == layouts[i]->type_name;
    });
    if (definition == layouts.end()) continue;
    layouts[i] = *definition;
    follow_pointers_to(i);
  }
}

void HostTypes::follow_pointers_to(std::size_t layout) {
  for (std::optional<HostLayout>& holder : layouts)
    for (HostField& field : holder->fields)
      if (field.kind == HostField::Kind::Opaque && field.referent == layout) field.kind = HostField::Kind::Pointer;
}

std::string to_bytes(const Module& code, HostTypes& types, const std::vector<std::string>& mistakes,
                     std::int64_t signature) {
  for (std::size_t i = 0; i < types.layouts.size(); ++i) types.layout(i);  // Describing one may add others.
  ByteWriter out;
  const auto number = [&](auto value) { out.number(static_cast<std::uint64_t>(value)); };
  const auto text = [&](const std::string& value) { out.text(value); };
  text(print(code));
  out.list(types.objects, [&](const HostTypes::Object& object) {
    number(object.layout);
    text(object.name);
  });
  out.list(types.layouts, [&](const std::optional<HostLayout>& layout) {
    text(layout->type_name);
    number(layout->size);
    number(layout->is_cast_down);
    number(layout->is_incomplete);
    out.list(layout->fields, [&](const HostField& field) {
      for_each_member(field, number, text);
      number(field.flag.value_or(-1));
    });
  });
  out.list(mistakes, text);
  number(signature);
  return std::move(out.bytes);
}

OpenModule OpenModule::from_bytes(std::string_view bytes) {
  ByteReader in{bytes};
  const auto integer = [&] { return static_cast<std::int64_t>(in.number()); };
  const auto read_field = [&] {
    HostField field;
    for_each_member(
        field, [&]<class T>(T& value) { value = static_cast<T>(in.number()); },
        [&](std::string& value) { value = in.text(); });
    if (const std::int64_t flag = integer(); flag >= 0) field.flag = flag;
    return field;
  };
  OpenModule read{.code = parse(in.view())};
  in.list(read.types.objects, [&] { return HostTypes::Object{in.number(), in.text()}; });
  for (std::uint64_t count = in.number(); count > 0; --count) {
    HostLayout layout{in.text(), integer(), in.flag(), in.flag()};
    in.list(layout.fields, read_field);
    read.types.layouts.emplace_back(std::move(layout));
  }
  in.list(read.mistakes, [&] { return in.text(); });
  read.signature = integer();
  return read;
}

}  // namespace kc::ir
