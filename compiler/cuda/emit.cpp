#include "compiler/cuda/emit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "compiler/cuda/launch_shape.hpp"
#include "compiler/cuda/statements.hpp"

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
  KernelWriter(const Module& module, const Options& options, std::string entry, Prelude& prelude)
      : module_(module),
        options_(options),
        entry_(std::move(entry)),
        memory_(module),
        graph_(module),
        uses_(passes::argument_uses(module)),
        scope_{module, memory_, prelude, fault_sites(module), graph_.needs} {
    for (const Argument& argument : module.arguments)
      scope_.arguments.push_back(scope_.names.take(argument.name.empty() ? "result" : argument.name));
    for (int axis = 0; axis < module.rank(); ++axis)
      scope_.indices.push_back(scope_.names.take(fmt::format("index{}", axis)));
    scope_.thread = scope_.names.take("thread");
    launch_ = scope_.names.take("launch");
    for (std::size_t i = 0; i < module.globals.size(); ++i)
      scope_.globals.push_back(fmt::format("kc_{}_data{}", entry_, i));
    for (std::size_t i = 0; i < module.functions.size(); ++i)
      scope_.functions.push_back(fmt::format("kc_{}_part{}", entry_, i));
  }

  std::string write() {
    std::string text;
    for (const std::size_t index : graph_.needs[0].globals) text += global(index);
    for (const std::size_t index : graph_.order) text += index == 0 ? kernel() : function(index);
    return text;
  }

  /// The comment that says how to launch the kernel.
  std::string summary() const {
    const Location& at = module_.location;
    std::string text = fmt::format("//\n// {} is the kernel '{}'{}.\n", entry_, comment_text(module_.name),
                                   at ? fmt::format(" at {}:{}", comment_text(at->file), at->line) : "");
    constexpr std::array shapes{"x is 0", "x is axis 0", "x is axis 1 and y axis 0",
                                "x is axis 2, y axis 1 and z axis 0",
                                "x is axis 3, y axis 2, and z runs over axes 0 and 1"};
    text += fmt::format("//   Launch one thread for each index, at most {} to a block: {}.\n", threads_per_block,
                        shapes[module_.rank()]);
    text += fmt::format("//   Compile with {}.\n", options_.fast_math ? "--use_fast_math" : "--fmad=false");
    for (const std::size_t index : graph_.needs[0].arguments)
      text += fmt::format("//   {}: {}\n", scope_.arguments[index], description(index));
    return text + fmt::format("//   {}: the shape, and a zeroed kc_fault in device memory\n", launch_);
  }

 private:
  std::string description(std::size_t index) const {
    const Argument& argument = module_.arguments[index];
    const passes::Use use = uses_[index];
    switch (argument.role) {
      case Role::Buffer:
        return fmt::format("the first element of an array of rank {} with {}-byte elements, {}", argument.rank,
                           argument.size,
                           !use.writes ? "read"
                           : use.reads ? "read and written"
                                       : "written");
      case Role::Extent: return "an extent";
      case Role::Stride: return "a stride, in elements";
      case Role::Table: return fmt::format("{} captured bytes, aligned to {}", argument.size, max_alignment);
      default: return "a captured value";
    }
  }

  std::string global(std::size_t index) const {
    const Global& data = module_.globals[index];
    const Type element = memory_.element_type(passes::Origin{Op::Global, index});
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

  std::string argument_declaration(std::size_t index, bool restricted) const {
    const Type type = module_.arguments[index].type;
    if (type != Type::Ptr) return fmt::format("{} {}", type_text(type), scope_.arguments[index]);
    return fmt::format("{}{}* {}{}", uses_[index].writes ? "" : "const ",
                       type_text(memory_.element_type(passes::Origin{Op::Argument, index})),
                       restricted ? "__restrict__ " : "", scope_.arguments[index]);
  }

  std::string function(std::size_t index) const {
    const Function& source = module_.functions[index];
    const Needs& needs = graph_.needs[index];
    ValueWriter values(scope_, source);
    std::vector<std::string> parameters;
    for (const Node* port : source.body().parameters)
      parameters.push_back(fmt::format("{} {}", type_text(port->type), values.declare({port})));
    for (const Node* port : source.body().results)
      parameters.push_back(fmt::format("{}& {}", type_text(port->type), values.declare({port})));
    for (const std::size_t argument : needs.arguments) parameters.push_back(argument_declaration(argument, false));
    if (needs.thread) parameters.push_back(fmt::format("const {}& {}", scope_.prelude.use("kc_thread"), scope_.thread));
    // The passes inlined what is small. Inlining the rest could make the code exponentially larger.
    const std::string head = fmt::format("static __device__ {}{} {}(", graph_.callers[index] > 1 ? "__noinline__ " : "",
                                         needs.can_fault ? "bool" : "void", scope_.functions[index]);
    return fmt::format("\n// '{}'{}\n{}) {{\n{}}}\n", comment_text(source.name()),
                       needs.can_fault ? ". Gives false after a fault." : "", wrapped(head, parameters),
                       StatementWriter(scope_, index, values).write());
  }

  /// Finds the thread's launch index, and ends the threads that have none or that come after a fault.
  std::string prologue() const {
    const auto coordinate = [&](int d) {
      return fmt::format("{0}.origin[{1}] + (u64)blockIdx.{2} * blockDim.{2} + threadIdx.{2}", launch_, d, "xyz"[d]);
    };
    const int rank = module_.rank();
    std::string text, outside;
    for (int axis = 0; axis < rank; ++axis) {
      std::string value = coordinate(std::min(rank - 1 - axis, 2));
      if (rank == 4 && axis < 2) value = fmt::format("({}) {} {}.extent[1]", value, "/%"[axis], launch_);
      text += fmt::format("  const u64 {} = {};\n", scope_.indices[axis], value);
      outside += fmt::format("{} >= {}.extent[{}] || ", scope_.indices[axis], launch_, axis);
    }
    text += fmt::format("  if ({}{}.fault->site != 0) return;\n", outside, launch_);
    if (graph_.needs[0].thread)
      text += fmt::format("  const {0} {1}{{{2}.fault, {2}.number, {{{3}}}}};\n", scope_.prelude.use("kc_thread"),
                          scope_.thread, launch_, fmt::join(scope_.indices, ", "));
    return text;
  }

  std::string kernel() const {
    std::vector<std::string> parameters;
    for (const std::size_t index : graph_.needs[0].arguments)
      parameters.push_back(argument_declaration(index, options_.disjoint));
    parameters.push_back("kc_launch " + launch_);
    const std::string head =
        fmt::format("extern \"C\" __global__ void __launch_bounds__({}) {}(", threads_per_block, entry_);
    ValueWriter values(scope_, module_.entry());
    return fmt::format("\n{}) {{\n{}\n{}}}\n", wrapped(head, parameters), prologue(),
                       StatementWriter(scope_, 0, values).write());
  }

  const Module& module_;
  const Options& options_;
  std::string entry_, launch_;
  Memory memory_;
  CallGraph graph_;
  std::vector<passes::Use> uses_;
  KernelScope scope_;
};

}  // namespace

std::string entry_name(std::string_view wish) {
  // The function has C linkage, and no library's name ends like this.
  const std::string name = identifier_from(wish);
  if (name.empty()) return "kernel";
  return name == "kernel" || name.ends_with("_kernel") ? name : name + "_kernel";
}

std::vector<std::size_t> parameters_of(const Module& body) {
  const CallGraph graph(body);
  return {graph.needs[0].arguments.begin(), graph.needs[0].arguments.end()};
}

std::string emit_source(std::span<const NamedBody> bodies) {
  Prelude prelude;
  std::set<std::string> entries;
  std::string summaries, code;
  for (const auto& [body, options] : bodies) {
    const std::string wish = entry_name(options.entry);
    std::string entry = wish;
    for (int number = 2; !entries.insert(entry).second; ++number) entry = fmt::format("{}_{}", wish, number);
    KernelWriter writer(*body, options, entry, prelude);
    summaries += writer.summary();
    code += writer.write();
  }
  return "// Generated by kernelc. It needs no header.\n" + summaries + prelude.text() + code;
}

std::string emit_source(const Module& body, const Options& options) {
  const NamedBody only{&body, options};
  return emit_source({&only, 1});
}

}  // namespace kc::cuda
