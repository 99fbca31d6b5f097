// Follows a launch's own objects to its callees, and copies their code into the kernel.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/analysis/kernel_rules.hpp"
#include "compiler/ir/rewriter.hpp"
#include "compiler/ir/text.hpp"
#include "compiler/transforms/captures.hpp"
#include "compiler/transforms/transforms.hpp"
#include "runtime/core/open_kernel.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/program_image.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::runtime {
namespace {

using namespace ir;
using detail::Symbol, detail::Unit;
using transforms::Callee, transforms::CalleeSite;

/// More function pointers and polymorphic objects than this in one launch are taken for a cycle.
constexpr std::size_t max_choices = 256;

/// The units that were built with -fkernel-link.
struct Units {
  std::mutex mutex;
  std::vector<const Unit*> all;
};

Units& units() { return lasting<Units>(); }

const Symbol* find_symbol(const Unit& unit, std::string_view name) {
  const std::span symbols(unit.symbols, unit.count);
  const auto found = std::ranges::find(symbols, name, &Symbol::name);
  return found == symbols.end() ? nullptr : &*found;
}

/// The name of a function's symbol may go on after its mangled name.
std::string function_name(std::string_view symbol) { return demangle(std::string(symbol.substr(0, symbol.find(' ')))); }

class Linker {
 public:
  Linker(const Unit& unit, std::string_view name, const void* closure)
      : unit_(unit), closure_(closure), kernel_(read(*find_symbol(unit, name))) {
    std::vector<HostObject>& objects = module_.objects;
    for (std::size_t i = 0; i < objects.size(); ++i)
      if (!objects[i].symbol.empty()) objects[i].symbol = name_in_kernel(unit, objects[i]);
    resolver_.find_callee = [this](const CalleeSite& site) { return find_callee(site); };
    resolver_.find_value = [this](const Node& value) { return choose(*keep(value)); };
  }

  std::unique_ptr<LinkedKernel> link() {
    do {
      // A function is inlined once its own callees are linked, and may then show more sites.
      while (resolver_.resolve_all()) continue;
      transforms::remove_dead_functions(module_);
      imported_.clear();
    } while (transforms::promote_arguments(module_));
    check();
    linked_->kernel =
        std::make_unique<Kernel>(print(module_), [&](const std::string& name) { return addresses_.at(name); });
    return std::move(linked_);
  }

 private:
  static OpenModule read(const Symbol& symbol) { return OpenModule::from_bytes({symbol.code, symbol.code_size}); }

  [[noreturn]] void refuse(const Location& where, const std::string& why) const {
    const std::string place = where ? fmt::format("{}:{}: ", where->file, where->line) : "";
    const std::string callees =
        callees_.empty() ? "" : fmt::format("; this launch calls '{}'", fmt::join(callees_, "', '"));
    throw CompileError(fmt::format("cannot compile {}: {}{}{}{}", describe_kernel(module_.name, module_), place, why,
                                   describe_calls(where), callees));
  }

  void check() {
    walk(module_, [&](const Node& node) {
      if (node.op == Op::Invalid) refuse(node.location, kernel_.mistakes[node.immediate]);
    });
    std::vector<Problem> problems = resolver_.finish();
    module_ = copy_of(module_);
    analysis::check_rules(module_, false, problems);
    if (!problems.empty()) refuse(problems[0].where, problems[0].message);
  }

  /// Static variables of two files may have the same symbol. Notes the address under the name that it returns.
  std::string name_in_kernel(const Unit& unit, const HostObject& object) {
    const bool is_function = object.path == HostObject::Path::Function;
    const void* address = address_of(unit, is_function ? std::string(import_prefix) + object.symbol : object.symbol);
    std::string name = object.symbol;
    while (addresses_.emplace(name, address).first->second != address) name += ".1";
    return name;
  }

