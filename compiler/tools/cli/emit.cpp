// kernelc emit: what the runtime would compile, for arrays that are contiguous on their last axis and do not overlap.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/raw_ostream.h>

#include "compiler/codegen/cpu/client.hpp"
#include "compiler/codegen/cuda/emit.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/schedule/candidates.hpp"
#include "compiler/tools/cli/bindings.hpp"
#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/system.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"
#include "runtime/system/machine.hpp"

namespace kc::cli {
namespace {

using schedule::Step, schedule::StepSet;

struct EmitOptions {
  std::string form, output = "-", kernel, body;
  std::vector<std::string> architectures;
  Constants constants;
  bool fast_math = false, unchecked = false, line_info = false;
  Arguments flags;
};

EmitOptions parse_options(const Arguments& arguments) {
  EmitOptions options;
  options.form = arguments.empty() ? "" : arguments[0];
  if (!llvm::is_contained({"ir", "cuda", "ptx", "cubin", "asm", "schedules"}, options.form))
    throw Misuse("emit needs one of ir, cuda, ptx, cubin, asm and schedules, then a source file");
  Arguments& flags = options.flags;
  flags.assign(arguments.begin() + 1, arguments.end());
  options.constants = take_constants(flags);
  for (const auto& [name, values] : options.constants)
    if (values.size() > 1) throw Misuse(fmt::format("emit takes one value for the Const '{}'", name));
  options.architectures = take_architectures(flags);
  if (options.architectures.empty() || options.form == "ir" || options.form == "cuda" || options.form == "schedules")
    options.architectures = {options.form == "asm" ? "" : "sm_90"};
  for (const std::string& level : options.architectures)
    if (options.form == "asm" && !llvm::is_contained({"", "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"}, level))
      throw Misuse(fmt::format("for asm, --arch is x86-64, x86-64-v2, x86-64-v3 or x86-64-v4, not '{}'", level));
  for (const auto& [name, value] :
       {std::pair("-o", &options.output), {"--kernel", &options.kernel}, {"--body", &options.body}})
    while (const auto given = take_option(flags, name)) *value = *given;
  options.fast_math = std::erase(flags, "--fast-math") > 0;
  options.unchecked = std::erase(flags, "--unchecked") > 0;
  options.line_info = std::erase(flags, "--line-info") > 0;
  const std::string& body = options.body;
  if (!body.empty() && body != "tuned" && body != "proved" && body != "checked" &&
      (body != "source" || options.form != "ir"))
    throw Misuse("--body is tuned, proved or checked, or for ir also source");
  if (options.form == "asm" && body == "tuned") throw Misuse("for asm, --body is proved or checked");
  if (options.form == "cubin" && options.output == "-" &&
      (llvm::outs().is_displayed() || options.architectures.size() > 1))
    throw Misuse("a cubin is not text: give -o FILE");
  return options;
}

/// With several architectures, each has a file of its own: `app.cubin` becomes `app.sm_90.cubin`.
std::string output_for(const EmitOptions& options, const std::string& architecture) {
  if (options.architectures.size() == 1 || options.output == "-") return options.output;
  std::filesystem::path path = options.output;
  return path.replace_extension(fmt::format(".{}{}", architecture, path.extension().string()));
}

/// The shape that a group of this rank is shown with, unless its Consts are given.
constexpr std::array<std::array<ir::Bits, ir::max_launch_rank>, ir::max_launch_rank> default_groups{
    {{256}, {16, 16}, {4, 8, 8}, {4, 4, 4, 4}}};

/// Binds the extents of the group that --const did not give, and returns a remark that names them.
std::string default_group(const ir::Module& source, transforms::Bindings& bindings) {
  std::string flags;
  for (const ir::Node* node : source.entry().region()) {
    for (std::size_t axis = 0; node->op == ir::Op::GroupShape && axis < node->operands.size(); ++axis) {
      const ir::Node* extent = node->operand(axis);
      if (extent->op != ir::Op::Argument || bindings.arguments[extent->immediate]) continue;
      const ir::Bits value = default_groups[source.rank() - 1][axis];
      bindings.arguments[extent->immediate] = value;
      flags += fmt::format(" --const {}={}", source.arguments[extent->immediate].name, value);
    }
  }
  return flags.empty() ? "" : "A launch gives the shape of its groups. This is as with" + flags + ".";
}

constexpr schedule::Target gpu{.kind = DeviceKind::Gpu};
schedule::Target cpu() { return {.kind = DeviceKind::Cpu, .vector_bytes = runtime::vector_bytes()}; }

std::string line_of(const ir::Module& kernel) { return std::to_string(kernel.location ? kernel.location->line : 0); }

struct Specialised {
  std::unique_ptr<schedule::SpecialisedKernel> kernel;
  std::string remark;
};

Specialised specialise(const ir::Module& source, const EmitOptions& options, DeviceKind kind) {
  transforms::Bindings bindings{
      .arguments = {}, .unchecked = options.unchecked, .warp_size = kind == DeviceKind::Gpu ? ir::warp_size : 0};
  for (const ir::Argument& argument : source.arguments) {
    std::optional<ir::Bits>& value = bindings.arguments.emplace_back();
    const auto given = options.constants.find(argument.name);
    if (argument.role == ir::Role::Constant && given != options.constants.end())
      value = constant_bits(argument.name, argument.type, given->second[0]);
  }
  bind_last_strides(source, bindings);
  const std::string remark = default_group(source, bindings);
  const schedule::Assumptions assumptions{.bindings = bindings,
                                          .fast_math = options.fast_math,
                                          .disjoint = true,
                                          .shape_class = schedule::VectorAxis{.axis = source.rank() - 1}.number()};
  auto kernel = std::make_unique<schedule::SpecialisedKernel>(source, assumptions);
  specialise_or_fail(*kernel);
  return {std::move(kernel), remark};
}

/// The best candidate that a launch on a GPU can get. Unrolling is left out, since it needs the launch's extent.
StepSet best_steps(const schedule::SpecialisedKernel& kernel) {
  const schedule::Candidates all = candidates(kernel, gpu);
  const StepSet excluded = all.conditions.never_pays | StepSet::of({Step::Unroll});
  const auto can_win = [&](const schedule::Candidate& one) { return (one.steps & excluded) == StepSet(); };
  return llvm::find_if(all.ranked, can_win)->steps;
}

std::string schedules_of(const std::vector<ir::Module>& kernels, const EmitOptions& options) {
  std::string text;
  for (const ir::Module& source : kernels) {
    text += fmt::format("{} (line {}):\n", ir::quote(source.name), line_of(source));
    for (const auto& [prefix, target] : {std::pair("cpu", cpu()), {"cuda", gpu}}) {
      const schedule::Candidates all = candidates(*specialise(source, options, target.kind).kernel, target);
      for (const auto& [steps, keeps_bits] : all.ranked)
        text += fmt::format("  {}:{}{}{}\n", prefix, name_of(steps),
                            (steps & all.conditions.never_pays) == StepSet() ? "" : ", only if forced",
                            keeps_bits ? "" : ", may round differently");
    }
  }
  return text;
}

std::vector<ir::Module> chosen_kernels(std::vector<frontend::Kernel> kernels, const EmitOptions& options) {
  if (kernels.empty()) throw Failure("the source launches no kernel");
  std::vector<std::string> names;
  for (const ir::Module& kernel : kernels) names.push_back(fmt::format("{} (line {})", kernel.name, line_of(kernel)));
  std::erase_if(kernels, [&](const ir::Module& kernel) {
    return !options.kernel.empty() && kernel.name != options.kernel && line_of(kernel) != options.kernel;
  });
  if (kernels.empty())
    throw Failure(
        fmt::format("no kernel has the name or line '{}': there are {}", options.kernel, fmt::join(names, ", ")));
  for (const frontend::Kernel& kernel : kernels)
    if (kernel.is_open)
      fmt::print(stderr,
                 "kernelc: note: leaving out {} (line {}), whose callees are linked at its launch: KERNELC_LOG=passes "
                 "shows it then\n",
                 kernel.name, line_of(kernel));
  std::erase_if(kernels, [](const frontend::Kernel& kernel) { return kernel.is_open; });
  if (kernels.empty()) throw Failure("no kernel is left to show");
  for (const auto& binding : options.constants) {
    const auto is_named = [&](const ir::Argument& a) {
      return a.role == ir::Role::Constant && a.name == binding.first;
    };
    if (llvm::none_of(kernels, [&](const ir::Module& kernel) { return llvm::any_of(kernel.arguments, is_named); }))
      throw Failure(fmt::format("no kernel uses a Const named '{}'", binding.first));
  }
  return {std::make_move_iterator(kernels.begin()), std::make_move_iterator(kernels.end())};
}

/// IR, or else CUDA.
std::string source_of(const std::vector<ir::Module>& kernels, const EmitOptions& options) {
  std::deque<ir::Module> modules;
  std::vector<cuda::NamedKernel> bodies;
  std::string text;
  const auto show = [&](const ir::Module& module, std::string_view what) {
    text += fmt::format("; {}\n{}\n", what, ir::print(module));
  };
  for (const ir::Module& kernel : kernels) {
    if (options.body == "source") {
      show(kernel, "As the program holds it.");
      continue;
    }
    const auto [specialised, remark] = specialise(kernel, options, DeviceKind::Gpu);
    if (!remark.empty()) text += fmt::format("; {}\n", remark);
    const auto is_shown = [&](std::string_view name) {
      return options.body.empty() ? name != "tuned" || options.form != "ir" : options.body == name;
    };
    const auto add = [&](std::string_view name, StepSet steps, std::string_view what) {
      const ir::Module& body = modules.emplace_back(std::move(lower(*specialised, gpu, {.steps = steps})->body));
      show(body, what);
      bodies.push_back({&body,
                        {.fast_math = options.fast_math,
                         .disjoint = true,
                         .entry = name == "proved" ? kernel.name : fmt::format("{}_{}", kernel.name, name),
                         .line_info = options.line_info,
                         .remark = remark}});
    };
    if (options.body.empty()) show(specialised->proved(gpu).guard, "The guard, which each launch evaluates.");
    if (is_shown("tuned"))
      add("tuned", best_steps(*specialised), "The body that a GPU runs when the guard holds and the arrays suit.");
    if (is_shown("proved")) add("proved", StepSet::of({Step::Prove}), "The body that runs when the guard holds.");
    if (is_shown("checked")) add("checked", {}, "The body with every check.");
  }
  return options.form == "ir" ? text : cuda::emit_source(bodies);
}

/// LLVM numbers the local labels of each body from zero, so in one file they would clash.
std::string with_own_labels(llvm::StringRef text, std::size_t number) {
  std::string result;
  for (const llvm::StringRef line : llvm::split(text.rtrim(), '\n'))
    result +=
        (line.contains('"') ? line.str() : llvm::join(llvm::split(line, ".L"), fmt::format(".L{}_", number))) + '\n';
  return result;
}

/// What the cpu device would run. `level` is a value for KERNELC_CPU, or empty to leave that variable alone.
std::string assembly_of(const std::vector<ir::Module>& kernels, const EmitOptions& options, const std::string& level) {
  if (!level.empty()) setenv("KERNELC_CPU", level.c_str(), 1);
  const char* chosen = std::getenv("KERNELC_CPU");
  std::string text = fmt::format("# Generated by kernelc for {}, and a launch whose last axis is long.\n",
                                 chosen && *chosen ? ir::quote(chosen) : "this machine");
  std::size_t bodies = 0;
  const auto add = [&](const schedule::SpecialisedKernel& kernel, StepSet steps, const std::string& symbol) {
    const auto [body, guard, plan] =
        lower(kernel, cpu(), {.steps = steps, .vector_axis = {.axis = kernel.source().rank() - 1}}).value();
    const std::string code = ir::print(body), test = guard ? ir::print(*guard) : "";
    const std::string assembly = native::compile_with<Failure, Failure>(installation() / "lib/libkernelc-native.so",
                                                                        {.body = code.c_str(),
                                                                         .guard = guard ? test.c_str() : nullptr,
                                                                         .plan = plan,
                                                                         .assembly_symbol = symbol.c_str()});
    text += fmt::format("\n# The kernel {}, {}.\n{}", ir::quote(body.name),
                        guard ? "with its guard and without the checks that this proves" : "with every check",
                        with_own_labels(assembly, bodies++));
  };
  std::map<std::string, int> uses;
  for (const ir::Module& source : kernels) {
    const Specialised specialised = specialise(source, options, DeviceKind::Cpu);
    std::string symbol = cuda::entry_name(source.name);
    if (const int earlier = uses[symbol]++) symbol += fmt::format("_{}", earlier + 1);
    if (options.body != "checked") add(*specialised.kernel, StepSet::of({Step::Prove}), symbol);
    if (options.body != "proved") add(*specialised.kernel, {}, symbol + "_checked");
  }
  return text;
}

/// One result for each architecture.
std::vector<std::string> translate(const std::vector<ir::Module>& kernels, const EmitOptions& options) {
  std::vector<std::string> results;
  if (options.form == "asm") {
    for (const std::string& level : options.architectures) results.push_back(assembly_of(kernels, options, level));
    return results;
  }
  if (options.form == "schedules") return {schedules_of(kernels, options)};
  const std::string source = source_of(kernels, options);
  if (options.form == "ir" || options.form == "cuda") return {source};
  using runtime::cuda::Output;
  for (const std::string& architecture : options.architectures)
    results.push_back(runtime::cuda::compile(source, architecture, options.form == "ptx" ? Output::Ptx : Output::Cubin,
                                             options.fast_math));
  return results;
}

}  // namespace

std::string emitted(const Arguments& arguments, const frontend::Settings& settings) {
  const EmitOptions options = parse_options(arguments);
  return translate(chosen_kernels(analyse(options.flags, settings).kernels, options), options)[0];
}

int emit(const Arguments& arguments) {
  const EmitOptions options = parse_options(arguments);
  for (const std::string& architecture : options.architectures)
    parse_command_line(options.flags).refuse_to_overwrite(output_for(options, architecture));
  frontend::Outcome outcome = analyse(options.flags);
  if (!outcome.succeeded) return 1;
  const std::vector<std::string> results = translate(chosen_kernels(std::move(outcome.kernels), options), options);
  for (std::size_t i = 0; i < results.size(); ++i)
    write_output(output_for(options, options.architectures[i]), results[i]);
  return 0;
}

}  // namespace kc::cli
