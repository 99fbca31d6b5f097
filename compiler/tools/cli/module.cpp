// kernelc module: packs a file's functions, and compiles their kernels for the GPUs that are asked for.
#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/raw_ostream.h>

#include "compiler/codegen/cuda/emit.hpp"
#include "compiler/frontend/module/packing.hpp"
#include "compiler/ir/host_service.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/tools/cli/bindings.hpp"
#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/system.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"
#include "runtime/devices/cuda/prebuilt.hpp"
#include "runtime/module/file.hpp"

namespace kc::cli {
namespace {

using runtime::ModuleFile;
using runtime::cuda::Prebuilt;
using schedule::Assumptions;
using schedule::Step, schedule::StepSet;

constexpr std::size_t max_combinations = 256;

struct CubinRequest {
  std::vector<std::string> architectures;
  Constants constants;
  bool fast_math = false;  ///< Also for calls that ask for it.
};

/// One value for each Const that was given any.
using Combination = std::map<std::string, std::string>;

std::vector<Combination> combinations_of(const Constants& constants) {
  std::vector<Combination> all(1);
  for (const auto& [name, values] : constants) {
    if (all.size() * values.size() > max_combinations)
      throw Failure(fmt::format("the values of --const make more than {} combinations", max_combinations));
    for (const Combination& others : std::exchange(all, {}))
      for (const std::string& value : values) all.emplace_back(others)[name] = value;
  }
  return all;
}

int number_of(llvm::StringRef architecture) {
  unsigned number = 0;
  if (llvm::StringRef digits = architecture;
      !digits.consume_front("sm_") || digits.getAsInteger(10, number) || number >= 1000)
    throw Misuse(fmt::format("a module's --arch is one such as sm_90, not '{}'", architecture.str()));
  return static_cast<int>(number);
}

class CubinMaker {
 public:
  CubinMaker(ModuleFile& file, const CubinRequest& request) : file_(file), request_(request) {
    for (const ModuleFile::StoredKernel& kernel : file.kernels) kernels_.push_back(ir::parse(kernel.code));
  }

  /// Launches whose Consts and options are constants once the function is simplified need no --const.
  void add(const ModuleFile::StoredFunction& function, const Combination& values) {
    ir::Module host = ir::parse(function.code);
    bind_parameters(host.entry(), function.signature, values);
    transforms::simplify(host.entry());
    transforms::unroll_loops(host.entry());
    ir::walk(host, [&](const ir::Node& node) {
      constexpr std::string_view launch = ir::service_names[static_cast<std::size_t>(ir::Service::Launch)];
      if (node.op == ir::Op::Call && host.functions[node.immediate].name() == launch)
        add_launch(function.kernels[node.operand(0)->immediate], node, values);
    });
  }

  std::set<std::string> used;  ///< The names in --const that matched a Const.

 private:
  /// Puts the values of --const in place of a function's reads of its Const parameters.
  void bind_parameters(ir::Function& entry, const Module::Function& signature, const Combination& values) {
    std::map<const ir::Node*, const Module::Parameter*> bound;
    std::size_t at = ir::entry_prefix;
    for (const Module::Parameter& parameter : signature.parameters) {
      if (parameter.is_baked && values.contains(parameter.name)) {
        bound[entry.body().parameters[at]] = &parameter;
        used.insert(parameter.name);
      }
      at += parameter.type.rank ? ir::view_operands(parameter.type.rank) : 1;
    }
    ir::rewrite_with(entry, [&](ir::Rewriter& r, const ir::Node& node) {
      const Module::Parameter* read = node.op == ir::Op::Load ? ir::find_or(bound, node.operand(0)) : nullptr;
      if (!read || std::cmp_not_equal(read->type.element.size, size_of(node.type))) return r.copy_node(node);
      r.bind(&node, r.builder().constant(node.type, constant_bits(read->name, node.type, values.at(read->name))));
    });
  }

