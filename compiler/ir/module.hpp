// One kernel: its functions, and how a launch finds its arguments in the user's closure.
#pragma once
#include <numeric>

#include "compiler/ir/function.hpp"

namespace kc::ir {

inline constexpr int max_launch_rank = 4;
inline constexpr std::int64_t max_group_size = 1024;
inline constexpr int warp_size = 32;

/// The first functions of a reduction, once it is specialised. An accumulator is the values of Module::accumulator.
enum Phase : std::uint8_t {
  step_phase,     ///< From an accumulator, that accumulator with one launch index added.
  combine_phase,  ///< From two accumulators, one.
  start_phase,    ///< Gives the identity.
  finish_phase,   ///< Takes the accumulator of the whole launch, and stores it.
  phase_count,
};

/// Something in host memory that the kernel reads from. Object 0 is the closure.
struct HostObject {
  enum class Path : std::uint8_t {
    Reference,  ///< Its address stands at `offset` in the parent.
    Pointer,    ///< The same, but the address may be null. Everything in the object then reads as 0.
    Part,       ///< It starts `offset` bytes from the parent. It is a derived class, or a std::function's callable.
    Global,     ///< The variable `symbol`.
    Function,   ///< The function `symbol` of another file, until the kernel is linked.
  };
  std::size_t parent = 0;
  std::int64_t offset = 0;
  Path path = Path::Reference;
  std::string symbol = {};

  bool operator==(const HostObject&) const = default;
};

inline constexpr std::array<std::string_view, 5> path_names{"reference", "pointer", "part", "global", "function"};

/// How a launch makes an argument of what it finds in a host object.
enum class Source : std::uint8_t {
  Bytes,     ///< As it stands. A buffer is a kc::Array.
  Presence,  ///< `length` if the object is there, and 0 if its pointer is null.
  Vector,    ///< A buffer from a begin and an end pointer. An extent stands at the end pointer, and counts elements.
  Span,      ///< A buffer from a pointer and `length` elements. If that is -1, the count follows the pointer.
  Address,   ///< The host address of the place itself.
  Data,      ///< The host address of a kc::Array's first element.
};

inline constexpr std::array<std::string_view, 6> source_names{"bytes", "presence", "vector", "span", "address", "data"};

enum class Role : std::uint8_t {
  Scalar,
  Constant,  ///< A `Const`: bound when the kernel is compiled.
  Buffer,    ///< The first element of an array.
  Extent,
  Stride,  ///< In elements. Bound when it is 1.
  Table,   ///< A read-only copy of `size` captured bytes, which the kernel indexes at run time.
};

inline constexpr std::array<std::string_view, 6> role_names{"scalar", "constant", "buffer",
                                                            "extent", "stride",   "table"};

/// A value that each launch reads at `offset` in a host object.
struct Argument {
  std::string name;
  Role role = Role::Scalar;
  Type type = Type::Void;
  std::size_t object = 0;
  std::int64_t offset = 0;
  std::int64_t size = 0;               ///< Of a table, or of a buffer's element.
  int rank = 0;                        ///< Of a buffer.
  std::optional<std::int64_t> flag{};  ///< Inside a std::optional, where its bool is. If that is false, the value is 0.
  Source source = Source::Bytes;
  std::int64_t length = 0;  ///< See Source. For a vector's extent, the size of an element.

  /// No other CPU thread or GPU block uses this memory. Where several run, the kernel only adds to it, and the device
  /// gives each a zeroed copy that it then adds to the buffer.
  bool is_privatised = false;
  bool is_streamed = false;  ///< Stores to this buffer should bypass the cache.