  Callee find_callee(const CalleeSite& site) {
    if (site.kind == CalleeSite::Kind::Symbol) {
      const std::string name = module_.objects[site.object].symbol;
      const auto* home = static_cast<const Unit* const*>(addresses_.at(name));
      if (home) return import_function(**home, *find_symbol(**home, name.substr(0, name.find('.'))));
      return unavailable(fmt::format("'{}' is in no file that was built with -fkernel-link, or a kernel cannot run it",
                                     demangle(name)));
    }
    const void* value = choose(site.object, site.offset);
    if (!value) return {.is_null = true};
    if (site.kind == CalleeSite::Kind::Virtual)
      return find_by_address(static_cast<const void* const*>(value)[site.slot]);
    // A pointer to a member function has the adjustment of `this` in its second word, and is odd if it is virtual.
    if (site.kind == CalleeSite::Kind::MemberPointer &&
        (choose(site.object, site.offset + 8) || std::bit_cast<Bits>(value) % 2 == 1))
      return unavailable(
          "a kernel cannot call through a pointer to a virtual function or to a second base's member: use a lambda");
    return find_by_address(value);
  }

  Node* keep(const Argument& argument) {
    return linked_->expressions.leaf(Op::Argument, argument.type, ir::find_or_append(linked_->arguments, argument));
  }

  /// Copies an expression of the module's arguments into the linked kernel.
  Node* keep(const Node& value) {
    if (value.op == Op::Argument) return keep(module_.arguments[value.immediate]);
    Values operands;
    for (const Node* operand : value.operands) operands.push_back(keep(*operand));
    return linked_->expressions.create(value.op, value.type, operands, value.immediate);
  }

  const void* choose(std::size_t object, std::int64_t offset) {
    return std::bit_cast<const void*>(
        choose(*keep({.name = "", .type = Type::I64, .object = object, .offset = offset})));
  }

  /// Evaluates a kept expression on the host, and notes that later launches must find the same value.
  Bits choose(const Node& expression) {
    linked_->objects = module_.objects;
    linked_->variables.clear();
    for (const HostObject& each : module_.objects)
      linked_->variables.push_back(each.symbol.empty() ? nullptr
                                                       : static_cast<const std::byte*>(addresses_.at(each.symbol)));
    const Bits value = linked_->evaluate(expression, closure_);
    if (!std::ranges::count(linked_->choices, &expression, &LinkedKernel::Choice::expression))
      linked_->choices.push_back({&expression, value});
    if (linked_->choices.size() > max_choices || ++sites_ > 64 * max_choices)
      refuse(nullptr, fmt::format("it calls through more than {} objects and function pointers, which may form a cycle",
                                  max_choices));
    return value;
  }

  Callee find_by_address(const void* address) {
    std::unique_lock lock(units().mutex);
    std::vector<const Unit*> searched = units().all;
    lock.unlock();
    searched.insert(searched.begin(), &unit_);
    std::optional<std::string> name;
    for (const Unit* unit : searched) {
      for (const Symbol& symbol : std::span(unit->symbols, unit->count)) {
        if (symbol.address != address) continue;
        if (symbol.code) return import_function(*unit, symbol);
        name = fmt::format("'{}'", function_name(symbol.name));
      }
    }
    return unavailable(fmt::format(
        "the launch chose {}, whose body is neither in the launch's own file nor in one that was built with "
        "-fkernel-link{}",
        name.value_or("a function"),
        name ? "" : ", or which overrides a virtual base's function or changes the address that it returns"));
  }

  Callee unavailable(const std::string& why) { return {.mistake = ir::find_or_append(kernel_.mistakes, why)}; }

