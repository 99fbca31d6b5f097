#include "compiler/tools/lsp/transport.hpp"

#include <fcntl.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/FormatVariadic.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "compiler/tools/cli/output.hpp"

namespace kc::lsp {

constexpr std::size_t longest_message = std::size_t{256} << 20;

Transport::Transport() : output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) {
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::signal(SIGPIPE, SIG_IGN);
}

bool Transport::read_more() {
  std::array<char, 1 << 16> piece;
  const ssize_t got = llvm::sys::RetryAfterSignal(-1, read, STDIN_FILENO, piece.data(), piece.size());
  if (got > 0) pending_.append(piece.data(), got);
  return got > 0;
}

std::optional<std::string> Transport::receive() {
  constexpr llvm::StringRef header = "content-length:";
  std::optional<std::size_t> length;
  while (true) {
    const std::size_t end = pending_.find('\n');
    if (end == std::string::npos) {
      if (!read_more()) return std::nullopt;
      continue;
    }
    const std::string line = llvm::StringRef(pending_).take_front(end).trim().lower();
    pending_.erase(0, end + 1);
    if (line.empty() && length) break;
    // The rest of a message that was longer than it said may stand before the header.
    const std::size_t at = line.rfind(header);
    std::size_t value = 0;
    if (at != std::string::npos && !llvm::StringRef(line).substr(at + header.size()).trim().getAsInteger(10, value) &&
        value <= longest_message)
      length = value;
  }
  while (pending_.size() < *length)
    if (!read_more()) return std::nullopt;
  std::string message = pending_.substr(0, *length);
  pending_.erase(0, *length);
  return message;
}

bool Transport::has_input(int milliseconds) const {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return pending_.find_first_not_of(" \r\n") != std::string::npos || poll(&input, 1, milliseconds) > 0;
}

void Transport::send(llvm::json::Object message) const {
  message["jsonrpc"] = "2.0";
  const std::string text = llvm::formatv("{0}", llvm::json::Value(std::move(message)));
  // If this fails the client has gone, and the input ends too.
  cli::write_all(output_, "Content-Length: " + std::to_string(text.size()) + "\r\n\r\n" + text);
}

}  // namespace kc::lsp
