// What passes between libkernelc and libkernelc-native. Nothing here needs LLVM.
#pragma once
#include "compiler/ir/fault_record.hpp"
#include "compiler/schedule/cpu/vector_plan.hpp"

namespace kc::native {

/// Launch indices: on each axis, from `first` up to `end`.
struct Box {
  std::array<std::int64_t, ir::max_launch_rank> first{}, end{};
  bool operator==(const Box&) const = default;
};

enum class Task : std::int32_t {
  Guard,   ///< Says whether the body may run for the box, and so for any part of it. Leaves its Doubts in
           ///< `accumulators`.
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

/// An image is this header, the relocations and the code. It can be loaded at any address, without LLVM. A line table
/// may follow, whose rows are an offset from the entry, a line and a file, as ir::ByteWriter writes them. The last row
/// is the end of the instructions.
struct ImageHeader {
  std::uint64_t entry = 0, code_size = 0, relocations = 0;
  std::int64_t scratch_size;
  std::int64_t lanes;    ///< Launch indices in a vector: 1 if lanes are the threads of a group.
  bool overlaps_tail;    ///< Even with a block, it takes any row that fills a vector.
  double cost;           ///< A guess at the nanoseconds for one index.
  ir::Coarsening block;  ///< What each lane runs at once. Above 1, the code takes only whole blocks and whole vectors.
};

/// Eight bytes at `offset` are the address of `symbol` in libm, libmvec or libc, or without one of the code, plus
/// `addend`.
struct Relocation {
  std::uint64_t offset, addend;
  std::array<char, 48> symbol;
};

struct CompileRequest {
  const char* body;   ///< As text.
  const char* guard;  ///< As text, or null.
  schedule::VectorPlan plan;
  bool needs_lines = false;

  /// Called once, with the image or with an error message.
  void (*reply)(void* context, bool succeeded, const char* bytes, std::size_t size) = nullptr;
  void* context = nullptr;

  const char* assembly_symbol = nullptr;  ///< If given, the reply is assembly, in which the body has this name.
};

/// The imports that are the runtime's own. The second gives a bool: whether to go on waiting.
inline constexpr std::string_view print_symbol = "kernelc_print", pause_symbol = "kernelc_pause";

inline constexpr const char* vector_maths_library = "libmvec.so.1";

}  // namespace kc::native

extern "C" __attribute__((visibility("default"))) void kernelc_native_compile(
    const kc::native::CompileRequest* request);
