// What passes between libkernelc and libkernelc-native. Nothing here needs LLVM.
#pragma once
#include "compiler/ir/fault_record.hpp"

namespace kc::native {

/// Launch indices: on each axis, from `first` up to `end`.
struct Box {
  std::array<std::int64_t, ir::max_launch_rank> first{}, end{};
  bool operator==(const Box&) const = default;
};

enum class Task : std::int32_t {
  Guard,   ///< Says whether the body may run for the box, and so for any part of it.
  Run,     ///< A reduction leaves the box's accumulator in `accumulators`.
  Join,    ///< Combines the accumulator at `accumulators` with the one that follows it.
  Finish,  ///< Stores the accumulator of the launch.
};

enum class Status : std::int32_t {
  Done,
  Fault,
  GuardFailed,
  Abandoned,  ///< It was waiting for another index when the launch failed on another thread.
};

/// A compiled body. `scratch` is its private and shared memory, 64-aligned.
using EntryPoint = Status (*)(const ir::Bits* slots, const Box* box, std::byte* scratch, ir::FaultRecord* fault,
                              ir::Bits* accumulators, Task task);

/// Consecutive launch indices on an axis.
struct Block {
  std::int32_t axis = 0, count = 1;
};

/// An image is this header, the relocations, the code, and the text of its remarks. It can be loaded at any address,
/// without LLVM.
struct ImageHeader {
  std::uint64_t entry, code_size, relocations;
  std::int64_t scratch_size;
  std::int64_t lanes;  ///< Launch indices in a vector: 1 if lanes are the threads of a group.
  double cost;         ///< A guess at the nanoseconds for one index.
  Block block;         ///< What each lane runs at once. Above 1, the body takes only whole blocks and whole vectors.
  Block jam;           ///< The block that Style::Jammed would have, if that would be faster.
};

/// Eight bytes at `offset` are the address of `symbol` in libm, libmvec or libc, or without one of the code, plus
/// `addend`.
struct Relocation {
  std::uint64_t offset, addend;
  std::array<char, 48> symbol;
};

enum class Style : std::uint8_t {
  Plain,
  Edge,      ///< For a small part of the launch, so quick to compile rather than quick to run.
  Jammed,    ///< Takes only whole blocks of ImageHeader::jam, and whole vectors.
  Unrolled,  ///< The body does the work of the whole last axis. Takes only whole vectors.
};

/// A bit for each of a kernel's first 64 arguments.
using ArgumentSet = std::uint64_t;

constexpr ArgumentSet set_of(std::size_t argument) { return argument < 64 ? ArgumentSet{1} << argument : 0; }

struct CompileRequest {
  const char* body;   ///< As text.
  const char* guard;  ///< As text, or null.
  Style style;
  int lane_axis;
  bool short_rows;    ///< The lane axis fills few vectors.
  bool is_loop_free;  ///< No version of the kernel has a loop or a call.
  bool fast_math, disjoint;
  ArgumentSet summed;    ///< Arrays that no other thread sees, so that adding to them needs no atomics.
  ArgumentSet streamed;  ///< Arrays whose stores should bypass the cache. The caller fences them.

  /// Called once, with the image or with an error message.
  void (*reply)(void* context, bool succeeded, const char* bytes, std::size_t size);
  void* context;

  const char* assembly_symbol = nullptr;  ///< If given, the reply is assembly, in which the body has this name.
};

/// The imports that are the runtime's own. The second gives a bool: whether to go on waiting.
inline constexpr std::string_view print_symbol = "kernelc_print", pause_symbol = "kernelc_pause";

inline constexpr const char* vector_maths_library = "libmvec.so.1";

}  // namespace kc::native

extern "C" __attribute__((visibility("default"))) void kernelc_native_compile(
    const kc::native::CompileRequest* request);
