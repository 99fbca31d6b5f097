#include "compiler/tools/cli/output.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <llvm/Support/FileSystem.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

namespace kc::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& path, const std::string& why) {
  throw Failure(fmt::format("cannot write {}: {}", path == "-" ? "to standard output" : "'" + path + "'", why));
}

}  // namespace

int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return errno;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return 0;
}

void refuse_to_overwrite(const CommandLine& line, const std::string& output) {
  std::error_code absent;
  for (const std::string& word : line.inputs())
    if (output != "-" && fs::equivalent(word, output, absent))
      throw Failure(fmt::format("the output would overwrite the source '{}'", word));
}

void write_output(const std::string& path, std::string_view bytes) {
  std::error_code absent;
  if (path == "-" || (fs::exists(path, absent) && !fs::is_regular_file(path, absent))) {  // Such as a pipe.
    const int descriptor = path == "-" ? STDOUT_FILENO : open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int error = descriptor < 0 ? errno : write_all(descriptor, bytes);
    if (descriptor > STDERR_FILENO) close(descriptor);
    if (error) fail(path, std::strerror(error));
    return;
  }
  const std::string target = fs::is_symlink(path, absent) ? fs::weakly_canonical(path).string() : path;
  auto temporary = llvm::sys::fs::TempFile::create(fs::path(target).replace_filename(".kernelc-%%%%%%%%").string());
  if (!temporary) fail(path, toString(temporary.takeError()));
  if (const int error = write_all(temporary->FD, bytes)) {
    consumeError(temporary->discard());
    fail(path, std::strerror(error));
  }
  if (llvm::Error error = temporary->keep(target)) fail(path, toString(std::move(error)));
}

}  // namespace kc::cli
