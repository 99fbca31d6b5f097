// Runs host code. A value that names an array holds a reference to it, so arrays are freed as the code goes.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <memory_resource>
#include <ranges>

#include "runtime/core/element_copy.hpp"
#include "runtime/core/fault.hpp"
#include "runtime/core/launch.hpp"
#include "runtime/devices/host/print.hpp"
#include "runtime/devices/interpreter/machine.hpp"
#include "runtime/module/host_function.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::runtime {
namespace {

using detail::Access;
using ir::Node;
using ir::Op;

/// How deeply calls and regions may nest, which keeps a runaway recursion off the end of the stack.
constexpr int max_depth = 2000;

std::string place_of(const Node& node) {
  return node.location ? fmt::format("{}:{}: ", node.location->file, node.location->line) : "";
}

template <class... Exceptions>
[[noreturn]] void throw_one_of(std::size_t number, const std::string& message) {
  static_assert(sizeof...(Exceptions) == ir::throwable_names.size());
  ((number-- == 0 ? throw Exceptions(message) : void()), ...);
  throw Error(message);
}

[[noreturn]] void refuse_pointer(const Node& node) {
  throw BoundsError(place_of(node) + "a pointer is null, or reaches outside its object");
}

std::byte* reach(const Node& node, const Cell& object, ir::Bits offset, ir::Bits size, Access access) {
  HostMemory* memory = object.memory.get();
  auto* buffer = memory ? static_cast<Buffer*>(memory->array.storage()) : nullptr;
  const std::size_t limit = buffer ? buffer->size : memory ? memory->bytes.size() : 0;
  if (!memory || offset > limit || size > limit - offset || (memory->is_constant && access == Access::Write))
    refuse_pointer(node);
  if (!buffer) return reinterpret_cast<std::byte*>(memory->bytes.data()) + offset;
  if (buffer->host_access.load(std::memory_order_acquire) < access) detail::acquire_on_host(*buffer, access);
  return buffer->host + offset;
}

/// `v` is an object, an offset and a length, which is -1 for text that ends in a 0.
std::string text_at(const Node& node, const Cell* v) {
  std::string text;
  for (ir::Bits i = 0; i != v[2].bits; ++i) {
    const auto c = static_cast<char>(*reach(node, v[0], v[1].bits + i, 1, Access::Read));
    if (c == '\0' && v[2].bits == ~ir::Bits{0}) break;
    text += c;
  }
  return text;
}

std::vector<Index> shape_at(const Node& node, const Cell* v) {
  std::vector<Index> shape;
  for (ir::Bits axis = 0; axis < v[2].bits; ++axis)
    std::memcpy(&shape.emplace_back(), reach(node, v[0], v[1].bits + 8 * axis, 8, Access::Read), 8);
  return shape;
}

detail::Storage* storage_of(const Cell& object) { return object.memory ? object.memory->array.storage() : nullptr; }

/// `in` is two views and the size of an element. The extents are the first view's. If the second has no strides, it is
/// the value of a fill.
void launch_copy(const Node& node, const Cells& in, Queue* queue) {
  std::vector<Index> numbers(in.size());
  std::ranges::transform(in, numbers.begin(), &Cell::bits);
  const std::size_t second = in.size() / 2, rank = second / 2 - 1;
  const std::span extents(&numbers[2], rank);
  const auto view_at = [&](std::size_t at) {
    return detail::Elements{storage_of(in[at]),     numbers[at + 1], numbers.back(),
                            static_cast<int>(rank), extents.data(),  &numbers[at + 2 + rank]};
  };
  if (std::ranges::count(extents, 0) > 0) return;
  const detail::Elements target = view_at(0), source = view_at(second);
  const bool is_fill = std::ranges::all_of(std::span(source.strides, rank), std::logical_not());
  if (!target.storage || (!is_fill && !source.storage)) refuse_pointer(node);
  if (!is_fill) return ElementCopy(target, source).launch(queue);
  const std::byte* value = reach(node, in[second], source.offset, source.element_size, Access::Read);
  ElementCopy(target, std::vector(value, value + source.element_size).data()).launch(queue);
}

/// The values of one call.
struct CallFrame : detail::NonCopyable {
  explicit CallFrame(Cells start) : cells(std::move(start)) {}
  ~CallFrame() {
    for (const auto& variable : variables) variable->objects.clear();  // They may point to each other.
  }

