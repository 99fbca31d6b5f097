// Launches that are kept, to be made many times: what stands behind Graph.
#pragma once
#include <map>
#include <variant>

#include "runtime/core/element_copy.hpp"

namespace kc::runtime {

class InRuntime;

/// A launch that owns all that it points to.
class RecordedLaunch : detail::NonCopyable {
 public:
  /// Compiles it, if need be.
  RecordedLaunch(Kernel& kernel, const Kernel::Request& request, const Launch& launch);

  const ir::Module& module() const { return kernel_.module(); }
  Device& device() const { return *request_.device; }
  Executable& executable() const { return *executable_; }

  /// Its slots are shared: a device needs with_slots().
  const Launch& launch() const { return launch_; }

  /// The launch, with a copy of its slots in `slots` for a device to fill.
  Launch with_slots(std::vector<ir::Bits>& slots) const;

  void run(Queue* queue, std::vector<ir::Bits>& slots) const;

 private:
  Kernel& kernel_;
  Kernel::Request request_;
  std::shared_ptr<Executable> executable_;
  std::vector<Index> shape_;
  std::vector<ir::Bits> slots_;
  std::vector<ArrayArgument> arrays_;
  std::vector<detail::Handle> owners_;
  std::vector<std::vector<std::max_align_t>> tables_;
  std::string name_;
  Launch launch_;
};

/// An ElementCopy that owns its arrays and its value.
class RecordedCopy : detail::NonCopyable {
 public:
  explicit RecordedCopy(const ElementCopy& copy);

  const ElementCopy& copy() const { return copy_; }

 private:
  ElementCopy copy_;
  std::vector<std::byte> value_;
  std::vector<detail::Handle> owners_;
};

/// A copy is not tied to a device, as a kernel's launch is.
using RecordedStep = std::variant<std::shared_ptr<const RecordedLaunch>, std::shared_ptr<const RecordedCopy>>;

class Recording {
 public:
  /// `device` is that of the kernels, or null if all the steps are copies.
  Recording(std::vector<RecordedStep> steps, Device* device);

  std::size_t size() const { return steps_.size(); }

  /// A null `queue` is the calling thread's own.
  void replay(Queue* queue) const;

 private:
  void prepare_replay();
  void run(const InRuntime& inside, Queue* queue) const;

  Device* device_;
  std::vector<RecordedStep> steps_;

  // Only for a GPU.
  RecordedLaunches launches_;  ///< The steps, with the copies as kernels.
  std::vector<ArrayArgument> arrays_;
  std::unique_ptr<Replay> replay_;
};

/// While it lives, it takes the launches of the thread that made it.
class Recorder final : public BufferObserver, detail::NonCopyable {
 public:
  Recorder();
  ~Recorder() override;

  void add(const std::shared_ptr<const RecordedLaunch>& launch);
  void add(const ElementCopy& copy);
  void note_new_array(Buffer& buffer) override;

  /// For an access beyond `host_access`. Throws if it needs a recorded launch to have run, or changes what one reads.
  void check_host_access(Buffer& buffer, detail::Access access, bool is_detached) override;

  /// Null if there was no launch.
  std::unique_ptr<Recording> finish();

 private:
  /// Of the last launch that writes a buffer, or else the first that reads it.
  struct RecordedUse {
    std::string launch, array;  ///< As messages name them.
    bool writes;
  };

  struct NewArray {
    detail::Handle handle;
    bool was_filled = false;  ///< By a fill or a copy that ran at once.
  };

  void note_use(const ArrayArgument& array, std::string launch, std::string name);
  void add_step(const ElementCopy& copy);
  void add_reset(Buffer& buffer);

  Recorder* outer_;
  Device* device_ = nullptr;
  std::vector<RecordedStep> steps_;
  std::map<Buffer*, RecordedUse> uses_;
  std::map<Buffer*, NewArray> new_arrays_;
};

}  // namespace kc::runtime
