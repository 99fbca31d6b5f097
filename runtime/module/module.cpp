// Loads modules, and calls their functions.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "compiler/ir/text.hpp"
#include "runtime/devices/cuda/prebuilt.hpp"
#include "runtime/module/host_function.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc {
namespace runtime {

class LoadedModule {
 public:
  /// Launches and graphs refer to kernels, so a module is never destroyed. Throws as ModuleFile::read does.
  static const LoadedModule& of(std::string_view bytes) {
    static auto& known = *new std::map<std::string_view, std::unique_ptr<LoadedModule>>;
    static std::mutex mutex;
    const InRuntime inside;
    const std::lock_guard lock(mutex);
    if (const auto found = known.find(bytes); found != known.end()) return *found->second;
    std::unique_ptr<LoadedModule> loaded;
    inside.run([&] { loaded = std::make_unique<LoadedModule>(bytes); });
    const std::string_view key = loaded->bytes;
    return *(known[key] = std::move(loaded));
  }

  explicit LoadedModule(std::string_view contents) : bytes(contents), file_(ModuleFile::read(contents)) {
    try {
      for (const ModuleFile::StoredKernel& kernel : file_.kernels)
        if (kernels_.emplace_back(kernel.code, &kernel.prebuilt).module().rank() == 0)
          ModuleFile::refuse_as_damaged("a kernel has no launch shape");
      for (const ModuleFile::StoredFunction& function : file_.functions) {
        signatures.push_back(function.signature);
        functions_.emplace_back(function, kernels_);
      }
      for (std::size_t i = 0; i < kernels_.size(); ++i)
        for (const PrebuiltCode& code : file_.kernels[i].prebuilt)
          if (const auto cubins = cuda::Prebuilt::read(code, kernels_[i].module()))
            architectures.insert(cubins->architecture);
    } catch (const ir::BadBytes& error) {
      ModuleFile::refuse_as_damaged(error.what());
    } catch (const ir::ParseError& error) {
      throw ModuleError(fmt::format("is damaged, or from a newer kernelc: its IR cannot be read: {}", error.what()));
    }
    for (const int architecture : architectures) cuda::note_cubins(architecture);
  }

  Module::Value call(const Module::Function& signature, std::span<const Module::Value> arguments,
                     const Options& options) const {
    const std::vector<Module::Parameter>& parameters = signature.parameters;
    if (arguments.size() != parameters.size())
      throw ModuleError(fmt::format("'{}' takes {} argument{}, not {}: {}", signature.name, parameters.size(),
                                    parameters.size() == 1 ? "" : "s", arguments.size(), signature.signature()));
    Module::Value result;
    result.type_ = signature.result;
    const std::size_t scalar_size = result.type_.rank == 0 ? result.type_.element.size : 0;
    Cells cells;
    cells.reserve(3 + arguments.size() * ir::view_operands(2));
    cells.push_back(scalar_size > 0 ? Cell::of(std::string(scalar_size, '\0')) : Cell());
    cells.push_back({options.fast_math});
    cells.push_back({options.unchecked});
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const auto& [name, type, is_baked] = parameters[i];
      if (arguments[i].type_ == type) {
        add_cells(arguments[i], cells);
        continue;
      }
      try {
        add_cells(arguments[i].converted(type, ""), cells);
      } catch (const ModuleError& error) {
        const std::string named = name.empty() ? "" : fmt::format(", '{}',", name);
        throw ModuleError(fmt::format("argument {} of '{}'{}{}", i + 1, signature.name, named, error.what()));
      }
    }
    const std::shared_ptr<HostMemory> scalar = cells[0].memory;
    const Cells view = functions_[&signature - signatures.data()].run(std::move(cells), options);
    if (scalar) result.scalar_ = std::move(scalar->bytes);
    if (view.empty()) return result;
    if (view[0].memory) result.handle_ = view[0].memory->array;
    result.handle_.advance(static_cast<Index>(view[1].bits) - result.handle_.offset());
    for (int axis = 0; axis < result.type_.rank; ++axis) {
      result.extents_[axis] = static_cast<Index>(view[2 + axis].bits);
      result.strides_[axis] = static_cast<Index>(view[2 + result.type_.rank + axis].bits);
    }
    return result;
  }

  std::string bytes;
  std::vector<Module::Function> signatures;
  std::set<int> architectures;

 private:
  static void add_cells(const Module::Value& value, Cells& cells) {
    if (value.type_.rank == 0) return cells.push_back(Cell::of(value.scalar_));
    cells.push_back(Cell::of(value.handle_));
    cells.emplace_back(static_cast<ir::Bits>(value.handle_.offset()));
    for (const std::span<const Index> numbers : {value.shape(), value.strides()})
      for (const Index number : numbers) cells.emplace_back(static_cast<ir::Bits>(number));
  }

  ModuleFile file_;
  std::deque<Kernel> kernels_;
  std::deque<HostFunction> functions_;
};

namespace {

/// Reads no more than the header promises, and one byte to see whether the file ends there.
std::string read_module(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  const auto fail = [] { throw ModuleError(fmt::format("cannot be read: {}", std::strerror(errno))); };
  if (!file) fail();
  std::string bytes;
  const auto read_up_to = [&](std::size_t size) {
    std::vector<char> piece(16384);
    while (const std::size_t got = std::fread(piece.data(), 1, std::min(piece.size(), size - bytes.size()), file.get()))
      bytes.append(piece.data(), got);
    if (std::ferror(file.get())) fail();
  };
  read_up_to(ModuleFile::header_size);
  read_up_to(ModuleFile::size_in(bytes) + 1);
  return bytes;
}

}  // namespace
}  // namespace runtime

Module Module::load(const std::string& path) {
  try {
    return Module(runtime::LoadedModule::of(runtime::read_module(path)));
  } catch (const ModuleError& error) {
    throw ModuleError(fmt::format("'{}' {}", path, error.what()));
  }
}

Module Module::from_bytes(std::span<const std::byte> contents) {
  try {
    return Module(runtime::LoadedModule::of({reinterpret_cast<const char*>(contents.data()), contents.size()}));
  } catch (const ModuleError& error) {
    throw ModuleError(fmt::format("the data {}", error.what()));
  }
}

std::span<const std::byte> Module::bytes() const { return std::as_bytes(std::span(loaded_->bytes)); }
const std::vector<Module::Function>& Module::functions() const { return loaded_->signatures; }

const Module::Function& Module::function(std::string_view name) const {
  const auto found = std::ranges::find(functions(), name, &Function::name);
  if (found != functions().end()) return *found;
  std::vector<std::string_view> names;
  for (const Function& function : functions()) names.push_back(function.name);
  throw ModuleError(fmt::format("the module has no function '{}': it has {}", name, fmt::join(names, ", ")));
}

std::vector<std::string> Module::architectures() const {
  std::vector<std::string> names;
  for (const int architecture : loaded_->architectures) names.push_back(fmt::format("sm_{}", architecture));
  return names;
}

Module::Value Module::call(std::string_view name, std::span<const Value> arguments, const Options& options) const {
  return loaded_->call(function(name), arguments, options);
}

}  // namespace kc
