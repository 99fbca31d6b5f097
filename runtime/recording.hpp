// Launches that are kept, to be made many times: what stands behind Graph.
#pragma once
#include <map>

#include "runtime/kernel.hpp"

namespace kc::runtime {

/// A launch that owns all that it points to.
class RecordedLaunch {
 public:
  /// Compiles it, if need be.
  RecordedLaunch(Kernel& kernel, const Kernel::Request& request, const Launch& launch);
  RecordedLaunch(const RecordedLaunch&) = delete;
  RecordedLaunch& operator=(const RecordedLaunch&) = delete;

  const ir::Module& module() const { return kernel_.module(); }
  Device& device() const { return *request_.device; }
  Version& version() const { return *version_; }

  /// Its slots are shared: a device needs with_slots().
  const Launch& launch() const { return launch_; }

  /// The launch, with a copy of its slots in `slots` for a device to fill.
  Launch with_slots(std::vector<ir::Bits>& slots) const;

  void run(Queue* queue, std::vector<ir::Bits>& slots) const;

 private:
  struct alignas(ir::max_alignment) TablePiece {
    std::array<std::byte, ir::max_alignment> bytes;
  };

  Kernel& kernel_;
  Kernel::Request request_;
  std::shared_ptr<Version> version_;
  std::vector<Index> shape_;
  std::vector<ir::Bits> slots_;
  std::vector<ArrayArgument> arrays_;
  std::vector<detail::Handle> owners_;
  std::vector<std::vector<TablePiece>> tables_;
  std::string name_;
  Launch launch_;
};

/// A device's way to make all of a recording's launches at once. Many threads may use it together.
class Replay {
 public:
  virtual ~Replay() = default;
  virtual void run(Queue* queue) = 0;
};

class Recording {
 public:
  /// There is at least one launch.
  explicit Recording(RecordedLaunches launches);

  const RecordedLaunches& launches() const { return launches_; }

  /// A null `queue` is the calling thread's own.
  void replay(Queue* queue) const;

 private:
  Device& device_;
  RecordedLaunches launches_;
  std::unique_ptr<Replay> replay_;
};

/// While it lives, it takes the launches of the thread that made it.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  void add(std::shared_ptr<const RecordedLaunch> launch);
  void note_new_array(Buffer& buffer);

  /// Throws if the access would need a recorded launch to have run, or would change what one reads.
  void check_host_access(Buffer& buffer, detail::Access access) const;

  /// Null if there was no launch.
  std::unique_ptr<Recording> finish();

 private:
  struct Use {
    const RecordedLaunch* launch;  ///< The last that writes the buffer, or else the first that reads it.
    const ArrayArgument* array;
  };

  void add_reset(const detail::Handle& array);

  Recorder* outer_;
  Device* device_ = nullptr;
  RecordedLaunches launches_;
  std::map<Buffer*, Use> uses_;
  std::vector<detail::Handle> new_arrays_;
};

/// Makes or records a launch for which InRuntime::is_diverted().
void divert_launch(Kernel& kernel, const Kernel::Request& request, const Launch& launch);

}  // namespace kc::runtime
