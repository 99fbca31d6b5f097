#include "runtime/devices/checker/witnesses.hpp"

#include <algorithm>
#include <map>

namespace kc::runtime::checker {

AccessCode::AccessCode(const WatchedLaunch& launch, std::size_t span) : ranks_(launch.code.sites.size()) {
  std::map<std::pair<int, AccessKind>, std::uint32_t> by_line;
  for (int site = 1; site < std::ssize(ranks_); ++site) {
    const ir::Node& node = *launch.code.sites[site].node;
    if (!node.accesses_memory() || node.operand(0)->kind() == ir::Kind::Object) continue;
    if (const WatchedLaunch::View* view = launch.argument_of(node); view && view->span != span) continue;
    const Access access(use_of(node.op), site, 0);
    const auto [rank, is_new] =
        by_line.try_emplace({launch.code.sites[site].line, access.kind()}, static_cast<std::uint32_t>(sites_.size()));
    ranks_[access.site()] = rank->second;
    if (is_new) sites_.push_back(access);
  }
  site_bits_ = std::max(1, static_cast<int>(std::bit_width(sites_.size() - 1)));
  site_mask_ = (Bits{1} << site_bits_) - 1;
}

}  // namespace kc::runtime::checker