  bool operator==(const Argument&) const = default;
};

// Where the parts of a view are, from its buffer: see detail::Layout.
inline constexpr std::int64_t view_offset_offset = 8;
constexpr std::int64_t extent_offset(std::int64_t axis) { return 16 + 8 * axis; }
constexpr std::int64_t stride_offset(std::int64_t rank, std::int64_t axis) { return extent_offset(rank + axis); }

/// Constant data.
struct Global {
  std::string name;
  std::string bytes;
};

/// The greatest alignment that private memory, tables and globals honour.
inline constexpr std::int64_t max_alignment = 16;

/// A deque, so that adding a function moves none. Unlike a plain deque, it does not claim to be copyable.
struct Functions : std::deque<Function> {
  Functions() = default;
  Functions(Functions&&) = default;
  Functions& operator=(Functions&&) = default;
};

/// The entry runs only for each `count`th index on `axis`, and does the work of that many.
struct Coarsening {
  int axis = 0, count = 1;
  bool operator==(const Coarsening&) const = default;
};

/// So many lanes that load neighbouring floats fill one sector of a GPU's memory.
inline constexpr int quarter_warp = warp_size / 4;

/// How launch indices are given to threads. The default is a thread for each index.
struct ThreadLayout {
  Coarsening coarsening;
  /// 1, `quarter_warp` or `warp_size`. They shuffle as a group's threads do, and ThreadIndex 0 tells them apart.
  int threads_per_index = 1;
  bool is_narrow = false;  ///< Every launch index fits in 31 bits.
  bool is_square = false;  ///< The axis before the coarsened one is coarsened as much.

  /// How many indices on the axis one run of the entry does the work of.
  int count_on(int axis) const {
    return axis == coarsening.axis || (is_square && axis + 1 == coarsening.axis) ? coarsening.count : 1;
  }
};

struct Module {
  std::string name;
  Location location;                       ///< Of the launch.
  std::vector<std::int64_t> index_limits;  ///< For each axis, the greatest index that the lambda's parameter holds.
  std::vector<std::int64_t> group;  ///< The extents of a group, if the launch has groups and the kernel is specialised.
  Types accumulator;                ///< Of a reduction: the parts of its accumulator.
  ThreadLayout threads;
  std::vector<HostObject> objects{{}};
  std::vector<Argument> arguments;
  std::vector<Global> globals;
  Functions functions;  ///< The first runs once for each launch index.

  Function& entry() { return functions.front(); }
  const Function& entry() const { return functions.front(); }
  int rank() const { return static_cast<int>(index_limits.size()); }

  bool has_groups() const {
    return !group.empty() || contains(entry().region(), [](const Node& node) { return node.op == Op::GroupShape; });
  }
  bool is_reduction() const { return !accumulator.empty(); }
  std::int64_t group_size() const { return std::accumulate(group.begin(), group.end(), 1L, std::multiplies()); }

  /// All but the functions.
  Module blank() const {
    return {name, location, index_limits, group, accumulator, threads, objects, arguments, globals, {}};
  }
};

/// Calls `visit` on each node of each function.
template <class Visit>
void walk(const Module& module, Visit&& visit) {
  for (const Function& function : module.functions) walk(function.region(), visit);
}

template <class Predicate>
bool contains(const Module& module, Predicate&& holds) {
  return std::ranges::any_of(module.functions, [&](const Function& each) { return contains(each.region(), holds); });
}

/// Calls `visit(from, to)` for each value that an exit, a loop or a call hands to a parameter or a result.
template <class Visit>
void for_each_flow(const Module& module, const Node& node, Visit&& visit) {
  const auto pass = [&](const Values& from, const Values& to) {
    for (std::size_t i = 0; i < to.size(); ++i) visit(from[i], to[i]);
  };
  if (node.op == Op::Exit) {
    pass(node.operands, node.owner->results);
  } else if (node.op == Op::Loop) {
    pass(node.operands, node.parameters);
    if (const Node* next = next_of(node)) pass(next->operands, node.parameters);
  } else if (node.op == Op::Call) {
    const Node& callee = module.functions[node.immediate].body();
    pass(node.operands, callee.parameters);
    pass(callee.results, node.results);
  }
}

}  // namespace kc::ir
