// An interpreter's program in which each value has shadow registers, and a Watcher sees what may concern them.
#pragma once
#include "runtime/devices/interpreter/machine.hpp"

namespace kc::runtime::checker {

using interpreter::Instruction;
using interpreter::Lanes;
using ir::Bits;

/// Shadows start as zero, and follow their values through constructs, calls and accumulators by themselves.
/// A probe stands before each check, if and print, and after each other operation but integer arithmetic on values
/// whose shadows are always zero.
class ProbedProgram {
 public:
  /// `undefined` has one value for each shadow: that of a variable which was never set.
  ProbedProgram(ir::Module module, std::span<const Bits> undefined, bool prints);

  struct ProbeSite {
    const ir::Node* node;
    int statement;  ///< The same for sites at one place in the source.
    int line;       ///< The same for sites on one line.
  };

  interpreter::Program program;
  std::vector<ProbeSite> sites{{nullptr, 0, 0}};  ///< By Instruction::site.

  /// The logarithm of the smallest access, to each argument and to private and shared memory. Accesses are aligned,
  /// so a table with an entry for each such granule tells any two apart.
  std::vector<int> argument_granules;
  int local_granule = 3;

  const ir::Module& module() const { return program.module; }

  /// "file:line". A site without a place has that of the launch.
  std::string place_of(int site) const;

 private:
  void add_probes(Instruction& step);
  void add_probes(std::vector<Instruction>& region);
  void note_granule(const ir::Node& access);
  void add_shadows(std::vector<int>& registers) const;

  int shadows_;
  bool prints_;
  std::vector<bool> is_plain_;  ///< For each register, whether its shadows are always zero.
  std::map<std::tuple<std::string, unsigned, unsigned>, int> statements_;
  std::map<std::pair<std::string, unsigned>, int> lines_;
};

/// The IR with every check, from the disk cache if it is there.
ir::Module checked_module(const Specialisation& specialisation, bool logs);

}  // namespace kc::runtime::checker
