#include "runtime/system/program_image.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace kc::runtime {
namespace {

/// For dl_iterate_phdr: takes the notes, which hold the linker's build id, of the object that this code is in.
int read_own_notes(dl_phdr_info* object, std::size_t, void* notes) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto here = reinterpret_cast<ElfW(Addr)>(&read_own_notes) - object->dlpi_addr;
  if (std::ranges::none_of(segments,
                           [&](const auto& s) { return s.p_type == PT_LOAD && here - s.p_vaddr < s.p_memsz; }))
    return 0;
  for (const auto& segment : segments)
    if (segment.p_type == PT_NOTE)  // NOLINTNEXTLINE(performance-no-int-to-ptr)
      static_cast<std::string*>(notes)->append(reinterpret_cast<char*>(object->dlpi_addr + segment.p_vaddr),
                                               segment.p_memsz);
  return 1;
}

// The loader's path may be relative, and the program may change its folder later.
[[maybe_unused]] const std::filesystem::path& found_early = own_library_folder();

}  // namespace

const std::filesystem::path& own_library_folder() {
  static const auto& folder = *new std::filesystem::path([] {
    Dl_info own{};
    dladdr(reinterpret_cast<void*>(&own_library_folder), &own);
    std::error_code ignored;
    return std::filesystem::canonical(own.dli_fname, ignored).parent_path();
  }());
  return folder;
}

std::string own_build_notes() {
  std::string notes;
  dl_iterate_phdr(read_own_notes, &notes);
  return notes;
}

std::string demangle(const std::string& symbol) {
  char* const text =
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr;
  std::string name = text ? text : symbol;
  std::free(text);
  return name;
}

std::vector<void*> call_stack() {
  std::vector<void*> addresses(64);
  addresses.resize(backtrace(addresses.data(), static_cast<int>(addresses.size())));
  return addresses;
}

std::string c_library_version() { return std::string("glibc ") + gnu_get_libc_version(); }
int thread_number() { return gettid(); }
int open_memory_file() { return memfd_create("kernelc", MFD_CLOEXEC); }

}  // namespace kc::runtime
