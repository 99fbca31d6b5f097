// The driver from its first call on. Each try is a child, so this process must never start the driver: these tests are
// hidden from the others, and run by themselves.
#include <fmt/core.h>

#include "runtime/devices/cuda/nvrtc_library.hpp"
#include "tests/runtime/devices/cuda/harness.hpp"
#include "tests/support/child.hpp"
#include "tests/support/scratch.hpp"

using namespace kc;
using namespace kc::test;

namespace {

/// Uses all that the runtime asks of a driver. False if it gets a wrong result.
bool use_everything(const char* device) {
  static TextKernel look_up(look_up_text);
  const Stream stream(device);
  const Event start(stream);
  std::vector<int> memory(3);
  const Array<int> first = empty<int>(3), second(3);
  const Graph graph([&] {
    look_up({3}, {.a = first, .table = {1, 2, 3}}, device);
    add(second, first, 1, device);
  });
  graph.replay(stream);
  const Event stop(stream);
  stop.is_done();
  add(first, array({4, 5, 6}), 1, device);
  const bool is_timed = stop.seconds_since(start) > 0;
  add(wrap(std::span(memory)), second, 1, device);
  try {
    add(Array<int>(1), second, 0, device);
    kc::sync();
    return false;
  } catch (const BoundsError&) {
    return is_timed && memory == counting(3, 3) && first.to_vector() == counting(3, 5);
  }
}

/// An error may have cut use_everything() short between its fault and its wait.
void wait_for_everything() {
  try {
    kc::sync();
  } catch (const BoundsError&) {
    kc::sync();
  }
}

enum Outcome : std::uint8_t { Refused = 10, Unharmed, NeverReached, WrongResult, Leaked };

/// What the process has of the driver.
struct Held {
  long allocations, objects;
  bool operator==(const Held&) const = default;
};

Held held() { return {control().live_allocations, control().live_objects}; }

Outcome fail_one_call(const char* device, long call, Held expected) {
  control().failing_call = call;
  Outcome outcome = Unharmed;
  try {
    if (!use_everything(device)) return WrongResult;
  } catch (const DeviceError& error) {
    if (std::string_view(error.what()).find("did not start") != std::string_view::npos) return Refused;
    outcome = Refused;
  }
  if (control().failing_call.exchange(0) > 0) return NeverReached;
  wait_for_everything();
  if (!use_everything(device)) return WrongResult;
  Device(device).release_memory();
  return held() == expected ? outcome : Leaked;
}

bool says(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return true;
  fmt::print(stderr, "the text is: {}\n", text);
  return false;
}

}  // namespace

TEST_CASE("each driver call fails in turn: the program goes on, and nothing leaks", "[.startup]") {
  const char* device = GENERATE("cuda:0", "cuda:1");
  // The fault slots and alarms of two streams; those streams, two more streams, the modules of three bodies, and a pool
  // if there is one.
  const Held expected{4, 4 + 3 + (device == std::string_view("cuda:0"))};
  int refusals = 0;
  for (long call = 1;; ++call) {
    CAPTURE(device, call);
    const int outcome = outcome_of(start_child([&] { return fail_one_call(device, call, expected); }));
    if (outcome == NeverReached) break;
    CAPTURE(outcome);
    REQUIRE((outcome == Refused || outcome == Unharmed));
    refusals += outcome == Refused;
  }
  CHECK(refusals > 50);
}

TEST_CASE("the GPU dies at each driver call in turn: all is refused, and the host's devices work", "[.startup]") {
  for (long call = 1;; ++call) {
    const int outcome = outcome_of(start_child([&] {
      control().failure_is_sticky = true;
      control().failing_call = call;
      try {
        if (!use_everything("cuda:0")) return WrongResult;
        if (control().failing_call.exchange(0) > 0) return NeverReached;
        use_everything("cuda:0");
        return WrongResult;
      } catch (const DeviceError& error) {
        if (!says(error.what(), "this process cannot use CUDA again")) return WrongResult;
      }
      const Array<int> values(3);
      add(values, values, 1, "interpreter");
      if (!std::freopen("/dev/null", "w", stderr)) return WrongResult;
      return values[2] == 1 ? Refused : WrongResult;
    }));
    if (outcome == NeverReached) break;
    CAPTURE(call, outcome);
    REQUIRE(
        (outcome == Refused || outcome == EXIT_FAILURE));  // The second, if no wait met the launches that were lost.
  }
}

