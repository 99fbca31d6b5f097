// kernelc module: packs a file's functions, and compiles their kernels for the GPUs that are asked for.
#include <fmt/format.h>
#include <llvm/Support/raw_ostream.h>

#include "compiler/ir/text.hpp"
#include "compiler/tools/cli/cubins.hpp"
#include "compiler/tools/cli/flags.hpp"
#include "compiler/tools/cli/output.hpp"

namespace kc::cli {
namespace {

int list(const std::string& path) {
  const Module module = Module::load(path);
  for (const Module::Function& function : module.functions()) fmt::print("{}\n", function.signature());
  if (!module.architectures().empty()) fmt::print("cubins for {}\n", fmt::join(module.architectures(), ", "));
  return 0;
}

/// Gives the file's number for each of the function's kernels.
std::vector<std::size_t> add_kernels(runtime::ModuleFile& file, const frontend::PackedFunction& function) {
  std::vector<std::size_t> numbers;
  for (const std::string& code : function.kernels) {
    numbers.push_back(std::ranges::find(file.kernels, code, &runtime::ModuleFile::StoredKernel::code) -
                      file.kernels.begin());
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
  refuse_to_overwrite(parse_command_line(flags), *output);

  if (!analyse(flags, {.packing = &packing}).succeeded) return 1;
  runtime::ModuleFile file;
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
