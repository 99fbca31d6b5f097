// Compiled kernels that outlive the process. Trouble with the disk only ever costs speed.
#pragma once
#include <kernelc/detail/config.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace kc::runtime {

/// SHA-256.
using Digest = std::array<std::uint8_t, 32>;

/// Of `bytes` followed by `more`.
Digest digest_of(std::string_view bytes, std::string_view more = {});
std::string to_hex(const Digest& digest);

/// Tells this build of the runtime from any other.
const std::string& build_id();

/// A file for each entry, named by its key: the digest of the key and the contents, then the contents.
class DiskCache {
 public:
  static constexpr std::uintmax_t default_capacity = std::uintmax_t{512} << 20;

  /// With an empty `folder` it holds nothing.
  explicit DiskCache(std::filesystem::path folder, std::uintmax_t capacity = default_capacity)
      : folder_(std::move(folder)), capacity_(capacity) {}

  /// In KERNELC_CACHE_DIR, or else the user's cache folder.
  static DiskCache from_environment();

  /// A damaged entry is a miss.
  std::optional<std::string> load(const Digest& key) const;

  /// While a process holds one for a key, others that want that key wait, and then find its entry.
  class EntryLock : detail::NonCopyable {
   public:
    /// Goes on without the lock if that cannot be had, or its holder takes longer than `patience`.
    EntryLock(const DiskCache& cache, const Digest& key, std::chrono::milliseconds patience = std::chrono::seconds(20));
    ~EntryLock();

    bool is_held() const { return file_ >= 0; }

   private:
    std::filesystem::path path_;
    int file_ = -1;
  };

  /// Publishes the entry whole or not at all, and now and then trims the cache.
  void store(const Digest& key, std::string_view bytes) const;

  /// Removes the entries that were used longest ago, until the rest fit, and what killed processes left half written.
  void trim() const;

  /// Removes every entry, and no other file.
  std::error_code clear() const;

  struct Usage {
    std::size_t entries = 0;
    std::uintmax_t bytes = 0;
  };

  Usage usage() const;
  const std::filesystem::path& folder() const { return folder_; }

  /// Why kernels cannot be kept here, if so.
  std::optional<std::string> problem() const;

 private:
  /// Entries are machine code, so a folder that someone else can write is not used.
  bool is_trusted() const;
  std::filesystem::path path_of(const Digest& key) const;

  std::filesystem::path folder_;
  std::uintmax_t capacity_;
};

}  // namespace kc::runtime
