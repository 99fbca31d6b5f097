// What the runtime needs to know of an x86-64 CPU and its memory, and the instructions that C++ has no name for.
#pragma once
#include <xmmintrin.h>

#include <cstddef>
#include <cstdint>
#include <string>

/// On a function: it may use the instructions that has_wide_vectors() promises.
#define KC_WIDE_VECTORS [[gnu::target("avx2,fma")]]

namespace kc::runtime {

std::string cpu_name();

/// The model and its features, without the fields that differ between cores. It follows KERNELC_CPU.
std::string cpu_identity();

/// The size of a vector register. It follows KERNELC_CPU.
int vector_bytes();

bool has_wide_vectors();

/// The part of the last-level cache that one core can use.
std::int64_t last_cache_bytes();

std::size_t physical_memory_bytes();

/// Makes this thread's streaming stores visible to the others.
inline void fence_streaming_stores() { _mm_sfence(); }

/// As in memset, the string instruction spares the CPU reading the old bytes.
inline void fill_words(std::byte* target, std::size_t count, std::uint64_t word) {
  asm volatile("rep stosq" : "+D"(target), "+c"(count) : "a"(word) : "memory");
}

}  // namespace kc::runtime