TEST_CASE("a kernel that prints gets a larger buffer, and only such a one", "[.startup]") {
  CHECK(outcome_of(start_child([] {
          add(Array<int>(1), Array<int>(1), 0);
          const long before = control().print_buffer_bytes;
          if (!std::freopen("/dev/null", "w", stdout)) return true;
          TextKernel{"function \"f\" () () {\n  print \":text\"\n  exit ^0\n}"}({1}, {});
          return !(before == 1 << 20 && control().print_buffer_bytes == 64 << 20);
        })) == 0);
}

TEST_CASE("a new stream takes memory back from the pool", "[.startup]") {
  CHECK(outcome_of(start_child([] {
          add(empty<int>(1 << 24), Array<int>(1), 0);
          kc::sync();
          const long pooled = control().pooled_bytes;
          control().memory_limit = pooled;
          const Stream stream;
          return !(pooled >= 4 << 24 && control().pooled_bytes == 0);
        })) == 0);
}

TEST_CASE("a driver that is too old is named", "[.startup]") {
  CHECK(outcome_of(start_child([] {
          setenv("STANDIN_DRIVER_VERSION", "11080", 1);
          return !says(unusable_devices().at(0).reason, "is for CUDA 11, and kernelc needs 12 or later");
        })) == 0);
}

TEST_CASE("a CUDA 12 driver gets an NVRTC 12, or says that it needs one", "[.startup]") {
  CHECK(outcome_of(start_child([] {
          setenv("STANDIN_DRIVER_VERSION", "12000", 1);
          if (runtime::cuda::NvrtcLibrary::find(12)) return !use_everything("cuda:0");
          return !says(unusable_devices().at(0).reason, "a driver for CUDA 12");
        })) == 0);
}

TEST_CASE("a GPU that is unusable does not hide the next", "[.startup]") {
  CHECK(outcome_of(start_child([] {
          control().first_architecture = 30;
          return !(devices().at(0).name() == "cuda:1" && says(unusable_devices().at(0).reason, "sm_30"));
        })) == 0);
}

TEST_CASE("listing the GPUs takes no context, and a launch takes only its own", "[.startup]") {
  CHECK(outcome_of(start_child([] {
          const std::vector<Device> listed = devices();
          for (const Device& device : listed) device.release_memory();
          kc::sync();
          unusable_devices();
          if (!says(listed.at(1).description(), "sm_90")) return 1;
          if (control().contexts_retained != 0) return 2;
          const Array<int> values(3);
          add(values, values, 1, {.device = listed[1]});
          return values[2] == 1 && control().contexts_retained == 1 ? 0 : 3;
        })) == 0);
}

TEST_CASE("after the program resets the GPU, using it is an error and exit is quiet", "[.startup]") {
  const bool starts_again = GENERATE(false, true);
  CHECK(outcome_of(start_child([&] {
          static const Array<int> kept(3);
          const Array<int> fetched(3), lost(3);
          const Stream stream;
          const Graph graph([&] { add(kept, kept, 1); });
          graph.replay(stream);
          const Event event(stream);
          add(fetched, fetched, 5);
          if (fetched[0] != 5) return 1;
          add(lost, lost, 1);
          void* context = nullptr;
          standin::find<int(int)>("cuDevicePrimaryCtxReset_v2")(0);
          if (starts_again) standin::find<int(void**, int)>("cuDevicePrimaryCtxRetain")(&context, 0);
          const auto is_refused = [](const auto& work) {
            try {
              return work(), false;
            } catch (const DeviceError& error) {
              return says(error.what(), "has reset cuda:0");
            }
          };
          return is_refused([&] { lost.to_vector(); }) && is_refused([&] { add(fetched, fetched, 1); }) &&
                         is_refused([&] { stream.sync(); }) && fetched[2] == 5
                     ? 0
                     : 2;
        })) == 0);
}

TEST_CASE("NVRTC is looked for where conda and pip put it", "[.startup]") {
  const ScratchFolder root;
  const std::array wanted{"toolkit/lib/", "conda/lib/", "venv/lib/python3.12/site-packages/nvidia/cu13/lib/",
                          "conda/lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib/",
                          "home/.local/lib/python3.9/site-packages/nvidia/cu13/lib/"};
  for (const char* folder : wanted) std::filesystem::create_directories(root.path / folder);
  CHECK(
      outcome_of(start_child([&] {
        for (const auto& [variable, folder] :
             {std::pair("CUDA_HOME", "toolkit"), {"CONDA_PREFIX", "conda"}, {"VIRTUAL_ENV", "venv"}, {"HOME", "home"}})
          setenv(variable, (root.path / folder).c_str(), 1);
        const std::vector<std::string> folders = runtime::cuda::nvrtc_folders();
        return !std::ranges::all_of(
            wanted, [&](const char* folder) { return std::ranges::count(folders, (root.path / folder).string()); });
      })) == 0);
}
