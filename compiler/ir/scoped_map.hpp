// A hash table whose newest entries can be taken back, as those of a region are when it ends.
#pragma once
#include <cstdint>
#include <utility>
#include <vector>

namespace kc::ir {

/// The entries lie in one array, in the order of insertion, so a long function is copied with few cache misses.
template <class Key, class Value, class Hash>
class ScopedMap {
 public:
  /// Null if there is none. Valid until the next insertion.
  const Value* find(const Key& key) const {
    const std::uint32_t hash = hash_of(key);
    for (std::uint32_t i = buckets_[hash & (buckets_.size() - 1)]; i != none; i = links_[i].next)
      if (links_[i].hash == hash && entries_[i].first == key) return &entries_[i].second;
    return nullptr;
  }

  /// Does nothing if the key is there.
  void insert(const Key& key, Value value) {
    if (find(key)) return;
    entries_.emplace_back(key, std::move(value));
    links_.push_back({hash_of(key), none});
    if (size() <= buckets_.size()) return link(size() - 1);
    buckets_.assign(4 * buckets_.size(), none);
    for (std::size_t i = 0; i < size(); ++i) link(i);
  }

  std::size_t size() const { return entries_.size(); }

  /// Keeps the oldest `count` entries.
  void truncate(std::size_t count) {
    for (; size() > count; entries_.pop_back(), links_.pop_back()) bucket_of(links_.back()) = links_.back().next;
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Link {
    std::uint32_t hash, next;  ///< The next entry in the bucket is an older one.
  };

  /// The high bits of the product depend on all of the hash.
  static std::uint32_t hash_of(const Key& key) { return std::uint64_t{Hash()(key)} * 0x9E3779B97F4A7C15 >> 32; }

  std::uint32_t& bucket_of(const Link& link) { return buckets_[link.hash & (buckets_.size() - 1)]; }

  void link(std::size_t i) { links_[i].next = std::exchange(bucket_of(links_[i]), static_cast<std::uint32_t>(i)); }

  std::vector<std::pair<Key, Value>> entries_;
  std::vector<Link> links_;
  std::vector<std::uint32_t> buckets_ = std::vector<std::uint32_t>(64, none);
};

}  // namespace kc::ir
