// What a __global__ function does around the module's own code: it finds its indices, keeps the copies of privatised
// arrays, and joins accumulators.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/cuda/statements.hpp"
#include "compiler/schedule/cuda/thresholds.hpp"

namespace kc::cuda {
namespace {

using namespace ir;
using Words = std::vector<std::string>;
using enum Mapping::Scheme;

/// A thread adds up so many steps before it joins them to its accumulator, which keeps the chains of roundings short.
constexpr int steps_in_run = 16;

/// Its own variables start with kc_, like none of the user's.
class PrologueWriter {
 public:
  explicit PrologueWriter(const KernelScope& kernel)
      : kernel_(kernel),
        module_(kernel.module),
        mapping_(mapping_of(module_)),
        launch_(kernel.launch),
        indices_(kernel.indices),
        arguments_(kernel.arguments) {}

  std::string write() && {
    if (mapping_.kind != GridStride) {
      find_index();
    } else if (module_.is_reduction()) {
      reduce();
    } else {
      add_to_copies();
    }
    return std::move(text_);
  }

 private:
  /// A line that ends in a brace opens a scope, and one that starts with a brace closes it.
  template <class... T>
  void line(fmt::format_string<T...> form, T&&... values) {
    const std::string text = fmt::format(form, std::forward<T>(values)...);
    depth_ -= text.starts_with('}') ? 1 : 0;
    text_ += std::string(text.empty() ? 0 : 2 * depth_, ' ') + text + '\n';
    depth_ += text.ends_with('{') ? 1 : 0;
  }

  int last_axis() const { return module_.rank() - 1; }
  std::string_view word() const { return module_.threads.is_narrow ? "u32" : "u64"; }
  std::string field(std::string_view name, int axis) const {
    return fmt::format("{}{}.{}[{}]", module_.threads.is_narrow ? "(u32)" : "", launch_, name, axis);
  }
  std::string times_width(const std::string& value) const {
    return mapping_.width == 1 ? value : fmt::format("({}) * {}", value, mapping_.width);
  }
  std::string split(int axis, const std::string& extent) const {
    return fmt::format("{}(kc_rest, {}, {}.reciprocal[{}])", kernel_.prelude.use("kc_split"), extent, launch_, axis);
  }

  std::string coordinate(int d) const {
    if (mapping_.has_block_for_each()) return fmt::format("{}.origin[{}] + blockIdx.{}", launch_, d, "xyz"[d]);
    // Two axes share z at rank 4, so it may not fit where each index does.
    const bool is_wide = !module_.threads.is_narrow || (d == 2 && module_.rank() == 4);
    const std::string per_index = mapping_.lanes() > 1 && d == 0 ? fmt::format(" / {}", mapping_.lanes()) : "";
    const std::string size =
        fmt::format(fmt::runtime(per_index.empty() ? "blockDim.{}" : "(blockDim.{}{})"), "xyz"[d], per_index);
    // One grid covers a narrow x.
    const std::string origin =
        d == 0 && !is_wide ? "" : fmt::format("{}{}.origin[{}] + ", is_wide ? "" : "(u32)", launch_, d);
    return fmt::format("{0}{1}blockIdx.{2} * {3} + threadIdx.{2}{4}", origin, is_wide ? "(u64)" : "", "xyz"[d], size,
                       per_index);
  }

  /// Also ends the threads that have no index, or that come after a fault.
  void find_index() {
    const int rank = module_.rank();
    if (rank == 4) {
      line("u64 kc_rest = {};", coordinate(2));
      line("const u64 {} = {}, {} = kc_rest;", indices_[1], split(1, launch_ + ".extent[1]"), indices_[0]);
    }
    for (int axis = rank == 4 ? 2 : 0; axis < rank; ++axis) {
      const std::string value = coordinate(last_axis() - axis);
      line("const u64 {} = {};", indices_[axis], module_.threads.count_on(axis) > 1 ? times_width(value) : value);
    }
    std::string outside;
    for (int axis = 0; axis < rank && !mapping_.has_block_for_each(); ++axis)
      outside += fmt::format("{}{} >= {} || ", module_.threads.is_narrow ? "(u32)" : "", indices_[axis],
                             field("extent", axis));
    // Another block may fail while this one starts, so threads that will wait for each other must agree on the answer.
    std::string faulted = launch_ + ".fault->site != 0";
    if (mapping_.has_block_for_each() && kernel_.graph.kernel.meets_warp)
      faulted = fmt::format("__syncthreads_or({})", faulted);
    if (mapping_.lanes() > 1) faulted = fmt::format("__any_sync({}, {})", lanes_of(kernel_), faulted);
    if (!kernel_.graph.kernel.thread) faulted = fmt::format("({}.fault && {})", launch_, faulted);
    line("if ({}{}) return;", outside, faulted);

    if (const int lanes = module_.threads.threads_per_index; lanes > 1)
      line("const u64 {} = threadIdx.x % {};", kernel_.thread_indices[0], lanes);
    Words global = indices_;
    std::int64_t inner = module_.group_size();
    for (std::size_t axis = 0; axis < module_.group.size(); ++axis) {
      const std::int64_t extent = module_.group[axis];
      inner /= extent;
      line("const u64 {} = threadIdx.x{}{};", kernel_.thread_indices[axis],
           inner > 1 ? fmt::format(" / {}", inner) : "", axis > 0 ? fmt::format(" % {}", extent) : "");
      global[axis] += fmt::format(" * {} + {}", extent, kernel_.thread_indices[axis]);
    }
    if (kernel_.graph.kernel.thread) declare_thread(global);
  }

