// The three functions through which ISPC's code launches tasks, on OpenMP. A launch has run when it returns.
#include <cstdint>
#include <cstdlib>

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

const char* description() { return PEER_DESCRIPTION; }

void* ISPCAlloc(void** handle, std::int64_t size, std::int32_t /*alignment*/) {
  constexpr std::int64_t line = 64;
  return *handle = std::aligned_alloc(line, (size + line - 1) / line * line);
}

void ISPCLaunch(void** /*handle*/, void* function, void* data, int count, int /*rows*/, int /*planes*/) {
  using Task = void(void*, int, int, int, int, int, int, int, int, int, int);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < count; ++i) reinterpret_cast<Task*>(function)(data, 0, 1, i, count, i, 0, 0, count, 1, 1);
}

void ISPCSync(void* handle) { std::free(handle); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
