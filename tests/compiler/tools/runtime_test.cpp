// Seeing what the runtime does: `kernelc devices` and `cache`, the logs and the trace.
#include <nlohmann/json.hpp>

#include "tests/compiler/tools/command.hpp"

using namespace kc::test;
namespace fs = std::filesystem;

namespace {

/// The launch is on line 4.
const std::string program = R"(int main(int count, char**) {
  const auto input = kc::array({1, 2, 3});
  const auto scale = [&](kc::Const<int> factor, kc::Const<int> fixed) { return kc::generate(3, [=](int i) { return input[i] * factor + fixed; }, {.name = "a\"b\\\xff\u00e9"}); };
  if (count > 1) for (int i = 0; i < 70; ++i) scale(i, 1);
  return scale(2, 1)[2] - 7;
})";

const std::string kernel = "'a\"b\\\xff\u00e9' (app.cpp:4)";

/// The events of a trace, as "category name".
std::vector<std::string> events_in(const fs::path& file) {
  std::vector<std::string> events;
  for (const auto& event : nlohmann::json::parse(read_file(file))) {
    if (event.at("ph") != "X") continue;
    CHECK(event.at("dur").get<double>() >= 0);
    events.push_back(event.at("cat").get<std::string>() + " " + event.at("name").get<std::string>());
  }
  return events;
}

const std::string traced_name = "a\"b\\\ufffd\u00e9";

}  // namespace

TEST_CASE("a program shows what it does") {
  const Workspace work;
  work.source("app.cpp", program);
  output_of(work.kernelc({"app.cpp", "-o", "app"}));
  const auto run = [&](const std::string& setting) {
    const Ran ran = work.run({"KERNELC_DEVICE=interpreter", setting, "./app"});
    CHECK(ran.status == 0);
    return ran.err;
  };

  CHECK(run("KERNELC_TRACE=trace.json").empty());
  CHECK(events_in(work.path / "trace.json") == std::vector{"jit compile " + traced_name, "launch " + traced_name});
  CHECK(run("KERNELC_TRACE=no/trace.json") ==
        "kernelc: cannot write the trace 'no/trace.json': No such file or directory\n");
  CHECK(run("KERNELC_LOG=jit,launch,copy") ==
        "kernelc: cached " + kernel + " for interpreter\nkernelc: launch " + kernel + " over (3) on interpreter\n");
  CHECK(run("KERNELC_LOG=lunch") ==
        "kernelc: KERNELC_LOG has no topic 'lunch'; it has jit, launch, copy, remarks, passes, llvm, perf\n");

  const std::string warning = work.run({"KERNELC_DEVICE=interpreter", "./app", "many"}).err;
  CHECK(warning.starts_with("kernelc: warning: the Const 'factor' has caused 32 specialisations of " + kernel));
  CHECK(warning.find('\n') == warning.size() - 1);

  CHECK_THAT(output_of(work.kernelc({"cache", "info"})), contains("entries  70\n"));
  write_file(work.path / "cache/mine.kernel", "not an entry");
  CHECK_THAT(output_of(work.kernelc({"cache", "clear"})), contains("removed 70 entries"));
  CHECK(count_files(work.path / "cache") == 1);
}

TEST_CASE("a program shows what it copies to a GPU, and why", "[nvrtc]") {
  const Workspace work;
  work.source("app.cpp", program);
  output_of(work.kernelc({"app.cpp", "-o", "app"}));
  const Ran ran = work.run({"KERNELC_DEVICE=cuda", "KERNELC_LOG=copy", "KERNELC_TRACE=trace.json", "./app"});
  CHECK(ran.status == 0);
  CHECK(ran.err == "kernelc: copy 12 bytes to cuda:0: 'input', for " + kernel +
                       "\nkernelc: copy 4 bytes from cuda:0: the result, written by " + kernel + "\n");
  CHECK_THAT(events_in(work.path / "trace.json"), Catch::Matchers::Contains(std::vector<std::string>{
                                                      "copy upload", "kernel " + traced_name, "copy download"}));
}

TEST_CASE("kernelc cache says why a folder is not used") {
  const Workspace work;
  CHECK_THAT(output_of(work.kernelc({"cache", "info"})), contains("entries  0\n") && !contains("problem"));
  CHECK_THAT(output_of(work.kernelc({"cache", "clear"})), contains("removed 0 entries"));
  fs::create_directory(work.path / "cache");
  fs::permissions(work.path / "cache", fs::perms::all);
  CHECK_THAT(output_of(work.kernelc({"cache", "info"})), contains("others can write"));
  CHECK_THAT(work.run({"KERNELC_CACHE_DIR=/dev/null/x", KERNELC, "cache", "info"}).out,
             contains("/dev/null is not a folder"));
  CHECK(work.kernelc({"cache", "purge"}).err == "kernelc: error: cache takes 'info' or 'clear'\n");
}

TEST_CASE("kernelc devices lists what works, and why the rest does not") {
  const Workspace work;
  const Ran listed = work.run({"KERNELC_THREADS=3", "KERNELC_DEVICE=interpreter", KERNELC, "devices"});
  CHECK_THAT(output_of(listed),
             contains("\ninterpreter  the reference, 3 threads (default)\n") && contains("cpu          "));
  const Ran refused = work.run({"KERNELC_DEVICE=tpu", KERNELC, "devices"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, contains("no default device: cannot use the device 'tpu'"));
}

TEST_CASE("kernelc devices lists GPUs", "[nvrtc]") {
  const Workspace work;
  CHECK(output_of(work.kernelc({"devices"}))
            .starts_with("cuda:0       Stand-in GPU (sm_90, 16 GiB) (default)\ncuda:1       Stand-in GPU"));

  // The toolkit's stub exports what a real driver does, so to get as far as this is to have named them all rightly.
  if (!fs::exists(CUDA_STUB)) {
    skip("the toolkit has no stub library");
    return;
  }
  fs::create_symlink(CUDA_STUB, work.path / "libcuda.so.1");
  CHECK_THAT(output_of(work.run({"LD_LIBRARY_PATH=.", KERNELC, "devices"})),
             contains("cuda         unusable: the NVIDIA driver did not start: libcuda.so.1 is a stub"));
}
