// Checks, each made once for all lanes where that is enough, and the fault that a failed one records.
#include "compiler/codegen/cpu/vectoriser.hpp"

namespace kc::native {

// What a launch that faults has written is unspecified, so the whole box stops, and checks never change the mask.
void Vectoriser::write_fault(const Node& check, Value* lane) {
  const auto record = [&](std::size_t offset, Value* value) {
    b_.CreateStore(value, b_.CreateConstGEP1_64(b_.getInt8Ty(), fault_, offset));
  };
  record(offsetof(ir::FaultRecord, site), b_.getInt64(unit_.sites.at(&check)));
  for (int axis = 0; axis < unit_.module.rank(); ++axis) {
    const std::vector<std::int64_t>& group = unit_.module.group;
    Value* at = b_.CreateAdd(b_.CreateMul(index(axis), b_.getInt64(group.empty() ? 1 : group[axis])), thread(axis));
    record(offsetof(ir::FaultRecord, index) + sizeof(std::int64_t) * axis,
           axis == unit_.plan.lane_axis && !unit_.plan.along_loops ? b_.CreateAdd(at, lane) : at);
  }
  for (std::size_t skipped = check.op == Op::Require, i = skipped; i < check.operands.size(); ++i)
    record(offsetof(ir::FaultRecord, values) + sizeof(std::int64_t) * (i - skipped), in_lane(check.operand(i), lane));
  if (after_fault_) return after_fault_(lane);
  b_.CreateRet(enumerator(Status::Fault));
}

// The index is linear if the narrow value that it extends is.
void Vectoriser::pass_index(const Node& check) {
  const Node* index = check.operand(0);
  values_[&check] = is_varying(&check)  ? LaneValues{vector(index)}
                    : is_varying(index) ? LaneValues{b_.CreateSExt(scalar(index->operand(0)), b_.getInt64Ty())}
                                        : LaneValues{scalar(index), step(index)};
}

void Vectoriser::write_check(const Node& node) {
  const Node *first = node.operand(0), *limit = node.operands.back();
  const bool is_require = node.op == Op::Require;
  if (!is_require) pass_index(node);
  if (node.op == Op::AssumeIndex) return;
  if (!variation(limit).is_uniform() && !is_require) return check_lanes(node);
  if (variation(first).is_uniform())
    return unless(is_require ? scalar(first) : b_.CreateICmpULT(scalar(first), scalar(limit)),
                  [&] { write_fault(node, lowest_lane(full_mask())); });
  constexpr std::int64_t longest_step = 1 << 12;
  const analysis::Variation index = is_require ? analysis::Variation::varying() : variation(&node);
  if (index.form != analysis::Variation::Form::Linear || index.step < 0 || index.step > longest_step)
    return check_lanes(node);
  // Rising lanes are all inside if the first and the last are. Those may be idle, so a failure here is only a doubt.
  Value* end = scalar(limit);
  if (is_varying(first))
    end = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, end, b_.getInt64(std::uint64_t{1} << 31));
  Value* room = b_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, end, b_.getInt64(index.step * (lanes_ - 1)));
  unless(b_.CreateICmpULT(scalar(&node), room), [&] { check_lanes(node); });
}

void Vectoriser::check_lanes(const Node& node) {
  const Node *first = node.operand(0), *limit = node.operands.back();
  const bool is_require = node.op == Op::Require;
  Value* holds = nullptr;
  if (is_require) {
    holds = vector(first);
  } else if (first->op == Op::SExt && first->operand(0)->type == ir::Type::I32 && variation(limit).is_uniform()) {
    Value* narrow = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, scalar(limit), b_.getInt64(std::uint64_t{1} << 31));
    holds = b_.CreateICmpULT(vector(first->operand(0)), splat(b_.CreateTrunc(narrow, b_.getInt32Ty())));
  } else {
    holds = b_.CreateICmpULT(vector(first), vector(limit));
  }
  Value* failed = active(b_.CreateNot(holds));
  unless(b_.CreateNot(any(failed)), [&] { write_fault(node, lowest_lane(failed)); });
}

}  // namespace kc::native
