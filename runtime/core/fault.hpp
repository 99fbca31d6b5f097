// From a failed check to the exception that the user sees.
#pragma once
#include <atomic>
#include <exception>
#include <mutex>

#include "compiler/ir/fault_record.hpp"

namespace kc::runtime {

using FaultValues = decltype(ir::FaultRecord::values);

/// For a CheckIndex or a Require of a module's host code: what compiled code would throw, with `place` in front.
[[noreturn]] void throw_host_fault(std::string place, const ir::Node& check, const FaultValues& values);

/// `module` is the IR that was running. `kernel` and `origin` are the launch's name and first index.
std::exception_ptr fault_exception(const ir::Module& module, const ir::FaultRecord& fault, std::string_view kernel,
                                   const ir::Coordinates& origin = {});

/// Of the faults that the threads of one launch meet, keeps the one at the least index.
class FirstFault {
 public:
  void offer(const ir::Module& module, const ir::FaultRecord& fault);
  void offer(std::exception_ptr error);

  /// What `work` gives, or false if it throws.
  template <class Work>
  bool attempt(const Work& work) noexcept {
    bool succeeded = false;
    attempted_ = this;
    try {
      succeeded = work();
    } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): the fault that caused it is the one to report.
    } catch (...) {
      offer(std::current_exception());
    }
    attempted_ = nullptr;
    return succeeded;
  }

  /// Runs a Pause operation. Returns false if the launch has failed on another thread, since the index that this thread
  /// waits for may then never come. The caller gives up, and may do so by throwing Abandoned.
  static bool pause() noexcept;
  struct Abandoned {};

  void throw_if_any(std::string_view kernel, const ir::Coordinates& origin) const;

 private:
  [[gnu::tls_model("initial-exec")]] static constinit thread_local FirstFault* attempted_;

  std::atomic<bool> has_failed_{false};
  std::mutex mutex_;  ///< Guards what follows.
  const ir::Module* module_ = nullptr;
  ir::FaultRecord fault_;
  std::exception_ptr error_;
};

}  // namespace kc::runtime
