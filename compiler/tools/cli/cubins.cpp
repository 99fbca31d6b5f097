#include "compiler/tools/cli/cubins.hpp"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/ir/host_service.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/ir/text.hpp"
#include "runtime/devices/cuda/nvrtc.hpp"

namespace kc::cli {
namespace {

using runtime::Choices;
using runtime::ModuleFile;
using runtime::cuda::Body;
using runtime::cuda::Prebuilt;

constexpr std::size_t max_combinations = 256;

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

/// Puts the values of --const in place of a function's reads of its Const parameters.
class ParameterBinder : public ir::Rewriter {
 public:
  ParameterBinder(const ir::Function& entry, ir::Builder& builder, const Module::Function& signature,
                  const Combination& values, std::set<std::string>& used)
      : Rewriter(entry, builder) {
    std::size_t at = ir::entry_prefix;
    for (const auto& [name, type, is_baked] : signature.parameters) {
      if (const auto given = values.find(name); is_baked && given != values.end()) {
        bound_[entry.body().parameters[at]] = {&*given, type.element.size};
        used.insert(name);
      }
      at += type.rank ? ir::view_operands(type.rank) : 1;
    }
  }

 private:
  void rewrite(const ir::Node& node) override {
    const auto found = node.op == ir::Op::Load ? bound_.find(node.operand(0)) : bound_.end();
    if (found == bound_.end() || found->second.second != static_cast<std::size_t>(size_of(node.type)))
      return Rewriter::rewrite(node);
    const auto& [name, text] = *found->second.first;
    bind(&node, builder().constant(node.type, constant_bits(name, node.type, text)));
  }

  std::map<const ir::Node*, std::pair<const Combination::value_type*, std::size_t>> bound_;  ///< With their sizes.
};

class CubinMaker {
 public:
  CubinMaker(ModuleFile& file, const CubinRequest& request) : file_(file), request_(request) {
    for (const ModuleFile::Kernel& kernel : file.kernels) kernels_.push_back(ir::parse(kernel.code));
  }

  /// Launches whose Consts and options are constants once the function is simplified need no --const.
  void add(const ModuleFile::Function& function, const Combination& values) {
    ir::Module host = ir::parse(function.code);
    ir::rewrite_with<ParameterBinder>(host.entry(), function.signature, values, used);
    transforms::simplify(host.entry());
    transforms::unroll_loops(host.entry());
    ir::walk(host, [&](const ir::Node& node) {
      constexpr std::string_view launch = ir::service_names[static_cast<std::size_t>(ir::Service::Launch)];
      if (node.op == ir::Op::Call && host.functions[node.immediate].name() == launch)
        add_launch(function.kernels[node.operand(0)->immediate], node, values);
    });
  }

  std::set<std::string> used;  ///< The names in --const that something has.

 private:
  void add_launch(std::size_t number, const ir::Node& call, const Combination& values) {
    const ir::Module& kernel = kernels_[number];
    Choices choices{{{}, call.operand(2)->is(1), cuda::warp_size}, call.operand(1)->is(1)};
    std::size_t at = ir::launch_prefix + 2 * kernel.index_limits.size();
    for (const ir::Argument& argument : kernel.arguments) {
      std::optional<ir::Bits>& value = choices.bindings.arguments.emplace_back();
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
    add_general_version(number, choices);
    choices.disjoint = true;
    bind_last_strides(kernel, choices.bindings);
    add_version(number, choices);
    if (request_.fast_math && !std::exchange(choices.fast_math, true)) add_version(number, choices);
  }

  /// It leaves the Consts open too, if they decide no size and no recursion.
  void add_general_version(std::size_t number, const Choices& choices) {
    Choices open = choices;
    std::ranges::fill(open.bindings.arguments, std::nullopt);
    try {
      specialise_or_fail(kernels_[number], open.bindings);
    } catch (const Failure&) {
      return add_version(number, choices);
    }
    add_version(number, open);
  }

  void add_version(std::size_t number, const Choices& choices) {
    std::vector<Prebuilt>& made = file_.kernels[number].prebuilt;
    const auto is_same = [&](const Prebuilt& other) {
      return other.serves(choices) && Prebuilt{0, choices, {}, {}}.serves(other.choices);
    };
    if (llvm::any_of(made, is_same)) return;
    const ir::Module checked = specialise_or_fail(kernels_[number], choices.bindings);
    Prebuilt version{0, choices, choices.disjoint ? runtime::cuda::guard_text(checked, choices) : "", {}};
    std::vector<std::string> sources;
    for (const Body body : choices.disjoint ? tuned_bodies(checked, choices) : std::vector<Body>(1)) {
      const runtime::cuda::Translation translation = runtime::cuda::translate(checked, choices, body);
      sources.push_back(cuda::emit_source(translation.body, translation.options));
      version.bodies.push_back({body.number(),
                                ir::print(translation.body),
                                cuda::entry_name(translation.options.entry),
                                runtime::cuda::launch_line(translation),
                                {}});
    }
    for (const std::string& architecture : request_.architectures) {
      version.architecture = number_of(architecture);
      for (const auto& [body, source] : llvm::zip(version.bodies, sources))
        body.cubin = runtime::cuda::compile(source, architecture, runtime::cuda::Output::Cubin, choices.fast_math);
      made.push_back(version);
    }
  }

  /// All that the guard can pick for arrays below 2 GiB, short of whole rows, and a plain one for larger arrays.
  static std::vector<Body> tuned_bodies(const ir::Module& checked, const Choices& choices) {
    const cuda::Conditions conditions =
        cuda::tuning_conditions(cuda::prove(checked, choices.fast_math).body, {choices.fast_math, true});
    const ir::Values& answers = conditions.guard.entry().region().back()->operands;
    std::vector<Body> bodies{{true}};
    for (const bool packs : {false, true})
      for (const bool warps : {false, true})
        for (const bool columns : {false, true})
          for (const bool bins : {false, true})
            if (!answers[0]->is(!packs) && !answers[1]->is(!warps) && !answers[2]->is(!columns) &&
                !(bins && (warps || conditions.bins.empty())))
              bodies.push_back({true, {true, packs, warps, bins, columns}});
    return bodies;
  }

  ModuleFile& file_;
  const CubinRequest& request_;
  std::deque<ir::Module> kernels_;
};

}  // namespace

void add_cubins(ModuleFile& file, const CubinRequest& request) {
  if (request.architectures.empty()) return;
  llvm::for_each(request.architectures, number_of);
  CubinMaker maker(file, request);
  for (const Combination& values : combinations_of(request.constants))
    for (const ModuleFile::Function& function : file.functions) maker.add(function, values);
  for (const auto& [name, values] : request.constants)
    if (!maker.used.contains(name)) throw Failure(fmt::format("no Const named '{}' is left open by the source", name));
}

}  // namespace kc::cli