  void add_launch(std::size_t number, const ir::Node& call, const Combination& values) {
    const ir::Module& kernel = kernels_[number];
    const bool fast_math = call.operand(1)->is(1), unchecked = call.operand(2)->is(1);
    Assumptions assumptions{.bindings = {.arguments = {}, .unchecked = unchecked, .warp_size = ir::warp_size},
                            .fast_math = fast_math};
    std::size_t at = ir::launch_prefix + 2 * kernel.index_limits.size();
    for (const ir::Argument& argument : kernel.arguments) {
      std::optional<ir::Bits>& value = assumptions.bindings.arguments.emplace_back();
      const ir::Node* passed = call.operand(at);
      at +=
          argument.type != ir::Type::Ptr ? 1 : ir::view_operands(argument.role == ir::Role::Buffer ? argument.rank : 0);
      if (argument.role != ir::Role::Constant) continue;
      if (passed->is_constant()) {
        value = passed->immediate;
      } else if (const auto given = values.find(argument.name); given != values.end()) {
        value = constant_bits(argument.name, argument.type, given->second);
        used.insert(argument.name);
      }
    }
    add_general_specialisation(number, assumptions);
    assumptions.disjoint = true;
    bind_last_strides(kernel, assumptions.bindings);
    add_specialisation(number, assumptions);
    if (request_.fast_math && !std::exchange(assumptions.fast_math, true)) add_specialisation(number, assumptions);
  }

  /// Leaves the Consts unbound too, unless a size or a recursion depends on them.
  void add_general_specialisation(std::size_t number, const Assumptions& assumptions) {
    Assumptions open = assumptions;
    std::ranges::fill(open.bindings.arguments, std::nullopt);
    try {
      specialise_or_fail({kernels_[number], open});
    } catch (const Failure&) {
      return add_specialisation(number, assumptions);
    }
    add_specialisation(number, open);
  }

  void add_specialisation(std::size_t number, const Assumptions& assumptions) {
    const auto is_same = [&](const Assumptions& other) {
      return runtime::cuda::serves(other, assumptions) && runtime::cuda::serves(assumptions, other);
    };
    if (llvm::any_of(made_[number], is_same)) return;
    made_[number].push_back(assumptions);

    constexpr schedule::Target gpu{.kind = DeviceKind::Gpu};
    const schedule::SpecialisedKernel kernel(kernels_[number], assumptions);
    specialise_or_fail(kernel);
    Prebuilt prebuilt{.assumptions = assumptions, .candidates = {.ranked = {schedule::Candidate{}}}};
    if (assumptions.disjoint) prebuilt.candidates = candidates(kernel, gpu);
    const cuda::SourceOptions options{.fast_math = assumptions.fast_math,
                                      .disjoint = assumptions.disjoint,
                                      .entry = kernel.source().name,
                                      .line_info = true};
    std::deque<std::string> texts{cuda::entry_name(options.entry)};
    std::vector<std::string> sources;
    for (const schedule::Candidate& candidate : prebuilt.candidates.ranked) {
      if (assumptions.disjoint && !is_wanted(candidate.steps, prebuilt.candidates.conditions)) continue;
      const ir::Module body = std::move(lower(kernel, gpu, {.steps = candidate.steps})->body);
      sources.push_back(cuda::emit_source(body, options));
      prebuilt.variants.push_back({.steps = candidate.steps,
                                   .code = texts.emplace_back(ir::print(body)),
                                   .entry = texts.front(),
                                   .launch = cuda::describe_launch(body),
                                   .cubin = {}});
    }
    for (const std::string& architecture : request_.architectures) {
      prebuilt.architecture = number_of(architecture);
      for (const auto& [variant, source] : llvm::zip(prebuilt.variants, sources))
        variant.cubin = texts.emplace_back(
            runtime::cuda::compile(source, architecture, runtime::cuda::Output::Cubin, assumptions.fast_math));
      file_.kernels[number].prebuilt.push_back(prebuilt.write());
    }
  }

