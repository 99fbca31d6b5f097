#include "runtime/cache/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sha2.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/system/program_image.hpp"

namespace kc::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".kernel", draft_prefix = "draft-", claim_prefix = "claim-";

struct CacheFile {
  fs::file_time_type time;
  std::uintmax_t size;
  fs::path path;
  bool is_draft;  ///< A draft or a lock file. Its process removes it, unless that is killed.
  auto operator<=>(const CacheFile&) const = default;
};

bool is_key(std::string_view text) {
  return text.size() == 2 * sizeof(Digest) && text.find_first_not_of("0123456789abcdef") == text.npos;
}

/// The cache's own files. The folder may hold others, which are never touched.
std::vector<CacheFile> files_in(const fs::path& folder, std::error_code& error) {
  std::vector<CacheFile> files;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string stem = entry->path().stem();
    const bool is_draft = (stem.starts_with(draft_prefix) && stem.size() == draft_prefix.size() + 6) ||
                          (stem.starts_with(claim_prefix) && is_key(stem.substr(claim_prefix.size())));
    if (entry->path().extension() != extension || !(is_draft || is_key(stem))) continue;
    std::error_code gone;
    const std::uintmax_t size = entry->file_size(gone);
    if (!gone) files.push_back({entry->last_write_time(gone), size, entry->path(), is_draft});
  }
  return files;
}

/// It is private from its first moment: a process that was killed before a chmod would leave it unusable for good.
void make_private_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories((folder.has_filename() ? folder : folder.parent_path()).parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
}

/// A write past the limit would end the process with SIGXFSZ.
bool is_within_file_limit(std::size_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

std::string checksum(const Digest& key, std::string_view bytes) {
  const Digest sum = digest_of(to_hex(key), bytes);
  return {sum.begin(), sum.end()};
}

}  // namespace

Digest digest_of(std::string_view bytes, std::string_view more) {
  SHA2_CTX context;
  SHA256Init(&context);
  for (const std::string_view part : {bytes, more})
    SHA256Update(&context, reinterpret_cast<const std::uint8_t*>(part.data()), part.size());
  Digest digest;
  SHA256Final(digest.data(), &context);
  return digest;
}

std::string to_hex(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

const std::string& build_id() {
  static const auto* const id = new std::string(to_hex(digest_of(own_build_notes())));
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

DiskCache::EntryLock::EntryLock(const DiskCache& cache, const Digest& key, std::chrono::milliseconds patience)
    : path_(cache.folder_ / fmt::format("{}{}{}", claim_prefix, to_hex(key), extension)) {
  make_private_folder(cache.folder_);
  if (!cache.is_trusted()) return;
  file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (is_held() && flock(file_, LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    } else {
      close(std::exchange(file_, -1));
    }
  }
}

DiskCache::EntryLock::~EntryLock() {
  if (!is_held()) return;
  unlink(path_.c_str());
  close(file_);
}

void DiskCache::store(const Digest& key, std::string_view bytes) const {
  make_private_folder(folder_);
  if (!is_trusted() || !is_within_file_limit(sizeof(Digest) + bytes.size())) return;
  std::string draft = (folder_ / draft_prefix).string().append("XXXXXX").append(extension);
  const int file = mkostemps(draft.data(), extension.size(), O_CLOEXEC);
  if (file < 0) return;
  const std::string contents = checksum(key, bytes).append(bytes);
  const bool whole = write(file, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size());
  if (close(file) != 0 || !whole || std::rename(draft.c_str(), path_of(key).c_str()) != 0) unlink(draft.c_str());
  if (key[0] % 32 == 0) trim();
}

void DiskCache::trim() const {
  std::error_code ignored;
  std::vector<CacheFile> files = files_in(folder_, ignored);
  std::ranges::sort(files, std::greater());
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::uintmax_t total = 0;
  for (const CacheFile& file : files)
    if ((file.is_draft && file.time < long_ago) || (total += file.size) > capacity_) fs::remove(file.path, ignored);
}

std::error_code DiskCache::clear() const {
  std::error_code failure, error;
  for (const CacheFile& file : files_in(folder_, failure))
    if (!fs::remove(file.path, error) && error) failure = error;
  return failure == std::errc::no_such_file_or_directory ? std::error_code() : failure;
}

DiskCache::Usage DiskCache::usage() const {
  Usage usage;
  std::error_code ignored;
  for (const CacheFile& file : files_in(folder_, ignored)) {
    usage.entries += !file.is_draft;
    usage.bytes += file.size;
  }
  return usage;
}

std::optional<std::string> DiskCache::problem() const {
  if (folder_.empty()) return "there is no folder: set KERNELC_CACHE_DIR, XDG_CACHE_HOME or HOME";
  std::error_code error;
  const fs::path whole = fs::absolute(folder_, error);
  fs::path nearest = whole;
  while (!fs::exists(nearest, error) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (!fs::is_directory(nearest, error)) return fmt::format("{} is not a folder", nearest.string());
  if (nearest == whole && !is_trusted())
    return "the folder is not used, since it belongs to another user or others can write to it";
  if (faccessat(AT_FDCWD, nearest.c_str(), W_OK | X_OK, AT_EACCESS) != 0)
    return fmt::format("cannot write to {}: {}", nearest.string(), std::strerror(errno));
  return std::nullopt;
}

}  // namespace kc::runtime
