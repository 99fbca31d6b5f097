// The device that is always there. It keeps every check, and so is the reference for the others.
#include <fmt/core.h>

#include "compiler/ir/text.hpp"
#include "compiler/analysis/privatisable.hpp"
#include "compiler/transforms/tuning.hpp"
#include "runtime/core/device.hpp"
#include "runtime/devices/interpreter/run.hpp"
#include "runtime/system/thread_pool.hpp"

namespace kc::runtime {
namespace {

class InterpretedExecutable : public Executable {
 public:
  InterpretedExecutable(std::string_view text, bool disjoint) : program_(ir::parse(text)) {
    if (disjoint) summed_ = analysis::privatisable_arguments(program_.module);
  }

  void run(const Launch& launch) override {
    launch.use_host_memory();
    interpreter::run(program_, launch, {}, summed_);
  }

 private:
  interpreter::Program program_;
  std::vector<ir::Type> summed_;
};

class Interpreter : public Device {
 public:
  std::string name() const override { return "interpreter"; }
  std::string description() const override { return fmt::format("the reference, {} threads", thread_count()); }

  std::unique_ptr<Executable> compile(std::shared_ptr<const Specialisation> specialisation) override {
    const auto built = specialisation->fetch(name(), [&] { return specialisation->interpreted_text(); });
    specialisation->log(name(), built.cached);
    return std::make_unique<InterpretedExecutable>(built.bytes, specialisation->choices().disjoint);
  }
};

}  // namespace

std::unique_ptr<Device> open_interpreter() { return std::make_unique<Interpreter>(); }

}  // namespace kc::runtime
