// A set of a buffer's bytes, as ranges.
#pragma once
#include <algorithm>
#include <vector>

#include "runtime/core/buffer.hpp"

namespace kc::runtime::cuda {

class ByteSet {
 public:
  bool empty() const { return ranges_.empty(); }

  /// In order. None is empty, and no two touch.
  const std::vector<Bytes>& ranges() const { return ranges_; }

  void add(Bytes bytes) {
    if (bytes.begin == bytes.end) return;
    const auto first = std::ranges::lower_bound(ranges_, bytes.begin, {}, &Bytes::end);
    const auto last = std::ranges::upper_bound(ranges_, bytes.end, {}, &Bytes::begin);
    if (first != last) bytes = {std::min(bytes.begin, first->begin), std::max(bytes.end, last[-1].end)};
    ranges_.insert(ranges_.erase(first, last), bytes);
  }

  void remove(Bytes bytes) {
    const auto [first, last] = meeting(bytes);
    if (first == last) return;
    const Bytes before{first->begin, bytes.begin}, after{bytes.end, last[-1].end};
    ranges_.erase(first, last);
    for (const Bytes rest : {before, after})
      if (rest.begin < rest.end) add(rest);
  }

  std::vector<Bytes> within(Bytes bytes) const {
    std::vector<Bytes> found;
    for (const Bytes& range : meeting(bytes))
      found.push_back({std::max(range.begin, bytes.begin), std::min(range.end, bytes.end)});
    return found;
  }

 private:
  std::ranges::subrange<std::vector<Bytes>::const_iterator> meeting(Bytes bytes) const {
    if (bytes.begin == bytes.end) return {};
    return {std::ranges::upper_bound(ranges_, bytes.begin, {}, &Bytes::end),
            std::ranges::lower_bound(ranges_, bytes.end, {}, &Bytes::begin)};
  }

  std::vector<Bytes> ranges_;
};

}  // namespace kc::runtime::cuda