  Cell& operator[](const Node* value) { return cells[value->id]; }

  Cells read(const ir::Values& values) {
    Cells found;
    found.reserve(values.size());
    for (const Node* value : values) found.push_back(cells[value->id]);
    return found;
  }

  /// All at once, since a loop's parameters may swap.
  void move(const ir::Values& to, const ir::Values& from) {
    for (const Node* value : from) staging.push_back(cells[value->id]);
    for (std::size_t i = 0; i < to.size(); ++i) cells[to[i]->id] = std::move(staging[i]);
    staging.clear();
  }

  Cells cells, staging;
  std::vector<std::shared_ptr<HostMemory>> variables;
};

}  // namespace

class HostMachine {
 public:
  HostMachine(const HostFunction& code, const Options& options) : code_(code), options_(options) {}

  Cells call(std::size_t function, Cells arguments) {
    const Node& body = code_.module_.functions[function].body();
    CallFrame frame(code_.frames_[function]);
    for (std::size_t i = 0; i < arguments.size(); ++i) frame[body.parameters[i]] = std::move(arguments[i]);
    execute(body, body.regions[0], frame);
    return frame.read(body.results);
  }

 private:
  /// Gives the construct that an exit leaves, or null for a loop's next trip.
  const Node* execute(const Node& construct, const ir::Region& region, CallFrame& frame) {
    if (++depth_ > max_depth)
      throw CheckError(
          fmt::format("{}the host code of '{}' recurses too deeply", place_of(construct), code_.module_.name));
    const Node* left = nullptr;
    for (const Node* node : region) {
      if (node->op == Op::Exit || node->op == Op::Next) {
        frame.move(node->owner ? node->owner->results : construct.parameters, node->operands);
        left = node->owner;
      } else if (node->kind() != ir::Kind::Construct) {
        operate(*node, frame);
      } else if (left = enter(*node, frame); left != node) {
        break;
      }
    }
    --depth_;
    return left;
  }

  const Node* enter(const Node& construct, CallFrame& frame) {
    if (construct.op == Op::If) return execute(construct, construct.regions[!frame[construct.operand(0)].bits], frame);
    frame.move(construct.parameters, construct.operands);
    const Node* left = nullptr;
    while (!left) left = execute(construct, construct.regions[0], frame);
    return left;
  }

  void operate(const Node& node, CallFrame& frame) {
    std::array<ir::Bits, 1 + ir::max_fault_values> in{};
    for (std::size_t i = 0; i < std::min(node.operands.size(), in.size()); ++i) in[i] = frame[node.operand(i)].bits;
    Cell& result = frame[&node];
    if (node.op == Op::Select) {
      result = frame[node.operand(in[0] ? 1 : 2)];
    } else if (node.kind() == ir::Kind::Pure) {
      result.bits = ir::evaluate(node, std::span(in).first(3));
    } else if (node.accesses_memory()) {
      access(node, frame, in[1]);
    } else if (node.kind() == ir::Kind::Check) {
      const bool is_require = node.op == Op::Require;
      if (is_require ? !in[0] : in[0] >= in[1] && node.op != Op::AssumeIndex) {
        if (node.op == Op::CheckPointer) refuse_pointer(node);
        FaultValues values{};
        std::copy_n(in.begin() + is_require, values.size(), values.begin());
        throw_host_fault(place_of(node), node, values);
      }
      result.bits = in[0];
    } else {
      take_effect(node, frame);
    }
  }

