#include "compiler/codegen/cuda/emit.hpp"

#include <fmt/format.h>

#include <cstring>

#include "compiler/codegen/cuda/float_options.hpp"
#include "compiler/codegen/cuda/statements.hpp"
#include "compiler/transforms/schedule_steps.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

constexpr std::size_t line_width = 120;

/// `head`, then the items with commas between them, on as many lines as they need.
std::string wrapped(std::string head, const std::vector<std::string>& items) {
  std::size_t column = head.size();
  for (const std::string& item : items) {
    const bool is_first = &item == items.data();
    const bool breaks = column + item.size() + 5 > line_width;
    head += fmt::format("{}{}{}", is_first ? "" : ",", breaks ? "\n    " : is_first ? "" : " ", item);
    column = (breaks ? 4 : column + 2) + item.size();
  }
  return head;
}

/// Nothing that reaches the PTX is named after the user's code, except the entry.
class KernelWriter {
 public:
  KernelWriter(const Module& module, const SourceOptions& options, std::string entry, Prelude& prelude)
      : module_(module),
        entry_(std::move(entry)),
        uses_(analysis::argument_uses(module)),
        scope_{module, options, prelude} {
    for (const Argument& argument : module.arguments)
      scope_.arguments.push_back(scope_.names.take(argument.name.empty() ? "result" : argument.name));
    for (int axis = 0; axis < module.rank(); ++axis) {
      scope_.indices.push_back(scope_.names.take(fmt::format("{}{}", module.group.empty() ? "index" : "group", axis)));
      if (!module.group.empty()) scope_.thread_indices.push_back(scope_.names.take(fmt::format("local{}", axis)));
    }
    if (module.threads.threads_per_index > 1) scope_.thread_indices.push_back(scope_.names.take("lane"));
    walk(module, [&](const Node& node) {
      for (const Node* operand : node.operands)
        if (operand->op == Op::Argument && node.op != Op::Trunc) used_whole_.insert(operand->immediate);
    });
    scope_.thread = scope_.names.take("thread");
    scope_.launch = scope_.names.take("launch");
    for (std::size_t i = 0; i < module.globals.size(); ++i)
      scope_.globals.push_back(fmt::format("kc_{}_data{}", entry_, i));
    for (std::size_t i = 0; i < module.functions.size(); ++i)
      scope_.functions.push_back(fmt::format("kc_{}_part{}", entry_, i));
  }

  std::string write() {
    std::string text;
    for (const std::size_t index : scope_.graph.kernel.globals) text += global(index);
    for (const std::size_t index : scope_.graph.order)
      if (!scope_.is_in_kernel(index)) text += function(index);
    return text + kernel();
  }

  /// The comment that says how to launch the kernel.
  std::string summary() const {
    const Location& at = module_.location;
    std::string text = fmt::format("//\n// {} is the kernel '{}'{}.\n", entry_, comment_text(module_.name),
                                   at ? fmt::format(" at {}:{}", comment_text(at->file), at->line) : "");
    if (!scope_.options.remark.empty()) text += fmt::format("//   {}\n", comment_text(scope_.options.remark));
    for (const std::string& line : launch_instructions(module_)) text += fmt::format("//   {}\n", line);
    text += fmt::format("//   Compile with {}.\n", fmt::join(float_options(scope_.options.fast_math), " "));
    for (const std::size_t index : scope_.graph.kernel.arguments)
      text += fmt::format("//   {}: {}\n", scope_.arguments[index], description(index));
    return text +
           fmt::format("//   {}: the shape, and a zeroed kc_fault in device memory{}\n", scope_.launch,
                       module_.is_reduction() ? fmt::format(", with {} bytes free behind it", scratch_bytes) : "");
  }

 private:
  std::string description(std::size_t index) const {
    const Argument& argument = module_.arguments[index];
    const analysis::Use use = uses_[index];
    switch (argument.role) {
      case Role::Buffer:
        return fmt::format("the first element of an array of rank {} with {}-byte elements, {}", argument.rank,
                           argument.size,
                           !use.writes ? "read"
                           : use.reads ? "read and written"
                                       : "written");
      case Role::Extent: return "an extent";
      case Role::Stride: return "a stride, in elements";
      case Role::Table:
        return fmt::format(
            "{} captured bytes, {}", argument.size,
            std::ranges::count(tables_by_value_, index) ? "by value" : fmt::format("aligned to {}", max_alignment));
      default: return "a captured value";
    }
  }

