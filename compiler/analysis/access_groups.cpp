#include "compiler/analysis/access_groups.hpp"

#include <algorithm>

namespace kc::analysis {
namespace {

using namespace ir;

class GroupFinder {
 public:
  GroupFinder(bool disjoint, const std::function<bool(const Node&)>& chosen) : disjoint_(disjoint), chosen_(chosen) {}

  void search(const Region& region) {
    for (const Node* node : region) {
      if (node->op == Op::Load || node->op == Op::Store) {
        add(*node);
      } else if (node->kind() != Kind::Pure && node->op != Op::AssumeIndex) {
        close_if([](const Family&) { return true; });
      }
      for (const Region& inner : node->regions) search(inner);
    }
  }

  std::vector<AccessGroup> runs;

 private:
  /// Accesses that differ only by a constant.
  struct Family {
    AccessGroup members;
    AccessGroup passed;  ///< If the members are loads: the stores that may be made after the first of them.
  };

  bool may_overlap(const Node& a, const Node& b) const {
    const Node *x = a.operand(0), *y = b.operand(0);
    if (x != y) {
      const auto is_known = [](const Node* object) {
        return object->kind() == Kind::Leaf || object->kind() == Kind::Object;
      };
      return !is_known(x) || !is_known(y) || (x->op == Op::Argument && y->op == Op::Argument && !disjoint_);
    }
    const SplitOffset p = split_offset(a), q = split_offset(b);
    return p.base != q.base || (p.constant < q.constant + size_of(b.accessed_type()) &&
                                q.constant < p.constant + size_of(a.accessed_type()));
  }

  static bool belongs(const Node& access, const Family& family) {
    const Node& first = *family.members[0];
    return first.op == access.op && first.accessed_type() == access.accessed_type() &&
           first.operand(0) == access.operand(0) && split_offset(first).base == split_offset(access).base;
  }

  void add(const Node& access) {
    const auto meets = [&](const AccessGroup& others) {
      return std::ranges::any_of(others, [&](const Node* other) { return may_overlap(access, *other); });
    };
    close_if([&](const Family& family) {
      return family.members[0]->op == Op::Store ? meets(family.members)
                                                : belongs(access, family) && meets(family.passed);
    });
    for (Family& family : open_)
      if (access.op == Op::Store) family.passed.push_back(&access);
    if (!chosen_(access)) return;
    const auto own = std::ranges::find_if(open_, [&](const Family& family) { return belongs(access, family); });
    if (own != open_.end()) return own->members.push_back(&access);
    Family started{{&access}, {}};
    for (const Family& family : open_)  // Its stores wait for the last of their run, which may be yet to come.
      if (family.members[0]->op == Op::Store)
        started.passed.insert(started.passed.end(), family.members.begin(), family.members.end());
    open_.push_back(std::move(started));
  }

  template <class Predicate>
  void close_if(Predicate holds) {
    std::erase_if(open_, [&](const Family& family) { return holds(family) && (take_runs(family.members), true); });
  }

  void take_runs(AccessGroup members) {
    const auto place = [](const Node* access) { return split_offset(*access).constant; };
    std::ranges::sort(members, {}, [&](const Node* access) { return std::pair(place(access), access->id); });
    for (auto first = members.begin(), end = first; first != members.end(); first = end) {
      for (++end; end != members.end() && place(*end) == place(end[-1]) + size_of((*end)->accessed_type());) ++end;
      if (end - first > 1) runs.emplace_back(first, end);
    }
  }

  bool disjoint_;
  const std::function<bool(const Node&)>& chosen_;
  std::vector<Family> open_;
};

}  // namespace

SplitOffset split_offset(const Node& access) {
  constexpr std::int64_t reach = std::int64_t{1} << 40;  // So that sums of these constants cannot overflow.
  const Node* offset = access.operand(1);
  const Node* constant = offset->op == Op::Add ? offset->operand(1) : offset;
  if (!constant->is_constant() || constant->integer() < -reach || constant->integer() > reach) return {offset, 0};
  return {constant == offset ? nullptr : offset->operand(0), constant->integer()};
}

std::vector<AccessGroup> find_access_groups(const Module& module, bool disjoint,
                                            const std::function<bool(const Node&)>& chosen) {
  GroupFinder finder(disjoint, chosen);
  for (const Function& function : module.functions) finder.search(function.region());
  return std::move(finder.runs);
}

}  // namespace kc::analysis