  /// Every candidate for arrays below 2 GiB that does not unroll, and the plain proved one for larger arrays.
  static bool is_wanted(StepSet steps, const schedule::Conditions& conditions) {
    if (steps.has(Step::Unroll) || (steps & conditions.never_pays) != StepSet()) return false;
    return steps.has(Step::Narrow) || steps == StepSet::of({Step::Prove});
  }

  std::map<std::size_t, std::vector<Assumptions>> made_;  ///< By kernel.
  ModuleFile& file_;
  const CubinRequest& request_;
  std::deque<ir::Module> kernels_;
};

/// Compiles each launch in the file's functions twice: for any arrays, and tuned for arrays that are contiguous on
/// their last axis and do not overlap.
void add_cubins(ModuleFile& file, const CubinRequest& request) {
  if (request.architectures.empty()) return;
  llvm::for_each(request.architectures, number_of);
  CubinMaker maker(file, request);
  for (const Combination& values : combinations_of(request.constants))
    for (const ModuleFile::StoredFunction& function : file.functions) maker.add(function, values);
  for (const auto& [name, values] : request.constants)
    if (!maker.used.contains(name)) throw Failure(fmt::format("no Const named '{}' is left open by the source", name));
}

int list(const std::string& path) {
  const Module module = Module::load(path);
  for (const Module::Function& function : module.functions()) fmt::print("{}\n", function.signature());
  if (!module.architectures().empty()) fmt::print("cubins for {}\n", fmt::join(module.architectures(), ", "));
  return 0;
}

/// Gives the file's number for each of the function's kernels.
std::vector<std::size_t> add_kernels(ModuleFile& file, const frontend::PackedFunction& function) {
  std::vector<std::size_t> numbers;
  for (const std::string& code : function.kernels) {
    numbers.push_back(std::ranges::find(file.kernels, code, &ModuleFile::StoredKernel::code) - file.kernels.begin());
    if (numbers.back() == file.kernels.size()) file.kernels.push_back({code});
  }
  return numbers;
}

}  // namespace

int pack(const Arguments& arguments) {
  Arguments flags = arguments;
  if (const auto path = take_option(flags, "--list")) {
    if (!flags.empty()) throw Misuse("--list takes one module, and nothing else");
    return list(*path);
  }
  CubinRequest cubins{take_architectures(flags), take_constants(flags), std::erase(flags, "--fast-math") > 0};
  frontend::Packing packing;
  for (const std::string& name : take_list(flags, "--kernel")) packing.wanted.insert(name);
  const std::optional<std::string> output = take_option(flags, "-o");
  if (!output) throw Misuse("module needs -o FILE");
  if (*output == "-" && llvm::outs().is_displayed()) throw Misuse("a module is not text: give -o FILE");
  if (cubins.architectures.empty() && (!cubins.constants.empty() || cubins.fast_math))
    throw Misuse("--const and --fast-math say which cubins to make, so they need --arch");
  parse_command_line(flags).refuse_to_overwrite(*output);

  if (!analyse(flags, {.packing = &packing}).succeeded) return 1;
  ModuleFile file;
  for (const frontend::PackedFunction& function : packing.functions) {
    packing.wanted.erase(function.signature.name);
    file.functions.push_back(
        {function.signature, function.takes_options, ir::print(function.host), add_kernels(file, function)});
  }
  if (!packing.wanted.empty())
    throw Failure(fmt::format("the source defines no function '{}' that is neither a template nor a member",
                              *packing.wanted.begin()));
  if (file.functions.empty())
    throw Failure(
        "there is nothing to pack: no function launches a kernel, but main and those that are static, inline, "
        "templates or members");
  add_cubins(file, cubins);
  write_output(*output, file.write());
  return 0;
}

}  // namespace kc::cli
