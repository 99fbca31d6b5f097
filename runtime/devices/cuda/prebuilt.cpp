#include "runtime/devices/cuda/prebuilt.hpp"

#include <algorithm>
#include <atomic>

namespace kc::runtime::cuda {
namespace {

constinit std::array<std::atomic<bool>, 1000> loaded_architectures{};

}  // namespace

PrebuiltCode Prebuilt::write() const {
  ir::ByteWriter out;
  out.number(architecture);
  for (const bool flag : {assumptions.fast_math, assumptions.bindings.unchecked, assumptions.disjoint})
    out.number(flag);
  out.list(assumptions.bindings.arguments, [&](const std::optional<ir::Bits>& value) {
    out.number(value.has_value());
    out.number(value.value_or(0));
  });
  out.text(candidates.bytes());
  out.list(variants, [&](const PrebuiltVariant& variant) {
    out.number(variant.steps.bits);
    out.text(variant.code);
    out.text(variant.entry);
    variant.launch.write(out);
    out.text(variant.cubin);
  });
  return {.tag = std::string(section_tag), .version = abi_version, .bytes = std::move(out.bytes)};
}

std::optional<Prebuilt> Prebuilt::read(const PrebuiltCode& code, const ir::Module& kernel) {
  if (code.tag != section_tag || code.version < oldest_abi_version || code.version > abi_version) return std::nullopt;
  const bool is_text = code.version == 3;
  const std::size_t arguments = kernel.arguments.size();
  ir::ByteReader in{code.bytes};
  Prebuilt read{.architecture = in.below<int>(loaded_architectures.size()),
                .assumptions = {},
                .candidates = {},
                .abi = code.version};
  Assumptions& assumed = read.assumptions;
  for (bool* flag : {&assumed.fast_math, &assumed.bindings.unchecked, &assumed.disjoint}) *flag = in.flag();
  in.list(assumed.bindings.arguments, [&] {
    const bool is_bound = in.flag();
    const ir::Bits value = in.number();
    return is_bound ? std::optional(value) : std::nullopt;
  });
  const std::string_view candidates = in.view();
  in.list(read.variants, [&] {
    return PrebuiltVariant{
        .steps = {in.below<std::uint32_t>(schedule::StepSet::all().bits + 1)},
        .code = in.view(),
        .entry = in.view(),
        .launch = is_text ? read_launch_line(in.view(), arguments) : kc::cuda::LaunchRecord::read(in, arguments),
        .cubin = in.view()};
  });
  if (!in.rest.empty()) throw ir::BadBytes("a section is longer than what it holds");
  read.candidates = is_text ? read_released_guards(candidates, read.variants, arguments)
                            : schedule::Candidates::from_bytes(candidates, arguments);
  return read;
}

bool serves(const Assumptions& made, const Assumptions& wanted) {
  const auto agrees = [](const std::optional<ir::Bits>& baked, const std::optional<ir::Bits>& value) {
    return !baked || baked == value;
  };
  return made.fast_math <= wanted.fast_math && made.disjoint <= wanted.disjoint &&
         made.bindings.unchecked <= wanted.bindings.unchecked &&
         std::ranges::equal(made.bindings.arguments, wanted.bindings.arguments, agrees);
}

void note_cubins(int architecture) { loaded_architectures.at(architecture) = true; }

bool has_cubins_for(int gpu) {
  for (int cubin = 0; cubin < std::ssize(loaded_architectures); ++cubin)
    if (loaded_architectures[cubin] && runs_on(cubin, gpu)) return true;
  return false;
}

}  // namespace kc::runtime::cuda
