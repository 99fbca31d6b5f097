// The host code of a module's function, and a machine that runs it one operation at a time.
#pragma once
#include "compiler/ir/host_service.hpp"
#include "runtime/core/kernel.hpp"
#include "runtime/module/file.hpp"

namespace kc::runtime {

/// What a `ptr` names.
struct HostMemory {
  detail::Handle array;  ///< Empty for all but an array.
  std::string bytes;     ///< A string holds a few without allocating.
  bool is_constant = false;
  std::map<Index, std::shared_ptr<HostMemory>> objects{};          ///< Of the pointers that are stored here.
  std::map<std::pair<Index, ir::Bits>, ir::Bits> pointer_parts{};  ///< Their other parts, by offset and pointer part.
};

/// A value of any type. That of a `ptr` is an address, and keeps what is there alive.
struct Cell {
  ir::Bits bits = 0;
  std::shared_ptr<HostMemory> memory{};

  static Cell of(const detail::Handle& array);
  static Cell of(std::string bytes);
};

using Cells = std::vector<Cell>;

class HostFunction {
 public:
  /// `kernels` are the file's, and outlive this. Refuses code that does not fit the signature, as ModuleFile does.
  HostFunction(const ModuleFile::StoredFunction& stored, std::deque<Kernel>& kernels);

  /// Takes and gives what the entry does. Many threads may call it at once.
  Cells run(Cells arguments, const Options& options) const;

 private:
  friend class HostMachine;

  void check_entry(const Module::Function& signature) const;
  void check_node(const ir::Node& node) const;
  ir::Types launch_operands(const ir::Node& call) const;

  ir::Module module_;
  bool takes_options_;
  std::vector<Kernel*> kernels_;
  std::vector<std::optional<ir::Service>> services_;  ///< For each function.
  std::vector<Cells> frames_;                         ///< For each function, by id, with the leaves filled in.
};

}  // namespace kc::runtime