  void declare_thread(const Words& index) {
    line("const {0} {1}{{{2}.fault, {2}.alarm, {2}.number, {{{3}}}}};", kernel_.prelude.use("kc_thread"),
         kernel_.thread, launch_, fmt::join(index, ", "));
  }

  /// A row is walked as if it were a whole number of widths.
  std::string radix(int axis) const {
    std::string extent = field("extent", axis);
    if (axis < last_axis() || mapping_.width == 1) return extent;
    return fmt::format("({0} + {1}) / {2} * {2}", extent, mapping_.width - 1, mapping_.width);
  }

  void find_first_index() {
    line("bool kc_ok = {}.fault->site == 0;", launch_);
    line("u64 kc_rest = {};", times_width("blockIdx.x * blockDim.x + threadIdx.x"));
    for (int axis = last_axis(); axis > 0; --axis)
      line("{} {} = {};", word(), indices_[axis], split(axis, radix(axis)));
    line("{} {} = kc_rest;", word(), indices_[0]);
  }

  std::string has_index() const { return fmt::format("kc_ok && {} < {}", indices_[0], field("extent", 0)); }

  /// After a call that fails, the thread calls nothing more.
  void call_function(std::size_t index, Words given) {
    const Needs& needs = kernel_.graph.needs[index];
    for (const std::size_t argument : needs.arguments) given.push_back(arguments_[argument]);
    if (needs.thread) given.push_back(kernel_.thread);
    if (needs.extents) given.push_back(launch_);
    const std::string text = fmt::format("{}({})", kernel_.functions[index], fmt::join(given, ", "));
    if (!needs.can_fault) return line("{};", text);
    line("kc_ok = kc_ok && {};", text);
  }

  Words parts(std::initializer_list<std::string_view> accumulators) const {
    Words words;
    for (const std::string_view accumulator : accumulators)
      for (std::size_t i = 0; i < module_.accumulator.size(); ++i)
        words.push_back(fmt::format("{}.part{}", accumulator, i));
    return words;
  }

  /// Runs the entry for the thread's present index, and moves on to its next.
  void visit_and_advance() {
    declare_thread(indices_);
    call_function(0, parts({"kc_run", "kc_run"}));
    for (int axis = last_axis(); axis >= 0; --axis) {
      line("{} += {};", indices_[axis], field("stride", axis));
      if (axis > 0) line("if ({0} >= {1}) {0} -= {1}, ++{2};", indices_[axis], radix(axis), indices_[axis - 1]);
    }
  }

  void reduce() {
    find_first_index();
    Words members;
    for (const Type part : module_.accumulator)
      members.push_back(fmt::format("{} part{};", type_text(part), members.size()));
    const int alignment =
        std::max(4, size_of(std::ranges::max(module_.accumulator, {}, size_of)));  // It moves as u32s.
    line("struct alignas({}) kc_accumulator {{ {} }};", alignment, fmt::join(members, " "));
    if (mapping_.threads == ir::warp_size) {
      line("kc_accumulator* const kc_warps = nullptr;");
    } else {
      line("__shared__ kc_accumulator kc_warps[{}];", mapping_.threads / ir::warp_size - 1);
    }
    declare_thread({});
    line("const auto kc_join = [&](kc_accumulator& kc_left, const kc_accumulator& kc_right) {{");
    if (!kernel_.graph.needs[combine_phase].can_fault) line("if (!kc_ok) return;");
    call_function(combine_phase, parts({"kc_left", "kc_right", "kc_left"}));
    line("}};");
    line("kc_accumulator kc_identity{{}};");
    call_function(start_phase, parts({"kc_identity"}));
    line("");
    line("kc_accumulator kc_whole = kc_identity;");
    line("while ({}) {{", has_index());
    line("kc_accumulator kc_run = kc_identity;");
    line("for (int kc_step = 0; kc_step < {} && {}; ++kc_step) {{", steps_in_run, has_index());
    visit_and_advance();
    line("}}");
    line("kc_join(kc_whole, kc_run);");
    line("}}");
    line("if (!{}(kc_whole, kc_identity, kc_warps, {}.fault, kc_ok, kc_join)) return;",
         kernel_.prelude.use("kc_join_grid"), launch_);
    call_function(finish_phase, parts({"kc_whole"}));
  }

