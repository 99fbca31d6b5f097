// Memory for large arrays, straight from the system: untouched until used, and in huge pages where those are on.
#pragma once
#include <cstddef>

namespace kc::runtime {

/// From this size on, malloc may give freed memory back to the system, which must then clear it for the next array.
inline constexpr std::size_t mapping_threshold = std::size_t{64} << 10;

/// Null if there is no memory.
void* map_memory(std::size_t bytes, std::size_t alignment, bool zeroed);

/// The mapping waits in a pool of bounded size for another array.
void unmap_memory(void* memory, std::size_t bytes) noexcept;

/// Empties the pool.
void release_spare_mappings() noexcept;

/// Zeros that take memory only where they are written, or null. A dense mapping takes huge pages. Free it with munmap.
void* map_sparse(std::size_t bytes, bool is_dense);

}  // namespace kc::runtime
