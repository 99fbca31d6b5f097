// Memory on the way back: the shadows that hold its derivatives, and the means to give it earlier values again.
#pragma once
#include "compiler/autodiff/activity.hpp"

namespace kc::autodiff {

/// Holds the derivative of each float of an object, at `scale` times its offset.
struct Shadow {
  ir::Node* object = nullptr;
  int scale = 1;
  bool is_shared = false;                      ///< Threads may meet at one place in it.
  bool is_added_to = true, is_cleared = true;  ///< Without these, another launch does that part, or none needs to.

  /// Zeros, for a private or a shared object of the source. For the latter it ends in a barrier.
  static Shadow make(ir::Builder& b, const Activity& activity, const ir::Node& object,
                     std::span<const std::int64_t> group = {});

  /// The offsets are in the object itself.
  ir::Node* load(ir::Builder& b, ir::Type type, ir::Node* offset) const;
  void store(ir::Builder& b, ir::Node* offset, ir::Node* derivative) const;
  void add(ir::Builder& b, ir::Node* offset, ir::Node* derivative) const;

  /// Gives the derivative, and leaves 0.
  ir::Node* take(ir::Builder& b, ir::Type type, ir::Node* offset) const;

  /// For a write of `bytes` bytes that need not be one float.
  void clear(ir::Builder& b, ir::Node* offset, int bytes) const;
};

/// Lets a thread take back its writes to arrays and shared objects. An entry holds the bits that a write changed, so
/// the threads of a group can undo theirs in any order.
class UndoLog {
 public:
  static constexpr std::int64_t entry_size = 16;

  /// The thread's entries start at `first` in `entries`. If that is null, writes are only counted.
  UndoLog(ir::Builder& b, ir::Node* entries, ir::Node* first);

  /// Emits a Store or an AtomicAdd, and its entry.
  void write(ir::Op op, const ir::Values& operands);

  ir::Node* end() const { return b_.load(ir::Type::I64, end_, b_.i64(0)); }
  void undo_to(ir::Node* earlier_end);

  bool is_used() const { return !targets_.empty(); }

 private:
  ir::Builder& b_;
  ir::Node *entries_, *end_;
  std::vector<std::pair<ir::Node*, ir::Type>> targets_;
};

/// Private memory with room for several states of a thread. A state is some values, some private objects, and a place
/// in the log.
class Checkpoints {
 public:
  struct Object {
    ir::Node* node;
    ir::Type word;
  };

  struct Contents {
    ir::Types values{};
    std::vector<Object> objects{};
    UndoLog* log = nullptr;
    std::optional<ir::Op> barrier{};  ///< What separates the logged writes of different threads.

    std::int64_t bytes() const;
    bool has_memory() const { return !objects.empty() || log; }
  };

  Checkpoints(ir::Builder& b, Contents contents, std::int64_t slots);

  void save(ir::Node* slot, const ir::Values& values = {}) const;

  /// The log can go only back in time.
  ir::Values restore(ir::Node* slot) const;

 private:
  void copy_objects(ir::Node* slot, bool saves) const;

  ir::Builder& b_;
  Contents contents_;
  ir::Values values_, objects_;
};

}  // namespace kc::autodiff
