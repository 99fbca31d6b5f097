#include "runtime/devices/cpu/variants.hpp"

#include <fmt/format.h>

#include <utility>

#include "compiler/codegen/cpu/client.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/schedule/remarks.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/machine.hpp"
#include "runtime/system/program_image.hpp"

namespace kc::runtime::cpu {
namespace {

namespace fs = std::filesystem;

std::string file_identity(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  const auto time = fs::last_write_time(path, error);
  if (error) throw DeviceError(fmt::format("{} is missing", path.string()));
  return fmt::format("{} {}", size, time.time_since_epoch().count());
}

bool is_profiled() { return log_topics().has(ir::Topic::Perf); }

}  // namespace

NativeLibrary::NativeLibrary() : path(own_library_folder() / "libkernelc-native.so") {
  const std::string library = file_identity(path);
  target =
      fmt::format("cpu {} {} {} {}", cpu_identity(), library, file_identity(KERNELC_LLVM_LIBRARY), c_library_version());
}

Variants::Link* Variants::search(const Schedule& schedule) const {
  Link* link = first_.load(std::memory_order_acquire);
  while (link && link->schedule != schedule) link = link->next.get();
  return link;
}

const Image* Variants::find(const Schedule& schedule) {
  const auto image_of = [](const Link& link) { return link.image ? &*link.image : nullptr; };
  if (const Link* link = search(schedule)) return image_of(*link);
  const std::lock_guard lock(mutex_);
  if (const Link* link = search(schedule)) return image_of(*link);

  const auto built =
      specialisation_.fetch(fmt::format("{} {}{}", library_.target, schedule.key(), is_profiled() ? " with lines" : ""),
                            [&] { return compile(schedule); });
  std::optional<Image> image;
  if (!built.bytes.empty()) {
    image.emplace(built.bytes,
                  is_profiled() ? "kernel " + describe_kernel(specialisation_.name(), specialisation_.source()) : "");
    if (!std::exchange(has_logged_, true)) specialisation_.log("cpu", built.cached);
    if (log_topics().has(ir::Topic::Remarks))
      std::fputs(
          remarks_on(*lower(specialisation_, target_, schedule), target_, schedule, specialisation_.name()).c_str(),
          stderr);
  }
  links_ = std::make_unique<Link>(Link{schedule, std::move(image), std::move(links_)});
  first_.store(links_.get(), std::memory_order_release);
  return image_of(*links_);
}

const ir::Module& Variants::module(const Schedule& schedule) {
  const std::lock_guard lock(mutex_);
  std::optional<ir::Module>& module = search(schedule)->module;
  if (!module) module = std::move(lower(specialisation_, target_, schedule)->body);
  return *module;
}

std::string Variants::compile(const Schedule& schedule) const {
  const std::optional<schedule::Lowered> lowered = lower(specialisation_, target_, schedule);
  if (!lowered) return {};
  // A coarsened variant runs only where the guard of another has held.
  const bool needs_guard = lowered->guard && !schedule.has(Step::Coarsen);
  const std::string body = ir::print(lowered->body), guard = needs_guard ? ir::print(*lowered->guard) : "";
  native::CompileRequest request{.body = body.c_str(),
                                 .guard = needs_guard ? guard.c_str() : nullptr,
                                 .plan = lowered->vectors,
                                 .needs_lines = is_profiled()};
  return native::compile_with<DeviceError, CompileError>(library_.path, request);
}

}  // namespace kc::runtime::cpu