  /// Appends the function's module to the kernel's.
  Callee import_function(const Unit& unit, const Symbol& symbol) {
    if (const auto found = imported_.find(&symbol); found != imported_.end()) return found->second;
    OpenModule callee = read(symbol);
    ir::find_or_append(callees_, callee.code.name);
    const std::size_t first_function = module_.functions.size(), first_global = module_.globals.size(),
                      first_layout = kernel_.types.layouts.size(), first_mistake = kernel_.mistakes.size();
    std::ranges::move(callee.code.globals, std::back_inserter(module_.globals));
    std::ranges::move(callee.mistakes, std::back_inserter(kernel_.mistakes));
    for (std::optional<HostLayout>& layout : callee.types.layouts) {
      for (HostField& field : layout->fields) field.referent += first_layout;
      kernel_.types.layouts.push_back(std::move(layout));
    }
    kernel_.types.complete_classes();
    const auto import_object = [&](std::size_t number) {
      HostObject object = callee.code.objects[number];
      object.symbol = name_in_kernel(unit, object);
      const auto known = std::ranges::find(module_.objects, object);
      if (known != module_.objects.end()) return static_cast<std::size_t>(known - module_.objects.begin());
      const HostTypes::Object& type = callee.types.objects[number];
      return resolver_.objects.find(object, {type.layout + first_layout, type.name});
    };
    for (Function& function : callee.code.functions) {
      walk(function.region(), [&](Node& node) {
        if (node.op == Op::Call) node.immediate += first_function;
        if (node.op == Op::View) node.immediate += first_layout;
        if (node.op == Op::Invalid) node.immediate += first_mistake;
        for (Node*& operand : node.operands) {
          const Op op = operand->op;
          if (op == Op::FunctionRef) operand = function.leaf(op, Type::Ptr, operand->immediate + first_function);
          if (op == Op::Global) operand = function.leaf(op, Type::Ptr, operand->immediate + first_global);
          if (op == Op::Capture) operand = function.leaf(op, Type::Ptr, import_object(operand->immediate));
        }
      });
      module_.functions.push_back(std::move(function));
    }
    return imported_[&symbol] = {.function = first_function, .signature = callee.signature};
  }

  /// Whether the function may call itself. Also true while it has callees in other files that are not yet linked.
  bool may_recurse(std::size_t function) const {
    std::vector<std::size_t> reached{function};
    for (std::size_t i = 0; i < reached.size(); ++i) {
      const bool may = contains(module_.functions[reached[i]].region(), [&](const Node& node) {
        if (node.op == Op::Call) ir::find_or_append(reached, node.immediate);
        if (node.op == Op::Call) return node.immediate == function;
        return node.op == Op::CallPointer && node.operand(0)->op == Op::Capture;
      });
      if (may) return true;
    }
    return false;
  }

  /// Inlines the imported functions, as the front end would have if they stood in a header.
  void simplify(Function& function) {
    const auto is_inlined = [&](const Node& call) {
      const auto is_callee = [&](const auto& entry) { return entry.second.function == call.immediate; };
      return std::ranges::any_of(imported_, is_callee) && !may_recurse(call.immediate);
    };
    do transforms::simplify(function);
    while (function.id_limit() < max_nodes && transforms::inline_calls(function, module_, is_inlined));
  }

  /// Helpers that each call the next twice would otherwise blow up.
  static constexpr std::size_t max_nodes = 100'000;

  const Unit& unit_;
  const void* closure_;
  OpenModule kernel_;
  Module& module_ = kernel_.code;
  transforms::CaptureResolver resolver_{module_, kernel_.types, [this](Function& function) { simplify(function); }};
  std::unique_ptr<LinkedKernel> linked_ = std::make_unique<LinkedKernel>();
  std::map<std::string, const void*> addresses_;  ///< Of variables, and of the pointers to functions' units.
  std::map<const Symbol*, Callee> imported_;
  std::vector<std::string> callees_;
  std::size_t sites_ = 0;
};

}  // namespace

const void* address_of(const Unit& unit, std::string_view name) {
  const Symbol* symbol = find_symbol(unit, name);
  return symbol ? symbol->address : nullptr;
}

std::unique_ptr<LinkedKernel> link(const Unit& unit, std::string_view name, const void* closure) {
  return Linker(unit, name, closure).link();
}

}  // namespace kc::runtime

void kc::detail::add_unit(const Unit* unit) noexcept {
  const std::lock_guard lock(runtime::units().mutex);
  runtime::units().all.push_back(unit);
}

void kc::detail::remove_unit(const Unit* unit) noexcept {
  const std::lock_guard lock(runtime::units().mutex);
  std::erase(runtime::units().all, unit);
}
