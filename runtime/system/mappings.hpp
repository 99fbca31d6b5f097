// Memory for large arrays, straight from the system: untouched until used, and in huge pages where those are on.
#pragma once
#include <cstddef>

namespace kc::runtime {

inline constexpr std::size_t mapping_threshold = std::size_t{2} << 20;

/// Null if there is no memory.
void* map_memory(std::size_t bytes, std::size_t alignment, bool zeroed);
void unmap_memory(void* memory, std::size_t bytes) noexcept;

/// Gives back the mappings that wait for another array.
void release_spare_mappings() noexcept;

/// Zeros that take memory only where they are written, or null. A dense mapping takes huge pages. Free it with munmap.
void* map_sparse(std::size_t bytes, bool is_dense);

}  // namespace kc::runtime
