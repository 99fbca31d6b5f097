// Reverse mode across launches. While a function runs, the tape finds which of its launches carry a derivative, and
// keeps a step for each. The way back goes through the steps from last to first. docs/architecture.md has the design.
#pragma once
#include <kernelc/detail/tape.hpp>

#include "runtime/autodiff/differentiable.hpp"
#include "runtime/autodiff/versions.hpp"
#include "runtime/core/launch.hpp"

namespace kc::runtime {

class Tape;

/// The bytes of a buffer that may have a derivative.
struct Varied {
  autodiff::FloatBytes floats{};
  Bytes bytes{};

  bool any() const { return bytes.size() > 0; }
};

/// What a tape knows of a buffer. It does not keep the buffer alive.
struct Tracked {
  Index size;
  Varied varied{};
  bool is_variable = false;
  int scale = 1;                       ///< Of its shadow: see FloatBytes::is_wide.
  const ir::Module* writer = nullptr;  ///< The kernel that last gave it a derivative.
  detail::Handle shadow{};             ///< Without one, the derivative by it is 0.

  /// Made of zeros, if there is none.
  Buffer& open_shadow();
};

class Step {
 public:
  virtual ~Step() = default;
  virtual void reverse(Tape& tape) = 0;
};

using Steps = std::vector<std::unique_ptr<Step>>;

/// Sets the calling thread's watcher for as long as it lives.
class Watching : detail::NonCopyable {
 public:
  explicit Watching(LaunchWatcher* watcher);
  ~Watching();

 private:
  LaunchWatcher* outer_;
};

class Checkpoint;

class Tape final : public LaunchWatcher {
 public:
  explicit Tape(std::span<const detail::TypedElements> variables);

  /// The calling thread's, or null.
  static Tape* current();

  /// Calls `f`, and returns the steps that it made.
  Steps record(const std::function<void()>& f);
  Steps steps;

  /// Unless the tape is kept, it drops each step when that is done.
  void reverse(Steps& all, bool keeps);
  std::vector<detail::Handle> pull_back(const detail::TypedElements& result, const detail::Elements& seed);
  void keep();

  void launch(Kernel& kernel, const Kernel::Request& request, const Launch& launch) override;
  void copy(const ElementCopy& copy, Queue* queue) override;
  void note_new_array(Buffer& buffer) override;
  void check_host_access(Buffer& buffer, detail::Access access, bool is_detached) override;

  // For the steps.

  /// Null if no derivative has come near it.
  std::shared_ptr<Tracked> find(Buffer* buffer) const;
  std::shared_ptr<Tracked>& track(Buffer& buffer);
  bool is_varied(const ArrayArgument& array) const;

  /// Memory that the program can use without a word to the runtime, unless it is a variable.
  bool is_foreign(Buffer& buffer) const;

  /// What the bytes hold now. Null inside a checkpoint's first call, which keeps no steps.
  std::shared_ptr<Version> keep_version(Buffer& buffer, Bytes bytes);

  /// Adds the steps for a copy, or for a fill if there is no source. It does not copy.
  void add_copy_steps(const detail::Elements& target, const detail::Elements* source);
  void add(std::unique_ptr<Step> step);
  bool keeps_steps() const;

  /// Each goes around anything that uses the array. `is_filled` says that all of its buffer is written, and none is
  /// read. `earlier` is what was varied in it, if the step for this use has already changed that.
  void before_use(const ArrayArgument& array, Bytes written, bool is_filled, const Varied* earlier = nullptr);
  void after_use(Buffer& buffer);

  /// A checkpoint that is called again works in the program's arrays. These get their values back at the end.
  void restore_at_end(Buffer& buffer);

  Versions versions;
  std::vector<Checkpoint*> open_checkpoints;
  const void* stack_top = nullptr;  ///< The frames of the recorded function lie below this.

 private:
  struct Variable {
    detail::Handle handle;
    OwnedView view;
    const detail::FloatFormat* formats;
  };

  void launch_as_tree(Differentiable& reduction, const Kernel::Request& request, const Launch& launch);
  void refuse_other_names(const ArrayArgument& array) const;
  void check_detached_writes();
  void seed(const detail::TypedElements& result, const detail::Elements& seed);
  detail::Handle gradient_of(const Variable& variable);

  std::vector<Variable> variables_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Tracked>> tracked_;
  Steps recorded_;
  std::map<std::uint64_t, std::pair<detail::Handle, std::shared_ptr<Version>>> finals_;
  std::map<std::uint64_t, std::pair<detail::Handle, std::vector<std::byte>>> open_to_host_;  ///< With what each held.
  Device* device_ = nullptr;                                                                 ///< Of the last launch.
  std::mutex mutex_;                                                                         ///< Held on the way back.
  bool is_kept_ = false;
};

}  // namespace kc::runtime
