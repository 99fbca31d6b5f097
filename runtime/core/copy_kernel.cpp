// Writes the IR of an ElementCopy, and the arguments of its launch.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "compiler/analysis/alignment.hpp"
#include "runtime/core/element_copy.hpp"

namespace kc::runtime {
namespace {

using Axis = ElementCopy::Axis;

/// What the kernel's text depends on.
struct CopyForm {
  ir::Role source;  ///< A Buffer, or for a fill a Scalar of one word or a Table of several.
  Index word_size, table_size;
  std::size_t rank;

  /// A launch has at most four axes, so its first stands for this many more.
  std::size_t folded_axes() const { return rank - std::min<std::size_t>(rank, ir::max_launch_rank); }

  auto operator<=>(const CopyForm&) const = default;
};

/// The arguments are the target, the source, for each axis their strides in words, and the extents of axes 1 to
/// folded_axes().
std::string declarations_of(const CopyForm& form) {
  const std::vector<Index> limits(form.rank - form.folded_axes(), INT64_MAX);
  std::string text = fmt::format("kernel \"copy\" [{}]\n", fmt::join(limits, ", "));
  text += fmt::format("argument \"target\" buffer ptr 0 0 {} 1\n", form.word_size);
  text += form.source == ir::Role::Buffer  ? fmt::format("argument \"source\" buffer ptr 0 0 {} 1\n", form.word_size)
          : form.source == ir::Role::Table ? fmt::format("argument \"value\" table ptr 0 0 {} 0\n", form.table_size)
                                           : fmt::format("argument \"value\" scalar i{} 0 0\n", 8 * form.word_size);
  for (std::size_t axis = 0; axis < form.rank; ++axis)
    text += "argument \"target.stride\" stride i64 0 0\nargument \"source.stride\" stride i64 0 0\n";
  for (std::size_t axis = 0; axis < form.folded_axes(); ++axis) text += "argument \"extent\" extent i64 0 0\n";
  return text;
}

std::string text_of(const CopyForm& form) {
  std::string body;
  int values = 0;
  const auto emit = [&](std::string_view operation, const std::string& a, const std::string& b) {
    body += fmt::format("%{} = {} {}, {}\n", ++values, operation, a, b);
    return fmt::format("%{}", values);
  };
  const auto argument = [](std::size_t slot) { return fmt::format("argument[{}]:i64", slot); };

  std::vector<std::string> indices(form.rank, "index[0]:i64");
  for (std::size_t axis = form.rank - 1; axis > 0; --axis) {
    if (axis > form.folded_axes()) {
      indices[axis] = fmt::format("index[{}]:i64", axis - form.folded_axes());
    } else {
      const std::string extent = argument(2 * form.rank + 1 + axis);
      indices[axis] = emit("urem.i64", indices[0], extent);
      indices[0] = emit("udiv.i64", indices[0], extent);
    }
  }
  const auto offset_in = [&](std::size_t array) {
    std::string offset = "0:i64";
    for (std::size_t axis = 0; axis < form.rank; ++axis) {
      const std::string words = emit("mul.i64", indices[axis], argument(2 + 2 * axis + array));
      offset = emit("add.i64", offset, emit("mul.i64", words, fmt::format("{}:i64", form.word_size)));
    }
    return offset;
  };
  const std::string word = form.source == ir::Role::Scalar
                               ? fmt::format("argument[1]:i{}", 8 * form.word_size)
                               : emit(fmt::format("load.i{}", 8 * form.word_size), "argument[1]:ptr", offset_in(1));
  const std::string place = offset_in(0);
  return fmt::format("{}function \"copy\" () () {{\n{}store argument[0]:ptr, {}, {}\nexit ^0\n}}\n",
                     declarations_of(form), body, place, word);
}

}  // namespace

CopyKernel::CopyKernel(const ElementCopy& copy) : slots_(2) {
  const Index size = copy.element_size, word = analysis::assumed_alignment(size);
  CopyForm form{ir::Role::Buffer, word, 0, 0};
  if (copy.value && std::equal(copy.value + word, copy.value + size, copy.value)) {
    form.source = ir::Role::Scalar;
    std::memcpy(&slots_[1], copy.value, word);
  } else if (copy.value) {
    form = {ir::Role::Table, word, size, 0};
    table_.resize(size / sizeof(std::max_align_t) + 1);
    slots_[1] = std::bit_cast<ir::Bits>(std::memcpy(table_.data(), copy.value, size));
  }

  std::vector<Axis> axes(copy.axes().begin(), copy.axes().end());
  const Axis words{size / word, word, form.source == ir::Role::Scalar ? 0 : word};
  if (axes.back().target_step == size && axes.back().source_step == words.extent * words.source_step) {
    axes.back() = {axes.back().extent * words.extent, words.target_step, words.source_step};
  } else if (words.extent > 1) {
    axes.push_back(words);
  }
  form.rank = axes.size();
  kernel_ = &own_kernel(form, [&] { return text_of(form); });

  for (const Axis& axis : axes)
    slots_.insert(slots_.end(), {ir::Bits(axis.target_step / word), ir::Bits(axis.source_step / word)});
  launch.count = 1;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    launch.count *= axes[axis].extent;
    if (axis == 0 || axis > form.folded_axes()) {
      shape_.push_back(axes[axis].extent);
    } else {
      shape_[0] *= axes[axis].extent;
      slots_.push_back(axes[axis].extent);
    }
  }
  launch.shape = shape_;
  launch.slots = slots_;
  launch.arrays = copy.arrays();
  launch.name = copy.name();
}

Kernel::Request CopyKernel::request_for(Device& device) const {
  return {.device = &device,
          .fast_math = false,
          .unchecked = false,
          .disjoint = true,
          .shape_class = device.shape_class(launch.shape)};
}

}  // namespace kc::runtime