  static void access(const Node& node, CallFrame& frame, ir::Bits offset) {
    const ir::Type type = node.accessed_type();
    const Cell& object = frame[node.operand(0)];
    std::byte* at = reach(node, object, offset, size_of(type), node.op == Op::Load ? Access::Read : Access::Write);
    const auto place = static_cast<Index>(offset);
    HostMemory& memory = *object.memory;
    const bool is_plain = node.op == Op::Load || node.op == Op::Store;
    if (node.op == Op::Store) {
      const Cell& value = frame[node.operand(2)];
      if (node.immediate) {
        memory.pointer_parts[{place, node.immediate}] = value.bits;
        return;
      }
      if (type == ir::Type::Ptr) memory.objects[place] = value.memory;
      std::memcpy(at, &value.bits, size_of(type));
      return;
    }
    Cell found;
    if (is_plain && node.immediate) {
      found.bits = ir::find_or(memory.pointer_parts, {place, node.immediate});
    } else {
      std::memcpy(&found.bits, at, size_of(type));
      found.bits &= mask_of(type);
    }
    if (type == ir::Type::Ptr) found.memory = ir::find_or(memory.objects, place);
    if (!is_plain) {
      const ir::Bits value =
          interpreter::updated(node, found.bits, frame[node.operand(2)].bits, frame[node.operands.back()].bits);
      std::memcpy(at, &value, size_of(type));
    }
    frame[&node] = std::move(found);
  }

  [[gnu::noinline]] void take_effect(const Node& node, CallFrame& frame) {
    if (node.op == Op::Call && code_.services_[node.immediate] == ir::Service::Launch)
      return launch_kernel(node, frame);
    Cells in = frame.read(node.operands);
    if (node.op == Op::Private) {
      if (in[0].bits > ModuleFile::max_size) throw ShapeError(place_of(node) + "a variable is past the limit of 1 GiB");
      if (!frame[&node].memory)
        frame.variables.push_back((frame[&node] = Cell::of(std::string(in[0].bits, '\0'))).memory);
    } else if (node.op == Op::Print) {
      std::vector<ir::Bits> values(in.size());
      std::ranges::transform(in, values.begin(), &Cell::bits);
      print_from_kernel(node.name.c_str(), values.data());
    } else if (node.op == Op::Call || node.op == Op::CallPointer) {
      const std::size_t callee = node.op == Op::Call ? node.immediate : take_callee(node, in);
      const std::optional<ir::Service> service = code_.services_[callee];
      Cells out = service ? serve(*service, node, in) : call(callee, std::move(in));
      for (std::size_t i = 0; i < out.size(); ++i) frame[node.results[i]] = std::move(out[i]);
    } else {
      throw CheckError(place_of(node) + "control came to a place that the source rules out");
    }
  }

  /// A pointer to a function is its number plus one.
  std::size_t take_callee(const Node& call, Cells& operands) const {
    const ir::Bits number = operands[0].bits - 1;
    operands.erase(operands.begin());
    const Node* callee =
        number < code_.services_.size() && !code_.services_[number] ? &code_.module_.functions[number].body() : nullptr;
    if (!callee || types_of(callee->results) != types_of(call.results) ||
        types_of(callee->parameters) != types_of(ir::Values(call.operands.begin() + 1, call.operands.end())))
      throw CheckError(place_of(call) + "a pointer to a function is null, or has the wrong type");
    return number;
  }

