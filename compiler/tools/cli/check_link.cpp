// The linker sees to it that the functions which kernels call have kernel code. It cannot do the same for their
// callees, since those are needed only if a kernel reaches them. This follows the chains in the linked program.
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/Program.h>

#include <fstream>
#include <map>

#include "compiler/tools/cli/system.hpp"

namespace kc::cli {
namespace {

/// The callees of each function that a kernel can run. See frontend::calls_section.
struct CallGraph {
  std::multimap<std::string, std::string> callees;
  std::set<std::string> defined;

  void read(const std::string& path) {
    auto file = llvm::object::ObjectFile::createObjectFile(path);
    if (!file) return llvm::consumeError(file.takeError());
    for (const llvm::object::SectionRef& section : file->getBinary()->sections()) {
      if (llvm::expectedToOptional(section.getName()) != llvm::StringRef(frontend::calls_section)) continue;
      for (const llvm::StringRef line :
           llvm::split(llvm::expectedToOptional(section.getContents()).value_or(""), '\n')) {
        const auto [caller, callee] = line.ltrim('\0').split('\t');
        if (callee.empty()) defined.emplace(caller);
        if (!callee.empty()) callees.emplace(caller, callee);
      }
    }
  }

  /// Returns false if a library is not where the program will look, since what it defines is then unknown.
  bool read_libraries(const std::string& program) {
    const ScratchFolder scratch;
    const std::string listing = scratch.file("libraries");
    if (llvm::sys::ExecuteAndWait(real_program("ldd").c_str(), {"ldd", "--", program}, std::nullopt,
                                  {std::nullopt, llvm::StringRef(listing), llvm::StringRef()}) != 0)
      return false;
    std::ifstream in(listing);
    for (std::string line; std::getline(in, line);) {
      if (line.ends_with("not found")) return false;
      const auto [name, path] = llvm::StringRef(line).trim().rsplit(" (").first.split(" => ");
      read((path.empty() ? name : path).str());
    }
    return true;
  }

  /// A line for each function that a kernel reaches and that has no kernel code.
  std::vector<std::string> missing() const {
    std::vector<std::string> lines, reached{""};
    std::set<std::string> seen;
    for (std::size_t i = 0; i < reached.size(); ++i) {
      for (auto [call, end] = callees.equal_range(reached[i]); call != end; ++call) {
        const auto& [caller, callee] = *call;
        if (!seen.insert(callee).second) continue;
        if (defined.contains(callee)) {
          reached.push_back(callee);
        } else if (!caller.empty()) {
          lines.push_back(fmt::format("no kernel code of {}, which a kernel calls through {}", llvm::demangle(callee),
                                      llvm::demangle(caller)));
        }
      }
    }
    return lines;
  }
};

}  // namespace

int check_link(const Arguments& arguments) {
  if (arguments.size() != 1) throw Misuse("check-link takes one program");
  const std::string program = std::filesystem::absolute(arguments[0]);
  CallGraph graph;
  graph.read(program);
  if (graph.callees.empty() || !graph.read_libraries(program)) return 0;
  const std::vector<std::string> missing = graph.missing();
  if (missing.empty()) return 0;
  std::filesystem::remove(program);
  throw Failure(
      fmt::format("{}: build its file with -fkernel-link, or call it from a kernel in that file to learn why "
                  "no kernel can run it",
                  fmt::join(missing, "; ")));
}

}  // namespace kc::cli