  void add_to_copies() {
    const std::vector<std::size_t> privatised = privatised_arguments(module_);
    find_first_index();
    const auto each_element = [&](std::size_t i) {
      return fmt::format("for (u32 kc_at = threadIdx.x; kc_at < {}.privatised[{}]; kc_at += blockDim.x)", launch_, i);
    };
    for (std::size_t i = 0; i < privatised.size(); ++i) {
      const Type type = kernel_.memory.element_type({Op::Argument, privatised[i]});
      line("__shared__ {} kc_copy{}[{}];", type_text(type), i,
           schedule::CudaThresholds::bytes_of_each_copy(privatised.size()) / size_of(type));
      line("{} kc_copy{}[kc_at] = 0;", each_element(i), i);
      arguments_[privatised[i]] = fmt::format("kc_copy{}", i);
    }
    line("__syncthreads();");
    line("while ({}) {{", has_index());
    visit_and_advance();
    line("}}");
    line("if (__syncthreads_or(!kc_ok)) return;");
    for (std::size_t i = 0; i < privatised.size(); ++i) {
      line("{}", each_element(i));
      line("  if (kc_copy{0}[kc_at] != 0) atomicAdd(&{1}[kc_at], kc_copy{0}[kc_at]);", i,
           kernel_.arguments[privatised[i]]);
    }
  }

  const KernelScope& kernel_;
  const Module& module_;
  Mapping mapping_;
  const std::string& launch_;
  const Words& indices_;
  Words arguments_;  ///< What the functions are given for each.
  std::string text_;
  std::size_t depth_ = 1;
};

}  // namespace

std::string prologue(const KernelScope& kernel) { return PrologueWriter(kernel).write(); }

Words launch_instructions(const Module& module) {
  constexpr std::array axes{"x is 0", "x is axis 0", "x is axis 1 and y axis 0", "x is axis 2, y axis 1 and z axis 0",
                            "x is axis 3, y axis 2, and z runs over axes 0 and 1"};
  const Mapping mapping = mapping_of(module);
  const std::string taken = mapping.width == 1 ? "each index"
                                               : fmt::format("each {} indices of the {} axis", mapping.width,
                                                             mapping.kind == Columns ? "second last" : "last");
  Words lines;
  if (mapping.kind == GridStride) {
    lines.push_back(fmt::format("Launch at most {} blocks of {} threads, which take {} in turn.", mapping.max_blocks,
                                mapping.threads, taken));
    lines.emplace_back("The launch's `stride` is the index that lies as far on as the whole grid reaches.");
  } else if (mapping.kind == Groups) {
    lines.push_back(fmt::format("Launch a block of {} threads for each group, of shape ({}): {}.", mapping.threads,
                                fmt::join(module.group, ", "), axes[module.rank()]));
  } else if (mapping.has_block_for_each()) {
    lines.push_back(fmt::format("Launch a block of {} threads for {}{}: {}.", mapping.threads, taken,
                                mapping.kind == Tiles ? " and as many of the one before" : "", axes[module.rank()]));
  } else {
    lines.push_back(fmt::format("Launch {} for {}, at most {} to a block: {}.",
                                mapping.lanes() > 1 ? fmt::format("{} threads along x", mapping.lanes()) : "one thread",
                                taken, mapping.threads, axes[module.rank()]));
  }
  if (module.rank() > (mapping.kind == GridStride ? 1 : 3))
    lines.emplace_back("The launch needs its `reciprocal`s: see kc_split.");
  const auto has = [&](const auto& holds) { return contains(module, holds); };
  const auto reads_extent = [](const Node& node) {
    return std::ranges::any_of(node.operands, [](const Node* operand) { return operand->op == Op::LaunchExtent; });
  };
  if (mapping.width > 1 && !has(reads_extent))
    lines.push_back(fmt::format("The last extent must be {}.", mapping.width));
  if (module.threads.is_narrow)
    lines.emplace_back("Extents, and the bytes that each array spans, must be below 2^31 - 2^25.");
  if (has([](const Node& node) { return is_vector_access(node.op); }))
    lines.emplace_back("The rows of the arrays that move as a kc_vector must be aligned like it.");
  if (const std::size_t count = privatised_arguments(module).size())
    lines.push_back(
        fmt::format("The launch's `privatised` counts the elements of each array that is added to: at most {} bytes.",
                    schedule::CudaThresholds::bytes_of_each_copy(count)));
  return lines;
}

}  // namespace kc::cuda
