// The file, as docs/modules.md describes it.
#include <cstring>

#include "runtime/cache/disk_cache.hpp"
#include "tests/runtime/module/support.hpp"

using namespace kc;
using namespace kc::test;

namespace {

constexpr std::size_t version_at = 8, size_at = 12, checksum_at = 20, sections_at = 52;

std::string with_number(std::string file, std::size_t at, std::uint64_t value, std::size_t size = 8) {
  std::memcpy(&file[at], &value, size);
  return file;
}

/// With its size and its checksum put right.
std::string sealed(std::string file) {
  file = with_number(file, size_at, file.size());
  const runtime::Digest digest = runtime::digest_of(file.substr(0, checksum_at) + file.substr(sections_at));
  std::memcpy(&file[checksum_at], digest.data(), digest.size());
  return file;
}

std::string section(const std::string& tag, std::uint32_t version, const std::string& contents) {
  return with_number(with_number(tag + std::string(12, '\0'), 4, version, 4), 8, contents.size()) + contents;
}

std::string edited(std::string file, const std::string& old, const std::string& text) {
  return sealed(file.replace(file.find(old), old.size(), text));
}

Module opened(const std::string& file) { return Module::from_bytes(std::as_bytes(std::span(file))); }

std::string refusal(const std::string& file) {
  return message_of<ModuleError>([&] { opened(file); });
}

}  // namespace

TEST_CASE("the files of version 1 are as they were made") {
  CHECK(runtime::to_hex(runtime::digest_of(read_file(frozen_cubins))) ==
        "e3378f7450e97748453f0cd9446afd67efb9cbff43c14d82e7c044306b7b1fb0");
  CHECK(runtime::to_hex(runtime::digest_of(read_file(unreleased_cubins))) ==
        "b6fa94196b8a95b46f5ad5a26a345ce41556f48506291e6550c2b50a51de2fe2");
  CHECK(runtime::to_hex(runtime::digest_of(read_file(frozen))) ==
        "d6088d1caf6aeab0b430346f740fa8d37dd5efad64888f4da453288db5475df6");
}

TEST_CASE("what is no module is refused by name") {
  const ScratchFolder folder;
  write_file(folder.path / "empty", "");
  const auto [path, message] = GENERATE_REF(table<std::string, std::string>({
      {"missing", "missing' cannot be read: No such file"},
      {".", "cannot be read: Is a directory"},
      {"empty", "empty' is empty"},
      {"/dev/zero", "is not a kernelc module"},
      {SOURCE_ROOT "/README.md", "is not a kernelc module"},
  }));
  CHECK_THAT(message_of<ModuleError>([&, name = path] { Module::load(folder.path / name); }), contains(message));
}

TEST_CASE("a module that is cut short or changed is refused") {
  const std::string file = read_file(frozen);
  for (std::size_t at = 1; at < file.size(); at += at < 60 ? 1 : 997) {
    CHECK_THAT(refusal(file.substr(0, at)), contains("is cut short"));
    std::string changed = file;
    changed[at] ^= 0x10;
    CHECK_THAT(refusal(changed), contains(at < checksum_at ? "the data is " : "is damaged: its checksum"));
  }
  CHECK_THAT(refusal(file + '\n'), contains("goes on past"));
}

TEST_CASE("a newer module is told from a damaged one, and optional sections are passed over") {
  const std::string file = read_file(frozen);
  CHECK_THAT(refusal(sealed(with_number(file, version_at, 1000, 4))),
             contains("newer kernelc: its format has version 1000"));
  CHECK_THAT(refusal(sealed(with_number(file, sections_at + 4, 1000, 4))),
             contains("newer kernelc: its IR has version 1000"));
  CHECK_THAT(refusal(sealed(file + section("NEXT", 1, "?"))), contains("newer kernelc"));
  CHECK_THAT(refusal(edited(file, "kc.launch", "kc.future")), contains("newer kernelc"));
  CHECK_THAT(refusal(edited(file, "fma.f32", "new.f32")), contains("newer kernelc"));
  const Module module = opened(sealed(file + section("note", 1, "?") + section("cuda", 1000, "another ABI")));
  CHECK(module.functions().size() == 12);
  CHECK(module.architectures().empty());
}

TEST_CASE("cubins of ABI 1 and 2 are passed over") {
  CHECK(Module::load(unreleased_cubins).architectures().empty());
  CHECK(opened(sealed(read_file(frozen) + section("cuda", 2, "not read"))).architectures().empty());
}

TEST_CASE("sizes and counts are not believed, whatever the checksum says") {
  const std::string file = read_file(frozen);
  CHECK_THAT(refusal(with_number(file, size_at, 1ULL << 40)), contains("the limit is 1 GiB"));
  CHECK_THAT(refusal(sealed(with_number(file, sections_at + 8, UINT64_MAX))), contains("runs past its end"));
  const std::size_t first = file.find("FUNC") + 16;
  int refused = 0;
  for (std::size_t at = first; at < first + 240; ++at)  // The signature of the first function.
    refused += refusal(sealed(with_number(file, at, UINT64_MAX >> 1))).starts_with("the data is damaged");
  CHECK(refused == 240);
}
