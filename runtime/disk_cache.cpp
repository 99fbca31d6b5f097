#include "runtime/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <sha2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <span>
#include <sstream>
#include <vector>

namespace kc::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".kernel";

std::string checksum(const Digest& key, std::string_view bytes) {
  const Digest sum = digest_of(to_hex(key).append(bytes));
  return {sum.begin(), sum.end()};
}

/// For dl_iterate_phdr: takes the notes, which hold the linker's build id, of the object that this code is in.
int read_own_notes(dl_phdr_info* object, std::size_t, void* notes) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto here = reinterpret_cast<ElfW(Addr)>(&read_own_notes) - object->dlpi_addr;
  if (std::ranges::none_of(segments,
                           [&](const auto& s) { return s.p_type == PT_LOAD && here - s.p_vaddr < s.p_memsz; }))
    return 0;
  for (const auto& segment : segments)
    if (segment.p_type == PT_NOTE)  // NOLINTNEXTLINE(performance-no-int-to-ptr)
      static_cast<std::string*>(notes)->append(reinterpret_cast<char*>(object->dlpi_addr + segment.p_vaddr),
                                               segment.p_memsz);
  return 1;
}

}  // namespace

Digest digest_of(std::string_view bytes) {
  SHA2_CTX context;
  SHA256Init(&context);
  SHA256Update(&context, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  Digest digest;
  SHA256Final(digest.data(), &context);
  return digest;
}

std::string to_hex(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

const std::string& build_id() {
  static const auto* const id = [] {
    std::string notes;
    dl_iterate_phdr(read_own_notes, &notes);
    return new std::string(to_hex(digest_of(notes)));
  }();
  return *id;
}

DiskCache DiskCache::from_environment() {
  for (const auto& [variable, below] :
       {std::pair("KERNELC_CACHE_DIR", "."), {"XDG_CACHE_HOME", "kernelc"}, {"HOME", ".cache/kernelc"}}) {
    const char* value = std::getenv(variable);
    if (value && *value) return DiskCache((fs::path(value) / below).lexically_normal());
  }
  return DiskCache({});
}

fs::path DiskCache::path_of(const Digest& key) const { return folder_ / to_hex(key).append(extension); }

bool DiskCache::is_trusted() const {
  struct stat status{};
  return stat(folder_.c_str(), &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

std::optional<std::string> DiskCache::load(const Digest& key) const {
  if (!is_trusted()) return std::nullopt;
  std::ostringstream file;
  file << std::ifstream(path_of(key), std::ios::binary).rdbuf();
  const std::string_view contents = file.view();
  if (contents.size() < sizeof(Digest)) return std::nullopt;
  const std::string_view bytes = contents.substr(sizeof(Digest));
  if (!contents.starts_with(checksum(key, bytes))) return std::nullopt;
  utimensat(AT_FDCWD, path_of(key).c_str(), nullptr, 0);
  return std::string(bytes);
}

void DiskCache::store(const Digest& key, std::string_view bytes) const {
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored)) fs::permissions(folder_, fs::perms::owner_all, ignored);
  if (!is_trusted()) return;
  // A draft has the extension too, so that trim() clears away what a killed process leaves.
  std::string draft = (folder_ / "draft-XXXXXX").string().append(extension);
  const int file = mkostemps(draft.data(), extension.size(), O_CLOEXEC);
  if (file < 0) return;
  const std::string contents = checksum(key, bytes).append(bytes);
  const bool whole = write(file, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size());
  if (close(file) != 0 || !whole || std::rename(draft.c_str(), path_of(key).c_str()) != 0) unlink(draft.c_str());
  if (key[0] % 32 == 0) trim();
}

void DiskCache::trim() const {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::uintmax_t total = 0;
  std::error_code error, gone;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::uintmax_t size = entry->file_size(gone);
    if (gone || entry->path().extension() != extension) continue;
    entries.emplace_back(entry->last_write_time(gone), size, entry->path());
    total += size;
  }
  std::ranges::sort(entries);
  for (const auto& [time, size, path] : entries) {
    if (total <= capacity_) break;
    fs::remove(path, gone);
    total -= size;
  }
}

}  // namespace kc::runtime
