#include "compiler/tools/cli/system.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

namespace kc::cli {
namespace {

namespace fs = std::filesystem;

std::vector<char*> words_of(const Arguments& command) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  return words;
}

[[noreturn]] void fail_to_run(const Arguments& command, int error) {
  throw Failure(fmt::format("cannot run '{}': {}", command[0], std::strerror(error)));
}

[[noreturn]] void fail_to_write(const std::string& path, const std::string& why) {
  throw Failure(fmt::format("cannot write {}: {}", path == "-" ? "to standard output" : "'" + path + "'", why));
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
    fmt::print(stderr, "kernelc: {}: {}\n", fs::path(command[0]).filename().string(), strsignal(WTERMSIG(status)));
  return 128 + WTERMSIG(status);
}

void become(const Arguments& command) {
  execvp(command[0].c_str(), words_of(command).data());
  fail_to_run(command, errno);
}

fs::path real_program(const std::string& name) {
  const llvm::ErrorOr<std::string> found = llvm::sys::findProgramByName(name);
  std::error_code absent;
  const fs::path file = fs::canonical(found ? *found : "", absent);
  return absent ? fs::path(name) : file;
}

fs::path installation() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

ScratchFolder::ScratchFolder() : path_(fs::temp_directory_path() / "kernelc-XXXXXX") {
  if (!mkdtemp(path_.data())) throw Failure(fmt::format("cannot make '{}': {}", path_, std::strerror(errno)));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return errno;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return 0;
}

void write_output(const std::string& path, std::string_view bytes) {
  std::error_code absent;
  if (path == "-" || (fs::exists(path, absent) && !fs::is_regular_file(path, absent))) {  // Such as a pipe.
    const int descriptor = path == "-" ? STDOUT_FILENO : open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int error = descriptor < 0 ? errno : write_all(descriptor, bytes);
    if (descriptor > STDERR_FILENO) close(descriptor);
    if (error) fail_to_write(path, std::strerror(error));
    return;
  }
  const std::string target = fs::is_symlink(path, absent) ? fs::weakly_canonical(path).string() : path;
  auto temporary = llvm::sys::fs::TempFile::create(fs::path(target).replace_filename(".kernelc-%%%%%%%%").string());
  if (!temporary) fail_to_write(path, toString(temporary.takeError()));
  if (const int error = write_all(temporary->FD, bytes)) {
    consumeError(temporary->discard());
    fail_to_write(path, std::strerror(error));
  }
  if (llvm::Error error = temporary->keep(target)) fail_to_write(path, toString(std::move(error)));
}

}  // namespace kc::cli
