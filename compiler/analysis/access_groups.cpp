#include "compiler/analysis/access_groups.hpp"

#include <algorithm>
#include <utility>

namespace kc::analysis {
namespace {

using namespace ir;

class GroupFinder {
 public:
  GroupFinder(const Aliasing& aliasing, const std::function<bool(const Node&)>& chosen)
      : aliasing_(aliasing), chosen_(chosen) {}

  void search(const Region& region) {
    for (const Node* node : region) {
      if (node->is_load_or_store()) {
        close_conflicting(*node);
        if (chosen_(*node)) add(*node);
      } else if (node->op == Op::If && only_loads(*node)) {
        for (const Region& arm : node->regions)
          for (const Node* inner : arm)
            if (inner->op == Op::Load) close_conflicting(*inner);
      } else if (!has_no_effect(*node)) {
        close_if([](const OpenGroup&) { return true; });
      }
      std::vector<OpenGroup> outer = std::exchange(open_, {});
      for (const Region& inner : node->regions) search(inner);
      open_ = std::move(outer);
    }
  }

  std::vector<AccessGroup> groups;

 private:
  /// Accesses that differ only by a constant.
  struct OpenGroup {
    AccessGroup members;
    AccessGroup passed;  ///< If the members are loads: the stores that may be made after the first of them.
  };

  static bool belongs(const Node& access, const OpenGroup& group) {
    const Node& first = *group.members[0];
    return first.op == access.op && first.accessed_type() == access.accessed_type() &&
           first.operand(0) == access.operand(0) && split_offset(first).base == split_offset(access).base;
  }

  static bool has_no_effect(const Node& node) { return node.kind() == Kind::Pure || node.op == Op::AssumeIndex; }

  /// As in `inside ? a[i] : 0`.
  static bool only_loads(const Node& branch) {
    const auto is_harmless = [&](const Node* node) {
      return has_no_effect(*node) || node->op == Op::Load || (node->op == Op::Exit && node->owner == &branch);
    };
    return std::ranges::all_of(branch.regions,
                               [&](const Region& arm) { return std::ranges::all_of(arm, is_harmless); });
  }

  void close_conflicting(const Node& access) {
    const auto meets = [&](const AccessGroup& others) {
      return std::ranges::any_of(others, [&](const Node* other) { return aliasing_.may_overlap(access, *other); });
    };
    close_if([&](const OpenGroup& group) {
      return group.members[0]->op == Op::Store ? meets(group.members) : belongs(access, group) && meets(group.passed);
    });
    for (OpenGroup& group : open_)
      if (access.op == Op::Store) group.passed.push_back(&access);
  }

  void add(const Node& access) {
    const auto own = std::ranges::find_if(open_, [&](const OpenGroup& group) { return belongs(access, group); });
    if (own != open_.end()) return own->members.push_back(&access);
    OpenGroup started{{&access}, {}};
    for (const OpenGroup& group : open_)  // Its stores wait for the last of their group, which may be yet to come.
      if (group.members[0]->op == Op::Store)
        started.passed.insert(started.passed.end(), group.members.begin(), group.members.end());
    open_.push_back(std::move(started));
  }

  template <class Predicate>
  void close_if(Predicate holds) {
    std::erase_if(open_, [&](const OpenGroup& group) {
      const bool closes = holds(group);
      if (closes) take_groups(group.members);
      return closes;
    });
  }

  void take_groups(AccessGroup members) {
    const auto place = [](const Node* access) { return split_offset(*access).constant; };
    std::ranges::sort(members, {}, [&](const Node* access) { return std::pair(place(access), access->id); });
    for (auto first = members.begin(), end = first; first != members.end(); first = end) {
      for (++end; end != members.end() && place(*end) == place(end[-1]) + size_of((*end)->accessed_type());) ++end;
      if (end - first > 1) groups.emplace_back(first, end);
    }
  }

  const Aliasing& aliasing_;
  const std::function<bool(const Node&)>& chosen_;
  std::vector<OpenGroup> open_;
};

}  // namespace

std::vector<AccessGroup> find_access_groups(const Module& module, bool disjoint,
                                            const std::function<bool(const Node&)>& chosen) {
  const Aliasing aliasing(module, disjoint);
  GroupFinder finder(aliasing, chosen);
  for (const Function& function : module.functions) finder.search(function.region());
  return std::move(finder.groups);
}

}  // namespace kc::analysis
