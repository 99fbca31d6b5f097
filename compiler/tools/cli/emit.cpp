// kernelc emit: what the runtime would compile, for arrays that are contiguous on their last axis and do not overlap.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <filesystem>

#include "compiler/codegen/cuda/emit.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/schedule/candidates.hpp"
#include "compiler/tools/cli/assembly.hpp"
#include "compiler/tools/cli/bindings.hpp"
#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/output.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"
#include "runtime/system/machine.hpp"

namespace kc::cli {
namespace {

struct EmitOptions {
  std::string form, output = "-", kernel, body;
  std::vector<std::string> architectures;
  Constants constants;
  bool fast_math = false, unchecked = false, line_info = false;
  Arguments flags;
};

EmitOptions parse_request(const Arguments& arguments) {
  EmitOptions request;
  request.form = arguments.empty() ? "" : arguments[0];
  if (!llvm::is_contained({"ir", "cuda", "ptx", "cubin", "asm", "schedules"}, request.form))
    throw Misuse("emit needs one of ir, cuda, ptx, cubin, asm and schedules, then a source file");
  Arguments& flags = request.flags;
  flags.assign(arguments.begin() + 1, arguments.end());
  request.constants = take_constants(flags);
  for (const auto& [name, values] : request.constants)
    if (values.size() > 1) throw Misuse(fmt::format("emit takes one value for the Const '{}'", name));
  request.architectures = take_architectures(flags);
  if (request.architectures.empty() || request.form == "ir" || request.form == "cuda" || request.form == "schedules")
    request.architectures = {request.form == "asm" ? "" : "sm_90"};
  for (const std::string& level : request.architectures)
    if (request.form == "asm" && !llvm::is_contained({"", "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"}, level))
      throw Misuse(fmt::format("for asm, --arch is x86-64, x86-64-v2, x86-64-v3 or x86-64-v4, not '{}'", level));
  for (const auto& [name, value] :
       {std::pair("-o", &request.output), {"--kernel", &request.kernel}, {"--body", &request.body}})
    while (const auto given = take_option(flags, name)) *value = *given;
  request.fast_math = std::erase(flags, "--fast-math") > 0;
  request.unchecked = std::erase(flags, "--unchecked") > 0;
  request.line_info = std::erase(flags, "--line-info") > 0;
  const std::string& body = request.body;
  if (!body.empty() && body != "tuned" && body != "proved" && body != "checked" &&
      (body != "source" || request.form != "ir"))
    throw Misuse("--body is tuned, proved or checked, or for ir also source");
  if (request.form == "asm" && body == "tuned") throw Misuse("for asm, --body is proved or checked");
  if (request.form == "cubin" && request.output == "-" &&
      (llvm::outs().is_displayed() || request.architectures.size() > 1))
    throw Misuse("a cubin is not text: give -o FILE");
  return request;
}

/// With several architectures, each has a file of its own: `app.cubin` becomes `app.sm_90.cubin`.
std::string output_for(const EmitOptions& request, const std::string& architecture) {
  if (request.architectures.size() == 1 || request.output == "-") return request.output;
  std::filesystem::path path = request.output;
  return path.replace_extension(fmt::format(".{}{}", architecture, path.extension().string()));
}

/// The shape that a group of this rank is shown with, unless its Consts are given.
constexpr std::array<std::array<ir::Bits, ir::max_launch_rank>, ir::max_launch_rank> default_groups{
    {{256}, {16, 16}, {4, 8, 8}, {4, 4, 4, 4}}};

/// Binds the extents of the group that are still open, and says which they were.
std::string default_group(const ir::Module& source, transforms::Bindings& bindings) {
  std::string options;
  for (const ir::Node* node : source.entry().region()) {
    for (std::size_t axis = 0; node->op == ir::Op::GroupShape && axis < node->operands.size(); ++axis) {
      const ir::Node* extent = node->operand(axis);
      if (extent->op != ir::Op::Argument || bindings.arguments[extent->immediate]) continue;
      const ir::Bits value = default_groups[source.rank() - 1][axis];
      bindings.arguments[extent->immediate] = value;
      options += fmt::format(" --const {}={}", source.arguments[extent->immediate].name, value);
    }
  }
  return options.empty() ? "" : "A launch gives the shape of its groups. This is as with" + options + ".";
}

constexpr schedule::Target gpu{.kind = DeviceKind::Gpu};

struct Specialised {
  std::unique_ptr<schedule::SpecialisedKernel> kernel;
  std::string remark;
};

Specialised specialise(const ir::Module& source, const EmitOptions& request, DeviceKind kind) {
  transforms::Bindings bindings{
      .arguments = {}, .unchecked = request.unchecked, .warp_size = kind == DeviceKind::Gpu ? ir::warp_size : 0};
  for (const ir::Argument& argument : source.arguments) {
    std::optional<ir::Bits>& value = bindings.arguments.emplace_back();
    const auto given = request.constants.find(argument.name);
    if (argument.role == ir::Role::Constant && given != request.constants.end())
      value = constant_bits(argument.name, argument.type, given->second[0]);
  }
  bind_last_strides(source, bindings);
  const std::string remark = default_group(source, bindings);
  const schedule::Assumptions assumptions{.bindings = bindings,
                                          .fast_math = request.fast_math,
                                          .disjoint = true,
                                          .shape_class = schedule::VectorAxis{.axis = source.rank() - 1}.number()};
  auto kernel = std::make_unique<schedule::SpecialisedKernel>(source, assumptions);
  specialise_or_fail(*kernel);
  return {std::move(kernel), remark};
}

/// The best that a launch on a GPU can get, short of unrolling, which needs its extent.
schedule::StepSet best_steps(const schedule::SpecialisedKernel& kernel) {
  const schedule::Candidates all = candidates(kernel, gpu);
  const schedule::StepSet excluded = all.conditions.never_pays | schedule::StepSet::of({schedule::Step::Unroll});
  const auto can_win = [&](const schedule::Candidate& one) { return (one.steps & excluded) == schedule::StepSet(); };
  return std::ranges::find_if(all.ranked, can_win)->steps;
}

std::string schedules_of(const std::vector<ir::Module>& kernels, const EmitOptions& request) {
  const schedule::Target cpu{.kind = DeviceKind::Cpu, .vector_bytes = runtime::vector_bytes()};
  std::string text;
  for (const ir::Module& source : kernels) {
    text += fmt::format("{} (line {}):\n", ir::quote(source.name), source.location ? source.location->line : 0);
    for (const auto& [prefix, target] : {std::pair("cpu", cpu), {"cuda", gpu}}) {
      const schedule::Candidates all = candidates(*specialise(source, request, target.kind).kernel, target);
      for (const auto& [steps, keeps_bits] : all.ranked)
        text += fmt::format("  {}:{}{}{}\n", prefix, name_of(steps),
                            (steps & all.conditions.never_pays) == schedule::StepSet() ? "" : ", only if forced",
                            keeps_bits ? "" : ", may round differently");
    }
  }
  return text;
}

std::vector<ir::Module> chosen_kernels(std::vector<ir::Module> kernels, const EmitOptions& request) {
  if (kernels.empty()) throw Failure("the source launches no kernel");
  const auto line_of = [](const ir::Module& kernel) {
    return std::to_string(kernel.location ? kernel.location->line : 0);
  };
  std::vector<std::string> names;
  names.reserve(kernels.size());
  for (const ir::Module& kernel : kernels) names.push_back(fmt::format("{} (line {})", kernel.name, line_of(kernel)));
  std::erase_if(kernels, [&](const ir::Module& kernel) {
    return !request.kernel.empty() && kernel.name != request.kernel && line_of(kernel) != request.kernel;
  });
  if (kernels.empty())
    throw Failure(
        fmt::format("no kernel has the name or line '{}': there are {}", request.kernel, fmt::join(names, ", ")));
  for (const auto& binding : request.constants) {
    const auto is_named = [&](const ir::Argument& a) {
      return a.role == ir::Role::Constant && a.name == binding.first;
    };
    if (std::ranges::none_of(kernels,
                             [&](const ir::Module& kernel) { return std::ranges::any_of(kernel.arguments, is_named); }))
      throw Failure(fmt::format("no kernel uses a Const named '{}'", binding.first));
  }
  return kernels;
}

/// IR, or else CUDA.
std::string source_of(const std::vector<ir::Module>& kernels, const EmitOptions& request) {
  std::deque<ir::Module> modules;
  std::vector<cuda::NamedKernel> bodies;
  std::string text;
  const auto show = [&](const ir::Module& module, std::string_view what) {
    text += fmt::format("; {}\n{}\n", what, ir::print(module));
  };
  for (const ir::Module& kernel : kernels) {
    if (request.body == "source") {
      show(kernel, "As the program holds it.");
      continue;
    }
    const auto [specialised, remark] = specialise(kernel, request, DeviceKind::Gpu);
    if (!remark.empty()) text += fmt::format("; {}\n", remark);
    const auto is_shown = [&](std::string_view name) {
      return request.body.empty() ? name != "tuned" || request.form != "ir" : request.body == name;
    };
    const auto add = [&](std::string_view name, schedule::StepSet steps, std::string_view what) {
      const ir::Module& body = modules.emplace_back(std::move(lower(*specialised, gpu, {.steps = steps})->body));
      show(body, what);
      bodies.push_back({&body,
                        {.fast_math = request.fast_math,
                         .disjoint = true,
                         .entry = name == "proved" ? kernel.name : fmt::format("{}_{}", kernel.name, name),
                         .line_info = request.line_info,
                         .remark = remark}});
    };
    if (request.body.empty()) show(specialised->proved(gpu).guard, "The guard, which each launch evaluates.");
    if (is_shown("tuned"))
      add("tuned", best_steps(*specialised), "The body that a GPU runs when the guard holds and the arrays suit.");
    if (is_shown("proved"))
      add("proved", schedule::StepSet::of({schedule::Step::Prove}), "The body that runs when the guard holds.");
    if (is_shown("checked")) add("checked", {}, "The body with every check.");
  }
  return request.form == "ir" ? text : cuda::emit_source(bodies);
}

std::vector<std::string> assemblies_of(const std::vector<ir::Module>& kernels, const EmitOptions& request) {
  std::deque<Specialised> specialised;
  std::vector<AssemblyVariant> variants;
  std::map<std::string, int> uses;
  for (const ir::Module& source : kernels) {
    const auto* kernel = specialised.emplace_back(specialise(source, request, DeviceKind::Cpu)).kernel.get();
    std::string symbol = cuda::entry_name(source.name);
    if (const int earlier = uses[symbol]++) symbol += fmt::format("_{}", earlier + 1);
    if (request.body != "checked") variants.push_back({.symbol = symbol, .kernel = kernel, .is_proved = true});
    if (request.body != "proved")
      variants.push_back({.symbol = symbol + "_checked", .kernel = kernel, .is_proved = false});
  }
  std::vector<std::string> results(request.architectures.size());
  std::ranges::transform(request.architectures, results.begin(),
                         [&](const std::string& level) { return assembly_of(variants, level); });
  return results;
}

/// One result for each architecture.
std::vector<std::string> translate(const std::vector<ir::Module>& kernels, const EmitOptions& request) {
  if (request.form == "asm") return assemblies_of(kernels, request);
  if (request.form == "schedules") return {schedules_of(kernels, request)};
  const std::string source = source_of(kernels, request);
  if (request.form == "ir" || request.form == "cuda") return {source};
  using runtime::cuda::Output;
  std::vector<std::string> results;
  for (const std::string& architecture : request.architectures)
    results.push_back(runtime::cuda::compile(source, architecture, request.form == "ptx" ? Output::Ptx : Output::Cubin,
                                             request.fast_math));
  return results;
}

}  // namespace

std::string emitted(const Arguments& arguments, const frontend::Settings& settings) {
  const EmitOptions request = parse_request(arguments);
  return translate(chosen_kernels(analyse(request.flags, settings).kernels, request), request)[0];
}

int emit(const Arguments& arguments) {
  const EmitOptions request = parse_request(arguments);
  for (const std::string& architecture : request.architectures)
    refuse_to_overwrite(parse_command_line(request.flags), output_for(request, architecture));
  frontend::Outcome outcome = analyse(request.flags);
  if (!outcome.succeeded) return 1;
  const std::vector<std::string> results = translate(chosen_kernels(std::move(outcome.kernels), request), request);
  for (std::size_t i = 0; i < results.size(); ++i)
    write_output(output_for(request, request.architectures[i]), results[i]);
  return 0;
}

}  // namespace kc::cli
