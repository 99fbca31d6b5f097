// A function's regions as C++ statements.
#pragma once
#include <span>

#include "compiler/codegen/cuda/reconvergence.hpp"
#include "compiler/codegen/cuda/values.hpp"

namespace kc::cuda {

/// The statements of the __global__ function. If the entry is written there too, it follows them.
std::string prologue(const KernelScope& kernel);

/// Lines for a reader who wants to launch the kernel by hand.
std::vector<std::string> launch_instructions(const ir::Module& module);

/// The mask of the lanes that shuffle with the thread: its warp, of which a group's last may be short, or its quarter.
std::string lanes_of(const KernelScope& kernel);

/// A __device__ function gives its results through references, and if it can fault, whether it did not.
class StatementWriter {
 public:
  /// The parameters and results of function `index` are declared in `values`.
  StatementWriter(const KernelScope& kernel, std::size_t index, ValueWriter& values);

  /// The statements, indented for the function's body.
  std::string write();

 private:
  using Node = ir::Node;
  using Lines = std::vector<std::string>;

  /// What `break` leaves, and for a loop, the block that `continue` leaves.
  struct Jumps {
    const Node *broken = nullptr, *continued = nullptr;
  };

  static void append(Lines& to, const Lines& lines, std::string_view indent = "");

  bool writes_text(const Node* node) const;
  std::string place(const Node& node);
  Lines write_nodes(std::span<Node* const> nodes, const Node* ended);
  void write_node(const Node& node, const Node* ended, Lines& out);
  std::string definition(const Node& at, ir::Type type, const std::string& name, const std::string& value,
                         bool is_const) const;
  void define(ScaledValue value, Lines& out);
  void declare_results(const Node& node, Lines& out);
  void write_vector_access(const Node& node, Lines& out);
  void write_atomic(const Node& node, Lines& out);
  std::string leave(const Node& node);
  void write_check(const Node& node, Lines& out);
  void write_call(const Node& node, Lines& out);
  Lines result_assignments(const Node& exit) const;
  void write_exit(const Node& exit, const Node* ended, Lines& out);
  void write_label(const Node& construct, Lines& out) const;
  void write_if(const Node& node, Lines& out);
  void write_block(const Node& node, Lines& out);

  // In loops.cpp.
  std::optional<Expression> loop_condition(const Node& loop, const Node& first) const;
  const Node* counter_of(const Node& loop) const;
  Lines advance(const Node& loop, const Node* counter);
  void write_loop(const Node& loop, Lines& out);
  Lines write_continued(const Node& block);

  // In groups.cpp.
  std::string array_declaration(const Node& object);
  void declare_shared(Lines& out);
  void write_shuffle(const Node& node, Lines& out);
  void write_warp_operation(const Node& node, Lines& out);
  std::string go_to(const Node& meeting);
  std::string go_to_reconvergence(const Node& node);
  bool write_reconvergence(const Node& node, Lines& out);

  const KernelScope& kernel_;
  const Node& body_;
  ValueWriter& values_;
  const Placement& placement_;
  std::string reporter_;  ///< The `kc_thread` whose index a fault names.
  bool returns_success_;
  Jumps jumps_;
  int loop_depth_ = 0;
  std::map<const Node*, std::size_t> labels_;
  std::string last_place_;

  Reconvergence group_meetings_, warp_meetings_;  ///< The second has the points of the first too.
  std::map<const Node*, int> awaited_;  ///< The reconvergence points that have been jumped to and not yet written.
  int meeting_count_ = 0;
  std::string failed_, exchange_;
  std::set<const Node*> far_shuffles_;  ///< Those that go through shared memory.
  bool borrows_ = false;
};

}  // namespace kc::cuda
