// PTX text as words and punctuation, without its comments and its debug information.
#pragma once
#include <string_view>
#include <vector>

namespace kc::standin::ptx {

class Tokens {
 public:
  /// The text must outlive this.
  explicit Tokens(std::string_view text);

  bool at_end() const { return next_ == all_.size(); }
  std::string_view peek(std::size_t ahead = 0) const { return next_ + ahead < all_.size() ? all_[next_ + ahead] : ""; }
  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// Takes tokens up to and including the brace that closes the one which comes next.
  void skip_braces();

  /// From the next token up to the end of its statement.
  std::string_view statement() const;

 private:
  std::vector<std::string_view> all_;
  std::size_t next_ = 0;
};

}  // namespace kc::standin::ptx
