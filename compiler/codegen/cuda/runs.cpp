#include <algorithm>

#include "compiler/analysis/access_groups.hpp"
#include "compiler/codegen/cuda/packing.hpp"
#include "compiler/codegen/cuda/tunings.hpp"

namespace kc::cuda {
namespace {

using namespace ir;

/// All packs are in registers at once.
constexpr std::int64_t max_packed_bytes = 256;

/// Accesses that differ only by a constant, by that constant.
struct Family {
  Pack pack;
  const Node* moving;
  std::multimap<std::int64_t, const Node*> members = {};
};

std::vector<Family> families_of(const Packing& packing) {
  std::vector<Family> families;
  for (const Node* access : packing.accesses()) {
    const analysis::SplitOffset offset = analysis::split_offset(*access);
    if (!packing.can_move(*access) || !offset.base) continue;
    const Pack pack{access->operand(0)->immediate, access->accessed_type(), 1, access->op == Op::Store};
    auto family = std::ranges::find_if(
        families, [&](const Family& other) { return other.pack == pack && other.moving == offset.base; });
    if (family == families.end()) family = families.insert(family, {pack, offset.base});
    family->members.emplace(offset.constant, access);
  }
  return families;
}

/// How many bytes from `first` on the family covers without a gap, in whole accesses of the widest kind.
std::int64_t run_from(const Family& family, std::int64_t first) {
  std::int64_t bytes = 0;
  while (family.members.contains(first + bytes)) bytes += size_of(family.pack.type);
  return bytes / widest_access * widest_access;
}

}  // namespace

Node* pack_runs(Module& module, Options& options, Builder& guard) {
  if (module.is_reduction()) return nullptr;
  Packing packing(module, options, guard);
  std::int64_t room = max_packed_bytes;
  for (const Family& family : families_of(packing)) {
    const std::int64_t size = size_of(family.pack.type);
    for (auto member = family.members.begin(); member != family.members.end();) {
      const std::int64_t first = member->first, bytes = std::min(run_from(family, first), room);
      Place place{family.pack, family.moving, first};
      place.pack.fields = static_cast<int>(bytes / size);
      if (bytes == 0 || packing.is_aligned(place, 1)->is(0)) {
        ++member;
        continue;
      }
      room -= bytes;
      for (; member != family.members.end() && member->first < first + bytes; ++member)
        if ((member->first - first) % size == 0 && !packing.add(*member->second, place, (member->first - first) / size))
          return nullptr;
    }
  }
  return packing.take_out(1);
}

}  // namespace kc::cuda
