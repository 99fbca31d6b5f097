// kernelc emit: what the runtime would compile, for arrays that are contiguous on their last axis and do not overlap.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <filesystem>

#include "compiler/codegen/cuda/tune.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/schedule/pipeline.hpp"
#include "compiler/tools/cli/assembly.hpp"
#include "compiler/tools/cli/bindings.hpp"
#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/output.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"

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
  if (!llvm::is_contained({"ir", "cuda", "ptx", "cubin", "asm"}, request.form))
    throw Misuse("emit needs one of ir, cuda, ptx, cubin and asm, then a source file");
  Arguments& flags = request.flags;
  flags.assign(arguments.begin() + 1, arguments.end());
  request.constants = take_constants(flags);
  for (const auto& [name, values] : request.constants)
    if (values.size() > 1) throw Misuse(fmt::format("emit takes one value for the Const '{}'", name));
  request.architectures = take_architectures(flags);
  if (request.architectures.empty() || request.form == "ir" || request.form == "cuda")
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

struct Specialised {
  ir::Module checked;
  std::string remark;
};

Specialised specialise(const ir::Module& source, const EmitOptions& request) {
  transforms::Bindings bindings{{}, request.unchecked, request.form == "asm" ? 0 : static_cast<int>(cuda::warp_size)};
  for (const ir::Argument& argument : source.arguments) {
    std::optional<ir::Bits>& value = bindings.arguments.emplace_back();
    const auto given = request.constants.find(argument.name);
    if (argument.role == ir::Role::Constant && given != request.constants.end())
      value = constant_bits(argument.name, argument.type, given->second[0]);
  }
  bind_last_strides(source, bindings);
  const std::string remark = default_group(source, bindings);
  return {specialise_or_fail(source, bindings), remark};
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
  std::vector<cuda::NamedBody> bodies;
  std::string text;
  const auto show = [&](const ir::Module& module, std::string_view what) {
    text += fmt::format("; {}\n{}\n", what, ir::print(module));
  };
  for (const ir::Module& kernel : kernels) {
    if (request.body == "source") {
      show(kernel, "As the program holds it.");
      continue;
    }
    const auto [checked, remark] = specialise(kernel, request);
    if (!remark.empty()) text += fmt::format("; {}\n", remark);
    const schedule::Proved proved = cuda::prove(checked, request.fast_math);
    const auto add = [&](std::string_view name, const ir::Module& body, cuda::Tunings tunings, std::string_view what) {
      if (request.body.empty() ? name == "tuned" && request.form == "ir" : request.body != name) return;
      cuda::Options options{request.fast_math, true, kernel.name, request.line_info};
      options.remark = remark;
      if (name != "proved") options.entry += fmt::format("_{}", name);
      modules.push_back(cuda::tune(body, tunings, options));
      show(name == "tuned" ? modules.back() : body, what);
      bodies.push_back({&modules.back(), options});
    };
    if (request.body.empty()) show(proved.guard, "The guard, which each launch evaluates.");
    add("tuned", proved.body, {true, true, true, true, true},
        "The body that a GPU runs when the guard holds and the arrays suit.");
    add("proved", proved.body, {}, "The body that runs when the guard holds.");
    add("checked", checked, {}, "The body with every check.");
  }
  return request.form == "ir" ? text : cuda::emit_source(bodies);
}

std::vector<std::string> assemblies_of(const std::vector<ir::Module>& kernels, const EmitOptions& request) {
  std::deque<ir::Module> modules;
  std::vector<AssemblyBody> bodies;
  const auto keep = [&](ir::Module module, bool is_body) {
    std::optional<ir::Module> lowered = is_body ? schedule::for_cpu(module) : std::nullopt;
    return &modules.emplace_back(std::move(lowered).value_or(std::move(module)));
  };
  std::map<std::string, int> uses;
  for (const ir::Module& kernel : kernels) {
    ir::Module checked = specialise(kernel, request).checked;
    schedule::Proved proved = schedule::prove(checked, transforms::Proof::Interior, request.fast_math);
    std::string symbol = cuda::entry_name(kernel.name);
    if (const int earlier = uses[symbol]++) symbol += fmt::format("_{}", earlier + 1);
    if (request.body != "checked")
      bodies.push_back({symbol, keep(std::move(proved.body), true), keep(std::move(proved.guard), false)});
    if (request.body != "proved") bodies.push_back({symbol + "_checked", keep(std::move(checked), true), nullptr});
  }
  std::vector<std::string> results(request.architectures.size());
  std::ranges::transform(request.architectures, results.begin(),
                         [&](const std::string& level) { return assembly_of(bodies, level, request.fast_math); });
  return results;
}

/// One result for each architecture.
std::vector<std::string> translate(const std::vector<ir::Module>& kernels, const EmitOptions& request) {
  if (request.form == "asm") return assemblies_of(kernels, request);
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
