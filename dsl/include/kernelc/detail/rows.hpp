#pragma once
#include <kernelc/detail/config.hpp>

#include <compare>
#include <iterator>
#include <type_traits>

namespace kc::detail {

/// Walks the first axis of a view. It holds the view, so it stays good after a temporary one is gone.
template <class View>
class RowIterator {
 public:
  using reference = decltype(std::declval<const View&>()[Index()]);
  using value_type = std::remove_cvref_t<reference>;
  using difference_type = Index;
  using iterator_category = std::random_access_iterator_tag;

  RowIterator() = default;
  RowIterator(const View& view, Index position) : view_(view), position_(position) {}

  reference operator*() const { return view_[position_]; }
  reference operator[](Index n) const { return view_[position_ + n]; }
  auto* operator->() const
    requires std::is_reference_v<reference>
  {
    return &**this;
  }

  RowIterator& operator+=(Index n) {
    position_ += n;
    return *this;
  }
  RowIterator& operator-=(Index n) { return *this += -n; }
  RowIterator& operator++() { return *this += 1; }
  RowIterator& operator--() { return *this -= 1; }
  RowIterator operator++(int) { return {view_, position_++}; }
  RowIterator operator--(int) { return {view_, position_--}; }

  friend RowIterator operator+(const RowIterator& it, Index n) { return {it.view_, it.position_ + n}; }
  friend RowIterator operator+(Index n, const RowIterator& it) { return it + n; }
  friend RowIterator operator-(const RowIterator& it, Index n) { return it + -n; }
  friend Index operator-(const RowIterator& a, const RowIterator& b) { return a.position_ - b.position_; }
  friend bool operator==(const RowIterator& a, const RowIterator& b) { return a.position_ == b.position_; }
  friend auto operator<=>(const RowIterator& a, const RowIterator& b) { return a.position_ <=> b.position_; }

 private:
  View view_;
  Index position_ = 0;
};

}  // namespace kc::detail