  std::string global(std::size_t index) const {
    const Global& data = module_.globals[index];
    const Type element = scope_.memory.element_type({Op::Global, index});
    const Type type = element == Type::Void ? Type::I8 : element;
    std::vector<std::string> items;
    for (std::size_t at = 0; at < data.bytes.size(); at += size_of(type)) {
      Bits bits = 0;
      std::memcpy(&bits, &data.bytes[at], size_of(type));
      items.push_back(constant(type, bits, scope_.prelude).assigned());
    }
    if (items.empty()) items.emplace_back("0");
    const std::string head = fmt::format("alignas({}) static __device__ const {} {}[] = {{", max_alignment,
                                         type_text(type), scope_.globals[index]);
    return fmt::format("\n// '{}'\n{}}};\n", comment_text(data.name), wrapped(head, items));
  }

  /// NVRTC takes `__restrict__` to rule out other threads too: it keeps values and drops stores across a barrier or
  /// a fence.
  bool is_restricted(std::size_t index) const {
    return scope_.options.disjoint && (!shares_memory_ || !uses_[index].writes);
  }

  /// Whether an extent or a stride fits in an int, or only its low half is used. The driver then copies only that, and
  /// NVRTC compares an int with an extent in 32 bits.
  bool is_narrow(std::size_t index) const {
    const Role role = module_.arguments[index].role;
    return module_.threads.is_narrow &&
           (role == Role::Extent || (role == Role::Stride && !used_whole_.contains(index)));
  }

  std::string argument_declaration(std::size_t index, bool restricted) const {
    const Type type = module_.arguments[index].type;
    if (is_narrow(index)) return "i32 " + scope_.arguments[index];
    if (type != Type::Ptr) return fmt::format("{} {}", type_text(type), scope_.arguments[index]);
    return fmt::format("{}{}* {}{}", uses_[index].writes ? "" : "const ",
                       type_text(scope_.memory.element_type({Op::Argument, index})), restricted ? "__restrict__ " : "",
                       scope_.arguments[index]);
  }

  std::string function(std::size_t index) const {
    const Function& source = module_.functions[index];
    const Needs& needs = scope_.graph.needs[index];
    ValueWriter values(scope_, source);
    std::vector<std::string> parameters;
    for (const Node* region_value : source.body().parameters)
      parameters.push_back(fmt::format("{} {}", type_text(region_value->type), values.declare({region_value})));
    for (const Node* region_value : source.body().results)
      parameters.push_back(fmt::format("{}& {}", type_text(region_value->type), values.declare({region_value})));
    for (const std::size_t argument : needs.arguments) parameters.push_back(argument_declaration(argument, false));
    if (needs.thread) parameters.push_back(fmt::format("const {}& {}", scope_.prelude.use("kc_thread"), scope_.thread));
    if (needs.extents) parameters.push_back("const kc_launch& " + scope_.launch);
    const std::string head = fmt::format("static __device__ __forceinline__ {} {}(", needs.can_fault ? "bool" : "void",
                                         scope_.functions[index]);
    return fmt::format("\n// '{}'{}\n{}{}}}\n{}", comment_text(source.name()),
                       needs.can_fault ? ". Gives false after a fault." : "", opening(head, parameters),
                       StatementWriter(scope_, index, values).write(),
                       scope_.graph.is_out_of_line(index) ? out_of_line(index) : "");
  }

  /// The one copy of a function. It takes and gives values: references would put them in local memory.
  std::string out_of_line(std::size_t index) const {
    const Node& body = module_.functions[index].body();
    const Needs& needs = scope_.graph.needs[index];
    const std::string& name = scope_.functions[index];
    std::vector<std::string> parameters, given;
    std::string members = needs.can_fault ? " bool ok;" : "";
    for (const Node* region_value : body.parameters) {
      given.push_back(fmt::format("kc_in{}", given.size()));
      parameters.push_back(fmt::format("{} {}", type_text(region_value->type), given.back()));
    }
    for (std::size_t i = 0; i < body.results.size(); ++i) {
      members += fmt::format(" {} part{};", type_text(body.results[i]->type), i);
      given.push_back(fmt::format("kc_out.part{}", i));
    }
    // A piece that takes no pointer reaches the arrays through these parameters alone.
    const bool restricts = module_.functions[index].name() == transforms::piece_name &&
                           std::ranges::count(body.parameters, Type::Ptr, &Node::type) == 0;
    for (const std::size_t argument : needs.arguments) {
      parameters.push_back(argument_declaration(argument, restricts && is_restricted(argument)));
      given.push_back(scope_.arguments[argument]);
    }
    if (needs.thread) parameters.push_back("kc_thread " + given.emplace_back(scope_.thread));
    const std::string head = fmt::format("static __device__ __noinline__ {0}_out {0}_call(", name);
    return fmt::format("\nstruct {0}_out {{{1} }};\n{2}  {0}_out kc_out{{}};\n{3});\n  return kc_out;\n}}\n", name,
                       members, opening(head, parameters),
                       wrapped(fmt::format("  {}{}(", needs.can_fault ? "kc_out.ok = " : "", name), given));
  }

