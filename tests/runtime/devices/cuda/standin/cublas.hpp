// What the stand-in's libcublas needs of its libcuda.
#pragma once
#include <cstddef>
#include <functional>

struct CUstream_st;

namespace kc::standin {

/// Gives the host's address of some device memory.
using DeviceBytes = std::function<std::byte*(const void* address, std::size_t size)>;
using LibraryWork = std::function<void(const DeviceBytes&)>;

}  // namespace kc::standin

extern "C" [[gnu::visibility("default")]] bool kc_standin_queue_product(CUstream_st* stream,
                                                                        const kc::standin::LibraryWork& work);
