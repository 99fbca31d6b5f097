// Launches on a disk cache that is shared, full, or left half written.
#include "tests/runtime/devices/cuda/harness.hpp"
#include "tests/support/child.hpp"
#include "tests/support/scratch.hpp"

namespace {

enum class Mishap : std::uint8_t { None, FullDisk, Killed };

Mishap mishap = Mishap::None;
int writes_before_mishap = 0;

}  // namespace

// The linker sends the runtime's calls of write() here.
extern "C" ssize_t __real_write(int file, const void* bytes, std::size_t size);
extern "C" ssize_t __wrap_write(int file, const void* bytes, std::size_t size) {
  if (mishap == Mishap::None || writes_before_mishap-- > 0) return __real_write(file, bytes, size);
  const ssize_t written = __real_write(file, bytes, size / 2);
  if (mishap == Mishap::Killed) raise(SIGKILL);
  return written;
}

namespace kc::test {
namespace {

constexpr int kernels = 6;

/// Launches kernels that no process has had, with `folder` as the cache. Gives 0 if all were right.
int launch_all(const std::filesystem::path& folder) {
  setenv("KERNELC_CACHE_DIR", folder.c_str(), 1);
  for (int k = 0; k < kernels; ++k) {
    std::string text = add_text;
    text.replace(text.find("trunc.i32 argument[5]:i64"), 25, "add.i32 0:i32, " + std::to_string(k) + ":i32");
    const Array<int> values = array(counting(40));
    TextKernel{text}({40}, {values, values}, "interpreter");
    if (values.to_vector() != counting(40, k)) return 1;
  }
  return 0;
}

}  // namespace

TEST_CASE("16 processes fill one cold cache, and those killed as they write harm none") {
  const ScratchFolder scratch;
  const auto folder = scratch.path / "cache";
  std::array<int, 2> start{};
  REQUIRE(pipe(start.data()) == 0);
  const auto start_process = [&](Mishap fate) {
    return start_child([&] {
      close(start[1]);
      if (char none = 0; read(start[0], &none, 1) != 0) return 2;
      mishap = fate;
      return launch_all(folder);
    });
  };
  std::vector<pid_t> children;
  for (int i = 0; i < 16; ++i) children.push_back(start_process(i % 3 == 0 ? Mishap::Killed : Mishap::None));
  // The cache is still cold, so this one is sure to write.
  CHECK(outcome_of(start_child([&] { return mishap = Mishap::Killed, launch_all(folder); })) == -SIGKILL);
  close(start[0]);
  close(start[1]);
  std::ptrdiff_t killed = 1;
  for (std::size_t i = 0; i < children.size(); ++i) {
    const int outcome = outcome_of(children[i]);
    killed += outcome == -SIGKILL;
    CHECK((outcome == 0 || (outcome == -SIGKILL && i % 3 == 0)));
  }
  const runtime::DiskCache cache(folder);
  CHECK(cache.usage().entries == kernels);
  CHECK(count_files(folder) == kernels + killed);

  // Every entry is whole: a process that would die of any write finds them all.
  CHECK(outcome_of(start_child([&] { return mishap = Mishap::Killed, launch_all(folder); })) == 0);

  for (const auto& file : std::filesystem::directory_iterator(folder))
    last_write_time(file, file.last_write_time() - std::chrono::hours(2));
  cache.trim();
  CHECK(count_files(folder) == kernels);
}

TEST_CASE("a disk that fills up costs only speed") {
  const ScratchFolder scratch;
  CHECK(outcome_of(start_child([&] {
          mishap = Mishap::FullDisk;
          writes_before_mishap = 2;
          return launch_all(scratch.path);
        })) == 0);
  CHECK(count_files(scratch.path) == 2);
}

}  // namespace kc::test
