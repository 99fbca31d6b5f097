// The tables of operations, maths functions and faults.
#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace kc::ir {

enum class Op : std::uint8_t {
#define KC_OP(name, ...) name,
#include "compiler/ir/opcodes.def"
};

enum class Kind : std::uint8_t {
  Leaf,         ///< Stands in no region and is visible everywhere.
  RegionValue,  ///< Belongs to another node.
  Pure,         ///< Depends on its operands alone.
  Object,       ///< Makes memory.
  Read,
  Write,
  Check,
  Effect,
  Construct,  ///< Holds regions.
  Terminator,
};

/// What a node's immediate holds, and so how it is printed.
enum class Immediate : std::uint8_t { None, Number, Flag, PointerPart, Math, Fault };

struct OpInfo {
  std::string_view text;
  Kind kind;
  std::string_view signature;
  Immediate immediate;
};

inline constexpr std::array op_table{
#define KC_OP(name, text, kind, signature, immediate, ...) OpInfo{text, Kind::kind, signature, Immediate::immediate},
#include "compiler/ir/opcodes.def"
};

constexpr const OpInfo& info(Op op) { return op_table[static_cast<std::size_t>(op)]; }

/// The operation that is written so in the text form.
constexpr std::optional<Op> find_op(std::string_view text) {
  for (std::size_t i = 0; i < op_table.size(); ++i)
    if (op_table[i].text == text) return static_cast<Op>(i);
  return std::nullopt;
}

constexpr bool is_commutative(Op op) {
  using enum Op;
  return op == Add || op == Mul || op == And || op == Or || op == Xor || op == Eq || op == Ne || op == SMin ||
         op == SMax || op == UMin || op == UMax || op == AddSat || op == MulSat;
}

/// Whether `op` hands back its first operand, known from then on to be below its second.
constexpr bool is_range_check(Op op) { return op == Op::CheckIndex || op == Op::CheckPointer || op == Op::AssumeIndex; }

constexpr bool is_vector_access(Op op) { return op == Op::LoadVector || op == Op::StoreVector; }

/// Whether a failed `op` is a fault.
constexpr bool can_fault(Op op) { return info(op).kind == Kind::Check && op != Op::AssumeIndex; }

/// Whether every thread of a group must reach `op` together, or every thread of a warp, or either.
constexpr bool needs_group(Op op) { return op == Op::Barrier || op == Op::Shuffle; }
constexpr bool needs_warp(Op op) { return op == Op::WarpBarrier || op == Op::WarpShuffle || op == Op::Ballot; }
constexpr bool is_collective(Op op) { return needs_group(op) || needs_warp(op); }

inline constexpr int pointer_part_count = 4;

enum class VectorForm : std::uint8_t { Never, FastMath, Always };

struct MathFunction {
  std::string_view name;  ///< In double; the float function ends in `f`.
  std::size_t arity;
  VectorForm vector_form;
  float (*f32)(float, float);
  double (*f64)(double, double);
};

std::span<const MathFunction> math_functions();
std::optional<std::size_t> find_math_function(std::string_view name);

/// Why a Require failed.
enum class Fault : std::uint8_t {
  Division,   ///< The dividend.
  Slice,      ///< begin, end, step, extent.
  Axis,       ///< axis, rank.
  Reshape,    ///< The size, the product of the extents that are given, and whether one is left open.
  Strided,    ///< A contiguous array was needed.
  Assign,     ///< axis, the target's extent, the source's.
  Permute,    ///< The rank.
  Records,    ///< The last extent, the fields of a record, and its alignment.
  Assertion,  ///< The node's name is the condition.
  Thrown,     ///< The node's name is the exception.
  Unreached,  ///< Control came to a place that the source rules out.
  Null,       ///< The node's name says what is null.
};

inline constexpr std::array<std::string_view, 12> fault_names{"division",  "slice",  "axis",      "reshape",
                                                              "strided",   "assign", "permute",   "records",
                                                              "assertion", "thrown", "unreached", "null"};

/// The most values that one fault reports.
inline constexpr std::size_t max_fault_values = 4;

}  // namespace kc::ir
