#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "compiler/ir/text.hpp"

namespace kc::ir {
namespace {

std::string constant_text(const Node& node) {
  if (node.type == Type::I1) return node.is(1) ? "1" : "0";
  if (!is_float(node.type)) return std::to_string(node.integer());
  const double value = as_real(node.type, node.immediate);
  if (!std::isfinite(value)) return fmt::format("#{:x}", node.immediate);
  return node.type == Type::F32 ? fmt::format("{}", as_f32(node.immediate)) : fmt::format("{}", value);
}

std::string immediate_text(const Node& node) {
  switch (info(node.op).immediate) {
    case Immediate::None: return "";
    case Immediate::Flag:
    case Immediate::PointerPart: return node.immediate ? fmt::format("[{}]", node.immediate) : "";
    case Immediate::Number: return fmt::format("[{}]", node.immediate);
    case Immediate::Math: return fmt::format("[{}]", math_functions()[node.immediate].name);
    case Immediate::Fault: return fmt::format("[{}]", fault_names[node.immediate]);
  }
  return "";
}

std::string types_text(const Types& types) {
  return fmt::to_string(fmt::join(types | std::views::transform(name_of), ", "));
}

class Printer {
 public:
  explicit Printer(Detail detail) : full_(detail == Detail::Full) {}

  std::string print(const Module& module) {
    if (full_) print_header(module);
    for (const Function& function : module.functions) print_function(function);
    std::string files;
    for (const std::string& file : files_) files += fmt::format("file {}\n", quote(file));
    return files + out_;
  }

 private:
  void print_header(const Module& module) {
    out_ += fmt::format("kernel {} [{}]{}\n", quote(module.name), fmt::join(module.index_limits, ", "),
                        location_text(module.location));
    if (!module.group.empty()) out_ += fmt::format("group [{}]\n", fmt::join(module.group, ", "));
    if (module.is_reduction()) out_ += fmt::format("total ({})\n", types_text(module.accumulator));
    const auto& [coarsening, threads_per_index, is_narrow, is_square] = module.threads;
    if (coarsening.count > 1) out_ += fmt::format("coarsened {} by {}\n", coarsening.axis, coarsening.count);
    if (is_square) out_ += "square\n";
    if (threads_per_index > 1) out_ += fmt::format("threads_per_index {}\n", threads_per_index);
    if (is_narrow) out_ += "narrow\n";
    for (const HostObject& object : std::span(module.objects).subspan(1)) {
      out_ += fmt::format("object {} {}", object.parent, object.offset);
      if (object.path != HostObject::Path::Reference)
        out_ += fmt::format(" as {}", path_names[static_cast<std::size_t>(object.path)]);
      out_ += object.symbol.empty() ? "\n" : fmt::format(" {}\n", quote(object.symbol));
    }
    for (const Argument& a : module.arguments) {
      out_ += fmt::format("argument {} {} {} {} {}", quote(a.name), role_names[static_cast<std::size_t>(a.role)],
                          name_of(a.type), a.object, a.offset);
      if (a.type == Type::Ptr) out_ += fmt::format(" {} {}", a.size, a.rank);
      if (a.source != Source::Bytes)
        out_ += fmt::format(" as {} {}", source_names[static_cast<std::size_t>(a.source)], a.length);
      if (a.is_privatised) out_ += " privatised";
      if (a.is_streamed) out_ += " streamed";
      out_ += a.flag ? fmt::format(" if {}\n", *a.flag) : "\n";
    }
    for (const Global& global : module.globals) {
      out_ += fmt::format("global {} \"", quote(global.name));
      for (const char byte : global.bytes) out_ += fmt::format("\\{:02x}", static_cast<unsigned char>(byte));
      out_ += "\"\n";
    }
  }

  std::string location_text(const Location& place, std::string_view word = "at") {
    if (!full_ || !place) return "";
    return fmt::format(" {} {}:{}:{}", word, find_or_append(files_, place->file), place->line, place->column);
  }

  std::string name_text(const Node& node) const {
    const bool is_text = node.type == Type::Void;
    return (full_ || is_text) && !node.name.empty() ? " " + quote(node.name) : "";
  }

  std::string define(const Node* value) {
    return fmt::format("%{}", numbers_.emplace(value, value_count_++).first->second);
  }

  std::string use(const Node* value) const {
    if (value->is_constant()) return fmt::format("{}:{}", constant_text(*value), name_of(value->type));
    if (value->kind() == Kind::Leaf)
      return fmt::format("{}{}:{}", info(value->op).text, immediate_text(*value), name_of(value->type));
    const auto found = numbers_.find(value);
    return found == numbers_.end() ? "%?" : fmt::format("%{}", found->second);
  }

  std::string definitions_text(const Values& region_values) {
    std::vector<std::string> texts;
    for (const Node* value : region_values)
      texts.push_back(fmt::format("{}:{}{}", define(value), name_of(value->type), name_text(*value)));
    return fmt::to_string(fmt::join(texts, ", "));
  }

  void print_function(const Function& function) {
    numbers_ = {{&function.body(), 0}};
    value_count_ = 0;
    label_count_ = 1;
    out_ += fmt::format("function {} ({}) ({}) {{\n", quote(full_ ? function.name() : ""),
                        definitions_text(function.body().parameters), types_text(types_of(function.body().results)));
    print_region(function.region(), 1);
    out_ += "}\n";
  }

  void print_region(const Region& region, std::size_t depth) {
    for (const Node* node : region) {
      out_.append(2 * depth, ' ');
      print_operation(*node);
      for (std::size_t i = 0; i < node->regions.size(); ++i) {
        out_ += i == 0 ? " {\n" : " else {\n";
        print_region(node->regions[i], depth + 1);
        out_.append(2 * depth, ' ') += '}';
      }
      out_ += '\n';
    }
  }

  void print_operation(const Node& node) {
    if (node.type != Type::Void) out_ += define(&node) + " = ";
    if (!node.results.empty()) out_ += definitions_text(node.results) + " = ";
    out_ += info(node.op).text;
    if (node.type != Type::Void) out_ += fmt::format(".{}", name_of(node.type));
    out_ += immediate_text(node);
    if (node.kind() == Kind::Construct) out_ += fmt::format(" ^{}", numbers_[&node] = label_count_++);
    if (node.op == Op::Exit) out_ += fmt::format(" ^{}", numbers_[node.owner]);
    if (!node.parameters.empty()) out_ += fmt::format(" ({})", definitions_text(node.parameters));
    for (std::size_t i = 0; i < node.operands.size(); ++i) out_ += (i ? ", " : " ") + use(node.operand(i));
    out_ += name_text(node) + location_text(node.location);
    if (full_ && node.kind() == Kind::Check && node.location && !node.location->subject.empty())
      out_ += " " + quote(node.location->subject);
    // A fault or a checker's finding gives the calls that led to its place. No pure operation has either.
    for (Location call = node.location; call && node.kind() != Kind::Pure && node.kind() != Kind::Terminator;
         call = call->caller)
      out_ += location_text(call->caller, "from");
  }

  bool full_;
  std::string out_;
  std::vector<std::string> files_;
  std::map<const Node*, int> numbers_;
  int value_count_ = 0, label_count_ = 0;
};

}  // namespace

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_special = byte < ' ' || byte == 0x7F || c == '"' || c == '\\';
    quoted += is_special ? fmt::format("\\{:02x}", byte) : std::string(1, c);
  }
  return quoted + '"';
}

std::string print(const Module& module, Detail detail) { return Printer(detail).print(module); }

}  // namespace kc::ir
