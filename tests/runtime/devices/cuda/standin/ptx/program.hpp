// A PTX kernel in the form in which the executor runs it: one instruction at a time, for the lanes of a warp.
#pragma once
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/runtime/devices/cuda/standin/counts.hpp"

namespace kc::standin::ptx {

inline constexpr int warp_size = 32;

using Bits = std::uint64_t;
using Mask = std::uint32_t;

/// One register of a warp. Bits above the register's own width mean nothing.
using Lanes = std::array<Bits, warp_size>;

/// The PTX is not understood, or it did something that would hang a GPU, stop it or give it undefined results.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A module's own variables are all in `Constant`, since no kernel of ours writes one.
enum class Space : std::uint8_t { Generic, Global, Shared, Local, Parameter, Constant };

/// Where a space starts among generic addresses. Only shared memory also has addresses of its own, which start at 0.
constexpr Bits window_of(Space space) { return static_cast<Bits>(space) << 56; }

/// Memory that a kernel may access. It is empty if the address that was asked about is in none.
struct Region {
  Bits begin = 0;
  std::size_t size = 0;
  std::byte* bytes = nullptr;
  Space space = Space::Global;
  std::size_t lane_stride = 0;  ///< Each lane has local memory of its own.
};

using Triple = std::array<unsigned, 3>;

struct Launch {
  Triple blocks, threads;
  std::span<std::byte> parameters;
  std::function<Region(Bits address)> find_global;

  /// If set, the launch adds its costs to it, and the lanes of a warp stay together as far as they can.
  Counts* counts = nullptr;
};

struct Program;

/// What an instruction works on.
struct Warp {
  const Program& program;
  const Launch& launch;
  std::span<std::byte> shared;
  std::unique_ptr<Lanes[]> registers;  // NOLINT(*-c-arrays): neither is to be zeroed.
  std::unique_ptr<std::byte[]> local;  // NOLINT(*-c-arrays)

  Lanes& operator[](int number) const { return registers[number]; }
};

using Action = std::function<void(const Warp&, Mask)>;

struct Instruction {
  enum class Flow : std::uint8_t {
    Next,
    Jump,
    Exit,
    Barrier,   ///< Waits for the block.
    WarpSync,  ///< Waits for the lanes of a mask, and then takes its action for them.
  };

  Flow flow = Flow::Next;
  Action action = {};
  int guard = -1;  ///< A predicate register, which must be `guard_value` in the lanes that take part.
  bool guard_value = true;

  std::vector<int> targets = {};  ///< Of a jump.
  int operand = -1;               ///< The register with the number of the target, the mask, or a barrier's vote.
  int vote_result = -1;           ///< Of a barrier that tells whether any thread has voted true,
  bool needs_all_votes = false;   ///< or all.

  bool polls = false;    ///< A loop that holds it may be waiting for another thread.
  bool is_free = false;  ///< Machine code needs no instruction for it.
  bool is_fma = false;
  std::string text = {};
};

struct Program {
  struct Parameter {
    std::size_t offset, size;
  };

  /// A register that holds where the thread is, as %tid.x does.
  struct Special {
    enum class Kind : std::uint8_t { Thread, Threads, Block, Blocks, Lane, LowerLanes } kind;
    int axis, number;
  };

  static constexpr int carry_register = 0, discarded_register = 1;

  std::vector<Instruction> code;  ///< Callees come before their callers.
  int start = 0;

  int register_count = 2;
  std::vector<std::pair<int, Bits>> constants;  ///< Each literal and each address has a register.
  std::vector<Special> specials;

  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0, shared_bytes = 0, local_bytes = 0;
  std::vector<std::byte> data;  ///< The module's variables.
  unsigned most_threads = 1024;
  bool has_barriers = false, has_fences = false;
};

/// The kernel `entry` of a module, with all that it calls. Throws an Error at anything that it does not know.
Program assemble(std::string_view text, std::string_view entry);

/// Throws an Error. Only one launch of the process may run at a time.
void run(const Program& program, const Launch& launch);

template <class Visit>
void for_each_lane(Mask mask, Visit visit) {
  if (mask == ~Mask{0}) {
    for (int lane = 0; lane < warp_size; ++lane) visit(lane);
  } else {
    for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
  }
}

}  // namespace kc::standin::ptx
