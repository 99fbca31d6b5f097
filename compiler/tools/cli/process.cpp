#include "compiler/tools/cli/process.hpp"

#include <fmt/core.h>
#include <llvm/Support/Program.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

namespace kc::cli {
namespace {

std::vector<char*> words_of(const Arguments& command) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  return words;
}

[[noreturn]] void fail_to_run(const Arguments& command, int error) {
  throw Failure(fmt::format("cannot run '{}': {}", command[0], std::strerror(error)));
}

}  // namespace

int execute(const Arguments& command) {
  const std::vector<char*> words = words_of(command);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ))
    fail_to_run(command, error);
  // Ctrl-C goes to the child too. Outliving it lets the scratch files be removed.
  const auto before = std::signal(SIGINT, SIG_IGN);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::signal(SIGINT, before);
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  if (WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE)
    fmt::print(stderr, "kernelc: {}: {}\n", std::filesystem::path(command[0]).filename().string(),
               strsignal(WTERMSIG(status)));
  return 128 + WTERMSIG(status);
}

void become(const Arguments& command) {
  execvp(command[0].c_str(), words_of(command).data());
  fail_to_run(command, errno);
}

std::filesystem::path real_program(const std::string& name) {
  const llvm::ErrorOr<std::string> found = llvm::sys::findProgramByName(name);
  std::error_code absent;
  const std::filesystem::path file = std::filesystem::canonical(found ? *found : "", absent);
  return absent ? std::filesystem::path(name) : file;
}

std::filesystem::path installation() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

ScratchFolder::ScratchFolder() : path_(std::filesystem::temp_directory_path() / "kernelc-XXXXXX") {
  if (!mkdtemp(path_.data())) throw Failure(fmt::format("cannot make '{}': {}", path_, std::strerror(errno)));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace kc::cli
