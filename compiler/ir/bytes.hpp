// Records as bytes, for the disk cache and for module files. Numbers are little-endian.
#pragma once
#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace kc::ir {

static_assert(std::endian::native == std::endian::little);

struct BadBytes : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ByteWriter {
  void number(std::uint64_t value, std::size_t size = 8) { bytes.append(reinterpret_cast<const char*>(&value), size); }

  void text(std::string_view value) {
    number(value.size());
    bytes += value;
  }

  template <class Items, class Write>
  void list(const Items& items, const Write& write) {
    number(items.size());
    for (const auto& item : items) write(item);
  }

  std::string bytes;
};

/// Allocates nothing for a count or a length before the bytes are seen to be there. Throws BadBytes.
struct ByteReader {
  std::string_view take(std::uint64_t size) {
    if (size > rest.size()) throw BadBytes("a part of it runs past its end");
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }

  std::uint64_t number(std::size_t size = 8) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

  template <class T = std::uint64_t>
  T below(std::uint64_t limit) {
    const std::uint64_t value = number();
    if (value >= limit) throw BadBytes("the number " + std::to_string(value) + " is out of range");
    return static_cast<T>(value);
  }

  bool flag() { return below(2); }
  std::string_view view() { return take(number()); }
  std::string text() { return std::string(view()); }

  template <class Item, class Read>
  void list(std::vector<Item>& items, const Read& read) {
    for (std::uint64_t count = number(); count > 0; --count) items.push_back(read());
  }

  std::string_view rest;
};

}  // namespace kc::ir
