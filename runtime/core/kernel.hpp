// A kernel of the running program, and those of its specialisations that are in memory.
#pragma once
#include <list>

#include "runtime/core/device.hpp"

namespace kc::runtime {

class Kernel {
 public:
  static constexpr std::size_t max_specialisations = 256;

  /// A Const that takes this many values gets a warning.
  static constexpr std::size_t many_values = 32;

  /// `prebuilt` must outlive this.
  explicit Kernel(std::string_view text, const std::vector<PrebuiltCode>* prebuilt = nullptr);

  /// `find_variable` gives the address of a global variable by its symbol, or null. Throws a CompileError for null.
  Kernel(std::string_view text, const std::function<const void*(const std::string&)>& find_variable);

  /// For each of the module's objects, its address if it is a global variable.
  const std::vector<const std::byte*>& variables() const { return variables_; }

  const ir::Module& module() const { return module_; }
  const std::vector<analysis::Use>& uses() const { return uses_; }
  std::size_t array_count() const { return array_count_; }

  /// The arguments and constants that give the shape of a group, if the kernel has groups.
  const std::vector<const ir::Node*>& group_extents() const { return group_extents_; }

  struct Request {
    Device* device;
    bool fast_math, unchecked, disjoint;
    int shape_class;
    bool operator==(const Request&) const = default;
  };

  /// The specialisation that fits the launch. If it is in memory, this neither allocates nor hashes.
  std::shared_ptr<Executable> executable_for(const Request& request, const Launch& launch);

 private:
  struct Entry {
    Request request;
    std::vector<std::optional<ir::Bits>> key;  ///< For each of `baked_`, the value that it is bound to.
    std::mutex compiling;
    std::unique_ptr<Executable> executable;
    std::atomic<bool> ready{false};
  };

  struct Baked {
    std::size_t argument;
    ir::Role role;
    std::vector<ir::Bits> small_values = {};  ///< Those that it has been bound to, unless it is a Const.
  };

  static std::optional<ir::Bits> key_of(Baked& baked, ir::Bits value, bool binds_small);
  bool is_large(const Launch& launch) const;
  std::shared_ptr<Entry> entry_for(const Request& request, const Launch& launch);
  void count_values(const Entry& entry, std::string_view name);
  Assumptions assumptions_of(const Entry& entry) const;

  ir::Module module_;
  Digest digest_;
  const std::vector<PrebuiltCode>* prebuilt_;
  std::vector<const std::byte*> variables_;
  std::vector<analysis::Use> uses_;
  std::size_t array_count_;
  std::vector<const ir::Node*> group_extents_;
  Index fewest_to_bind_;  ///< A launch with fewer indices is not worth a specialisation for its small arguments.
  std::vector<std::size_t> loop_bounds_;  ///< Unless one of these arguments makes a loop long.

  std::mutex mutex_;
  std::vector<Baked> baked_;                          ///< The arguments that may pick a specialisation.
  std::list<std::shared_ptr<Entry>> entries_;         ///< The last used comes first.
  std::map<std::size_t, std::set<ir::Bits>> values_;  ///< Those that each Const has had, until the warning.
  bool has_warned_ = false;
};

/// One of the runtime's own kernels, made from the IR that `write` gives when a key is first asked for. Each caller
/// has keys of its own. Kernels live as long as the process.
template <class Key, class Write>
Kernel& own_kernel(const Key& key, const Write& write) {
  static auto& known = *new std::map<Key, std::unique_ptr<Kernel>>;
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Kernel>& kernel = known[key];
  if (!kernel) kernel = std::make_unique<Kernel>(write());
  return *kernel;
}

}  // namespace kc::runtime
