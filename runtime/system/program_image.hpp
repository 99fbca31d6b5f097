// What the running process is made of, as Linux and glibc tell it.
#pragma once
#include <filesystem>
#include <string>
#include <vector>

namespace kc::runtime {

/// The folder of the library, or the program, that holds this code.
const std::filesystem::path& own_library_folder();

/// Its ELF notes, which hold the linker's build id.
std::string own_build_notes();

std::string c_library_version();

/// The return addresses of the calling thread's innermost calls.
std::vector<void*> call_stack();

/// A symbol's name as C++ writes it.
std::string demangle(const std::string& symbol);

/// The number by which profilers know the calling thread.
int thread_number();

/// The descriptor of a new file that has no name and lies in memory, or -1.
int open_memory_file();

/// A path by which a process can open one of its own descriptors.
inline std::string path_of_descriptor(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

}  // namespace kc::runtime
