// Shared memory, barriers and shuffles.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/analysis/stack_frame.hpp"
#include "compiler/codegen/cuda/statements.hpp"

namespace kc::cuda {
namespace {

using namespace ir;
using analysis::aligned;

/// Works out values for one thread, where they follow from its place in the group alone.
class ThreadValues {
 public:
  ThreadValues(const std::vector<std::int64_t>& group, std::int64_t thread) {
    for (std::size_t axis = group.size(); axis-- > 0; thread /= group[axis]) place_[axis] = thread % group[axis];
  }

  std::optional<Bits> of(const Node* value) {
    if (value->is_constant()) return value->immediate;
    if (value->op == Op::ThreadIndex) return place_[value->immediate];
    if (is_range_check(value->op)) return of(value->operand(0));
    if (value->kind() != Kind::Pure || !is_integer(value->type) || is_float(value->operand(0)->type))
      return std::nullopt;
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    std::array<Bits, 3> operands{};
    for (std::size_t i = 0; i < value->operands.size(); ++i) {
      const auto operand = of(value->operand(i));
      if (!operand) return std::nullopt;
      operands[i] = *operand;
    }
    return known_[value] = evaluate(*value, operands);
  }

 private:
  std::array<Bits, max_launch_rank> place_{};
  std::map<const Node*, Bits> known_;
};

bool stays_in_warp(const Node& shuffle, const Module& module) {
  const auto size = static_cast<Bits>(module.group_size());
  for (Bits thread = 0; size > warp_size && thread < size; ++thread) {
    const auto source = ThreadValues(module.group, static_cast<std::int64_t>(thread)).of(shuffle.operand(1));
    if (!source || *source >= size || *source / warp_size != thread / warp_size) return false;
  }
  return true;
}

}  // namespace

std::string lanes_of(const KernelScope& kernel) {
  const Module& module = kernel.module;
  if (module.threads.threads_per_index == quarter_warp) return kernel.prelude.use("kc_quarter") + "()";
  const std::int64_t size = module.group_size(), rest = size % warp_size;
  if (module.group.empty() || rest == 0) return "~0u";
  const std::string last = fmt::format("{:#x}u", (1U << rest) - 1);
  return size == rest ? last : fmt::format("threadIdx.x < {} ? ~0u : {}", size - rest, last);
}

std::string StatementWriter::array_declaration(const Node& object) {
  const Type type = kernel_.memory.element_type(&object);
  const std::int64_t count = (object.operand(0)->integer() - 1) / std::max(size_of(type), 1) + 1;
  return fmt::format("alignas({}) {}{} {}[{}];", max_alignment, object.op == Op::Shared ? "__shared__ " : "",
                     type_text(type), values_.declare({&object}), std::max<std::int64_t>(count, 1));
}

void StatementWriter::declare_shared(Lines& out) {
  Values objects;
  std::int64_t used = 0, exchanged = 0;
  walk(body_.regions[0], [&](Node& node) {
    if (node.op == Op::Shared)
      used += aligned(std::max<std::int64_t>(objects.emplace_back(&node)->operand(0)->integer(), 1));
    if (node.op != Op::Shuffle || stays_in_warp(node, kernel_.module)) return;
    far_shuffles_.insert(&node);
    exchanged = std::max(exchanged, size_of(node.type) * kernel_.module.group_size());
  });
  if (used + exchanged == 0) return;
  exchange_ = values_.take_name("exchange");
  borrows_ = used + exchanged > analysis::max_shared_bytes;
  if (!borrows_) {
    for (const Node* object : objects) out.push_back(array_declaration(*object));
    if (exchanged) out.push_back(fmt::format("alignas(8) __shared__ char {}[{}];", exchange_, exchanged));
    return;
  }
  // The arrays leave no room, so they lie in one piece of memory, whose start a shuffle borrows.
  out.push_back(
      fmt::format("alignas({}) __shared__ char {}[{}];", max_alignment, exchange_, analysis::max_shared_bytes));
  std::int64_t offset = 0;
  for (const Node* object : objects) {
    out.push_back(fmt::format("{0}* const {1} = ({0}*)({2} + {3});", type_text(kernel_.memory.element_type(object)),
                              values_.declare({object}), exchange_, offset));
    offset += aligned(object->operand(0)->integer());
  }
}

void StatementWriter::write_shuffle(const Node& node, Lines& out) {
  const std::vector<Expression> operands = values_.operands(node);
  Expression value;
  if (far_shuffles_.contains(&node)) {
    value = call(kernel_.prelude.use(borrows_ ? "kc_exchange_borrowing" : "kc_exchange"),
                 {{exchange_}, operands[0], operands[1]});
  } else {
    const Expression given = is_integer(node.type) ? as_unsigned(node.type, operands[0]) : operands[0];
    std::vector<Expression> arguments{{lanes_of(kernel_)}, given, cast("u32", operands[1])};
    if (node.op == Op::Shuffle && kernel_.module.threads.threads_per_index == quarter_warp)
      arguments.push_back({std::to_string(quarter_warp)});
    value = call("__shfl_sync", arguments);
  }
  out.push_back(definition(node, node.type, values_.declare({&node}), value.text, true) + place(node));
}

void StatementWriter::write_warp_operation(const Node& node, Lines& out) {
  const Expression lanes{lanes_of(kernel_)};
  if (node.op == Op::WarpBarrier) return out.push_back(call("__syncwarp", {lanes}).text + ";" + place(node));
  const Expression value = call("__ballot_sync", {lanes, values_.operands(node)[0]});
  out.push_back(definition(node, node.type, values_.declare({&node}), value.text, true) + place(node));
}

std::string StatementWriter::go_to(const Node& meeting) {
  const auto [entry, is_new] = awaited_.emplace(&meeting, meeting_count_ + 1);
  meeting_count_ += is_new ? 1 : 0;
  return fmt::format("{} = true; goto meet{};", failed_, entry->second);
}

/// The statements that follow a failure of `node`, or nothing if the thread may simply return.
std::string StatementWriter::go_to_reconvergence(const Node& node) {
  const Node* meeting = warp_meetings_.next_after(node);
  return meeting ? go_to(*meeting) : "";
}

// Where only the warp meets, it goes on together to where the group does. Returns whether the group has met.
bool StatementWriter::write_reconvergence(const Node& node, Lines& out) {
  const auto awaited = awaited_.extract(&node);
  if (!awaited) return false;
  const Node* later = group_meetings_.next_from(node);
  const std::string vote = later == &node ? fmt::format("__syncthreads_or({})", failed_)
                                          : fmt::format("__any_sync({}, {})", lanes_of(kernel_), failed_);
  const std::string leave = later && later != &node ? fmt::format("{{ {} }}", go_to(*later))
                            : returns_success_      ? "return false;"
                                                    : "return;";
  out.push_back(fmt::format("meet{}: if ({}) {}{}", awaited.mapped(), vote, leave, place(node)));
  return later == &node;
}

}  // namespace kc::cuda