  /// A function up to its first statement. What has no line of its own counts as the launch's.
  std::string opening(const std::string& head, const std::vector<std::string>& parameters) const {
    std::string text = wrapped(head, parameters) + ") {\n";
    return scope_.options.line_info ? text.insert(text.find('\n'), line_mark(module_.location)) : text;
  }

  std::string kernel() const {
    std::vector<std::string> parameters;
    std::string statements;
    for (const std::size_t index : scope_.graph.kernel.arguments) {
      if (!std::ranges::count(tables_by_value_, index)) {
        parameters.push_back(argument_declaration(index, is_restricted(index)));
        continue;
      }
      parameters.push_back(fmt::format("const __grid_constant__ {}<{}> kc_table{}", scope_.prelude.use("kc_table"),
                                       module_.arguments[index].size, index));
      statements += fmt::format("  {} = (const {}*)&kc_table{};\n", argument_declaration(index, false),
                                type_text(scope_.memory.element_type({Op::Argument, index})), index);
    }
    parameters.push_back("kc_launch " + scope_.launch);
    const std::string head =
        fmt::format("extern \"C\" __global__ void __launch_bounds__({}) {}(", mapping_of(module_).threads, entry_);
    statements += prologue(scope_);
    if (scope_.is_in_kernel(0)) {
      ValueWriter values(scope_, module_.entry());
      statements += "\n" + StatementWriter(scope_, 0, values).write();
    }
    return fmt::format("\n{}{}}}\n", opening(head, parameters), statements);
  }

  const Module& module_;
  std::string entry_;
  std::vector<analysis::Use> uses_;
  KernelScope scope_;
  std::set<std::size_t> used_whole_;  ///< The arguments that are not only truncated.
  std::vector<std::size_t> tables_by_value_ = tables_by_value(module_);
  bool shares_memory_ = !module_.group.empty() || scope_.graph.waits() || contains(module_, [](const Node& node) {
    return node.op == Op::Barrier || node.op == Op::WarpBarrier || node.op == Op::Fence;
  });
};

}  // namespace

std::string entry_name(std::string_view wish) {
  // The function has C linkage, and no library's name ends like this.
  const std::string name = identifier_from(wish);
  if (name.empty()) return "kernel";
  return name == "kernel" || name.ends_with("_kernel") ? name : name + "_kernel";
}

LaunchRecord describe_launch(const Module& body) {
  const CallGraph graph(body);
  LaunchRecord record{.mapping = mapping_of(body),
                      .slots = {graph.kernel.arguments.begin(), graph.kernel.arguments.end()},
                      .tables_by_value = tables_by_value(body),
                      .can_fault = graph.kernel.thread};
  for (const std::size_t slot : privatised_arguments(body))
    record.privatised.push_back({slot, size_of(Memory(body).element_type({Op::Argument, slot}))});
  return record;
}

std::string emit_source(std::span<const NamedKernel> bodies) {
  Prelude prelude;
  std::set<std::string> entries;
  std::string summaries, code;
  bool has_pieces = false;
  for (const auto& [body, options] : bodies) {
    const std::string wish = entry_name(options.entry);
    std::string entry = wish;
    for (int number = 2; !entries.insert(entry).second; ++number) entry = fmt::format("{}_{}", wish, number);
    KernelWriter writer(*body, options, entry, prelude);
    summaries += writer.summary();
    code += writer.write();
    has_pieces |= transforms::count_pieces(*body) > 0;
  }
  if (has_pieces) summaries += pieces_line;
  return "// Generated by kernelc. It needs no header.\n" + summaries + prelude.text() + with_line_directives(code);
}

std::string emit_source(const Module& body, const SourceOptions& options) {
  const NamedKernel only{&body, options};
  return emit_source({&only, 1});
}

}  // namespace kc::cuda
