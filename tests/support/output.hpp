// What a part of a test writes to standard output or standard error.
#pragma once
#include <fcntl.h>
#include <unistd.h>

#include "tests/support/scratch.hpp"

namespace kc::test {

/// `work` must not use Catch2.
template <class Work>
std::string written_to(std::FILE* stream, const Work& work) {
  const ScratchFolder folder;
  {
    const struct Redirection {
      std::FILE* stream;
      int kept;

      ~Redirection() {
        std::fflush(stream);
        dup2(kept, fileno(stream));
        close(kept);
      }
    } redirection{stream, dup(fileno(stream))};
    std::fflush(stream);
    const int file = creat((folder.path / "text").c_str(), 0600);
    dup2(file, fileno(stream));
    close(file);
    work();
  }
  return read_file(folder.path / "text");
}

}  // namespace kc::test
