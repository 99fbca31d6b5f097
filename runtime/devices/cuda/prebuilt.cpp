#include "runtime/devices/cuda/prebuilt.hpp"

#include <fmt/format.h>

#include <atomic>

#include "compiler/codegen/cuda/memory.hpp"
#include "compiler/ir/text.hpp"

namespace kc::runtime::cuda {
namespace {

constinit std::array<std::atomic<bool>, 1000> loaded_architectures{};

}  // namespace

Translation translate(const ir::Module& checked, const Choices& choices, Body body) {
  kc::cuda::Options options{choices.fast_math, choices.disjoint, checked.name, true};
  ir::Module tuned = body.is_proved
                         ? kc::cuda::tune(kc::cuda::prove(checked, choices.fast_math).body, body.tunings, options)
                         : kc::cuda::tune(checked, {}, options);
  return {std::move(tuned), std::move(options)};
}

std::string guard_text(const ir::Module& checked, const Choices& choices, int whole_row) {
  const schedule::Proved proved = kc::cuda::prove(checked, choices.fast_math);
  const kc::cuda::Conditions conditions =
      kc::cuda::tuning_conditions(proved.body, {choices.fast_math, choices.disjoint}, whole_row);
  return fmt::format("{}\n{}{}{}", fmt::join(conditions.bins, " "), ir::print(proved.guard), '\0',
                     ir::print(conditions.guard));
}

std::string launch_line(const Translation& translation) {
  const auto& [body, options] = translation;
  const kc::cuda::Mapping mapping = kc::cuda::mapping_of(body, options.tuned);
  std::string line = fmt::format("{} {} {} {} {}", static_cast<int>(mapping.kind), mapping.width, mapping.threads,
                                 mapping.max_blocks, options.tuned.bins.size());
  for (const std::size_t slot : options.tuned.bins)
    line += fmt::format(" {} {}", slot, size_of(kc::cuda::Memory(body).element_type({ir::Op::Argument, slot})));
  return fmt::format("{} {}", line, fmt::join(kc::cuda::parameters_of(body, options.tuned), " "));
}

bool Prebuilt::serves(const Choices& wanted) const {
  const auto agrees = [](const std::optional<ir::Bits>& baked, const std::optional<ir::Bits>& value) {
    return !baked || baked == value;
  };
  return choices.fast_math <= wanted.fast_math && choices.disjoint <= wanted.disjoint &&
         choices.bindings.unchecked <= wanted.bindings.unchecked &&
         std::ranges::equal(choices.bindings.arguments, wanted.bindings.arguments, agrees);
}

void note_cubins(int architecture) { loaded_architectures.at(architecture) = true; }

bool has_cubins_for(int gpu) {
  for (int cubin = 0; cubin < std::ssize(loaded_architectures); ++cubin)
    if (loaded_architectures[cubin] && runs_on(cubin, gpu)) return true;
  return false;
}

}  // namespace kc::runtime::cuda
