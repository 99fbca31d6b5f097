// The types and helper functions that stand before the kernels of a file.
#pragma once
#include <set>
#include <string>
#include <string_view>

namespace kc::cuda {

class Prelude {
 public:
  /// Adds the helper of this name, and gives the name back.
  std::string use(std::string_view name);

  /// The types, and the helpers that were used, directly or by other helpers.
  std::string text() const;

 private:
  std::set<std::string, std::less<>> used_;
};

}  // namespace kc::cuda