  [[gnu::noinline]] Cells serve(ir::Service service, const Node& node, const Cells& in) {
    switch (service) {
      case ir::Service::Allocate: {
        const std::vector<Index> shape = shape_at(node, in.data());
        const ir::Bits element_size = in[3].bits, alignment = in[4].bits, is_zeroed = in[5].bits;
        return {Cell::of(detail::Handle(
            detail::allocate(shape.data(), static_cast<int>(shape.size()), element_size, alignment, is_zeroed)))};
      }
      case ir::Service::Launch: break;  // launch_kernel() reads its operands in place.
      case ir::Service::Sync: options_.stream ? options_.stream->sync() : kc::sync(); break;
      case ir::Service::IsGpu:
        return {{(options_.stream ? options_.stream->device() : options_.device).kind() == DeviceKind::Gpu}};
      case ir::Service::Text: message_ += text_at(node, in.data()); break;
      case ir::Service::Number:
        message_ += in[1].bits ? std::to_string(static_cast<Index>(in[0].bits)) : std::to_string(in[0].bits);
        break;
      case ir::Service::Shape: message_ += fmt::format("({})", fmt::join(shape_at(node, in.data()), ", ")); break;
      case ir::Service::Copy:
        launch_copy(node, in, options_.stream ? &options_.stream->implementation() : nullptr);
        break;
      case ir::Service::Throw:
        throw_one_of<Error, BoundsError, ShapeError, ArithmeticError, CheckError, DeviceError, CompileError,
                     std::runtime_error, std::logic_error, std::invalid_argument, std::out_of_range, std::domain_error,
                     std::length_error>(in[0].bits, message_);
    }
    return {};
  }

  [[gnu::noinline]] void launch_kernel(const Node& node, CallFrame& frame) const {
    const auto in = node.operands | std::views::transform([&](const Node* value) -> Cell& { return frame[value]; });
    Kernel& kernel = *code_.kernels_[in[0].bits];
    const ir::Module& module = kernel.module();
    const bool fast_math = in[1].bits, unchecked = in[2].bits;
    const std::string name = in[5].bits == 0 ? "" : text_at(node, std::array{in[3], in[4], in[5]}.data());
    Options options = options_;
    options.fast_math = fast_math || (options_.fast_math && !code_.takes_options_);
    options.unchecked = unchecked || (options_.unchecked && !code_.takes_options_);
    if (!name.empty()) options.name = name;

    std::array<std::byte, 4096> stack;
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    std::pmr::vector<Index> numbers(in.size(), &memory);
    std::ranges::transform(in, numbers.begin(), &Cell::bits);
    std::pmr::vector<ir::Bits> slots(module.arguments.size(), &memory);
    std::pmr::vector<ArrayArgument> arrays(&memory);
    arrays.reserve(kernel.array_count());
    std::vector<std::vector<std::max_align_t>> tables;
    std::size_t at = ir::launch_prefix + 2 * module.index_limits.size();
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
      const ir::Argument& argument = module.arguments[slot];
      if (argument.role == ir::Role::Buffer) {
        set_argument(arrays.emplace_back(), slot, kernel.uses()[slot],
                     view_for(argument, storage_of(in[at]), numbers[at + 1], &numbers[at + 2]));
        at += ir::view_operands(argument.rank);
      } else if (argument.role == ir::Role::Table) {
        const std::byte* bytes = reach(node, in[at], in[at + 1].bits, argument.size, Access::Read);
        void* copy = tables.emplace_back(argument.size / sizeof(std::max_align_t) + 1).data();
        slots[slot] = reinterpret_cast<ir::Bits>(std::memcpy(copy, bytes, argument.size));
        at += 2;
      } else {
        slots[slot] = in[at++].bits;
      }
    }
    const Index* shape = &numbers[ir::launch_prefix];
    launch(kernel, slots, arrays, shape, shape + module.rank(), options);
  }

  const HostFunction& code_;
  const Options& options_;
  std::string message_;  ///< Of the exception that is about to be thrown.
  int depth_ = 0;
};

Cells HostFunction::run(Cells arguments, const Options& options) const {
  Cells results;
  const InRuntime inside;
  inside.run([&] { results = HostMachine(*this, options).call(0, std::move(arguments)); });
  return results;
}

}  // namespace kc::runtime
