// Masked vectorisation: LLVM IR that runs one launch index, or one trip of a loop, in each lane.
//
// A uniform value is a scalar, a linear or strided one is lane 0's scalar and a step, and only the rest are vectors.
// Code never runs with an empty mask, so a uniform load, store or check is a plain scalar one.
#pragma once
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "compiler/analysis/search_loops.hpp"
#include "compiler/analysis/stack_frame.hpp"
#include "compiler/codegen/cpu/interface.hpp"
#include "compiler/codegen/cpu/source_lines.hpp"
#include "compiler/schedule/cpu/lanes.hpp"

namespace kc::native {

using analysis::LaneLoop, ir::Op;
using schedule::Accesses, schedule::cache_line, schedule::Tile, schedule::VectorPlan;

inline constexpr const char* body_symbol = "body";

/// Adds a native::EntryPoint named `body_symbol` to `target`, and returns the bytes of scratch memory that it needs.
/// `lines` may be null.
std::int64_t vectorise(const ir::Module& body, const ir::Module* guard, const VectorPlan& plan, llvm::Module& target,
                       SourceLines* lines, bool has_fast_gathers);

/// What the functions of one kernel share.
struct Unit {
  Unit(const ir::Module& body, const VectorPlan& how, llvm::Module& output);

  const ir::Module& module;
  const VectorPlan& plan;
  llvm::Module& target;
  SourceLines* lines = nullptr;
  bool has_fast_gathers = false;
  schedule::Lanes derived;
  const analysis::Uniformity& uniformity = derived.uniformity;
  const Accesses& accesses = derived.accesses;
  unsigned lanes;  ///< Of the code that is being written. A tail may have fewer than the plan, and a loop more.
  analysis::StackFrame frame, shared;
  std::int64_t vectors;  ///< In a group, each with private memory of its own. Shared memory comes after all that.
  std::map<const ir::Node*, std::int64_t> sites;
  std::set<const ir::Node*> unread_sums;      ///< The atomic additions whose results nothing uses.
  std::set<const ir::Node*> repeating_loops;  ///< Those of `derived` that must_repeat_after_fault.
  std::vector<llvm::Function*> functions;
  std::vector<llvm::Constant*> globals;
  std::vector<std::pair<llvm::MDNode*, llvm::MDNode*>> alias_scopes;  ///< For each argument: its own, and the others'.
};

class Vectoriser {
 public:
  Vectoriser(Unit& unit, llvm::Function* function);

  void write_entry(const ir::Module* guard);
  void write_callee(const ir::Function& function);

  /// The signature that write_callee expects.
  static llvm::FunctionType* callee_type(const Unit& unit, const ir::Function& function);

 private:
  using Node = ir::Node;
  using Value = llvm::Value;
  using Block = llvm::BasicBlock;

  // vectorise.cpp: values.
  struct LaneValues {
    Value* value = nullptr;
    Value* step = nullptr;  ///< Of a strided value.
  };
  static llvm::Type* type_of(const Unit& unit, ir::Type type, bool varying);
  llvm::Type* type_of(const Node* value) const { return type_of(unit_, value->type, is_varying(value)); }
  analysis::Variation variation(const Node* value) const {
    return is_wide_ ? unit_.uniformity.of(value) : analysis::Variation::uniform();
  }
  bool is_varying(const Node* value) const { return variation(value).is_varying(); }
  Value* scalar(const Node* value);
  Value* step(const Node* value);
  Value* vector(const Node* value);
  Value* in_lane(const Node* value, Value* lane);
  /// For a loop over the lanes. To extract by a variable would store the whole vector again for each of them.
  std::function<Value*(Value* lane)> lane_reader(Value* all);
  Value* in_form_of(const Node* region_value, const Node* value) {
    return is_varying(region_value) ? vector(value) : scalar(value);
  }
  Value* splat(Value* value) { return b_.CreateVectorSplat(lanes_, value); }
  Value* ramp(llvm::Type* type) { return b_.CreateStepVector(llvm::FixedVectorType::get(type, lanes_)); }
  Value* variable(llvm::Type* type) { return prologue_.CreateAlloca(type); }
  Value* word_at(Value* base, std::uint64_t i) { return b_.CreateConstGEP1_64(b_.getInt64Ty(), base, i); }
  llvm::ConstantInt* enumerator(auto value) { return b_.getInt32(static_cast<std::uint32_t>(value)); }
  void locate(const ir::Location& place) {
    if (unit_.lines && place) b_.SetCurrentDebugLocation(unit_.lines->locate(*function_, *place));
  }
  Block* new_block() { return Block::Create(function_->getContext(), "", function_); }
  void continue_at(Block* block) {
    b_.CreateBr(block);
    b_.SetInsertPoint(block);
  }
  void write_function(const ir::Function& function, llvm::ArrayRef<Value*> arguments);

  // launch_loops.cpp: the loops over a box and over a group, and the accumulators of a reduction.
  void write_axis(Value*& index, Value* first, Value* end, int block, bool holds_lanes,
                  llvm::function_ref<void()> body);
  void write_box_loops(int axis);
  void write_runs(Value* first, Value* end, llvm::function_ref<void()> body);
  Value* in_run(const Node& node);  ///< Null unless the node is one of the divisions, and a run is open.
  void write_thread_loops(int axis, const Node& barrier_region, Value* count);
  void write_reduction(Value* accumulators, Value* task);
  void write_rounds(Value* count);
  std::vector<Value*> load_accumulators();
  void accumulate(const ir::Function& function, llvm::ArrayRef<Value*> arguments);

  // lane_loops.cpp: loops whose trips are the lanes.
  class LoopWriter;
  void write_lane_loop(const Node& node, const LaneLoop& loop);
  void run_tested_vectors(const Node& loop, llvm::ArrayRef<Value*> parameters);  ///< If it has any.
  void start_sum(const Node& total);
  Value* finish_sum(const Node& total, Value* start);
  void write_around_lane_loops(const Node& loop);  ///< Any other loop. It may be where running sums are added up.

  // searches.cpp
  class SearchWriter;
  void skip_ahead(const Node& loop, llvm::ArrayRef<Value*> counters);  ///< Does nothing unless it is a SearchLoop.

  // control.cpp
  struct Construct {
    const Node* node;
    Block* end;
    Block* resume = nullptr;   ///< Where to go when no lane is left running. Null unless it diverges.
    Value* arrived = nullptr;  ///< The mask of the lanes that wait at its end.
    std::vector<Value*> results{}, parameters{};
    Block* header = nullptr;   ///< Of a loop's next trip.
    Value* running = nullptr;  ///< The mask of a divergent loop's next trip.
    bool is_crossed = false;   ///< Some exit goes past its end.
  };
  void write_region(const ir::Region& region);
  void write_node(const Node& node);
  void write_construct(const Node& node);
  void write_trips(const Node& loop);
  void mark_counters(const ir::Region& body);
  void write_divergent_if(const Node& node);
  void write_exit(const Node& node);
  void leave(const Node& exit, Value* blended);
  const Node* leave_on_uniform_part(const Node& branch);
  void write_next(const Node& node);
  void write_call(const Node& node);
  void write_pause();
  void write_print(const Node& node);
  Block* innermost_resume() const;
  /// Whether masked accesses are worth long code: the kernel is small, and they run many times for each vector.
  bool tunes_masked_accesses() const { return unit_.plan.unmasked_main && is_in_loop(); }
  bool is_in_loop() const {
    return llvm::any_of(open_, [](const Construct& outer) { return outer.node->op == Op::Loop; });
  }
  bool is_in_divergent_branch() const {
    return llvm::any_of(open_, [](const Construct& outer) { return outer.arrived; });
  }
  llvm::Type* mask_type() const { return type_of(unit_, ir::Type::I32, true); }
  Value* bits(Value* mask) { return b_.CreateBitCast(mask, b_.getIntNTy(lanes_)); }
  Value* lowest_lane(Value* mask);
  Value* any(Value* mask) { return b_.CreateIsNotNull(bits(mask)); }
  Value* active(Value* condition) { return mask_ ? b_.CreateAnd(mask_, condition) : condition; }
  Value* full_mask() { return mask_ ? mask_ : splat(b_.getTrue()); }
  Value* first_lanes(Value* count) {
    count = b_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, count, b_.getInt64(lanes_));
    return b_.CreateICmpSLT(ramp(b_.getInt32Ty()), splat(b_.CreateTrunc(count, b_.getInt32Ty())));
  }
  Value* load_mask(Value* from);
  void store_mask(Value* mask, Value* to);
  void unless(Value* likely, llvm::function_ref<void()> body);
  void unless(Value* likely, llvm::function_ref<void()> body, llvm::function_ref<void()> otherwise);
  Value* for_each_active_lane(ir::Type result, llvm::function_ref<Value*(Value* lane)> body);

  // checks.cpp
  void write_check(const Node& node);
  void pass_index(const Node& check);  ///< Gives a range check its value.
  void check_lanes(const Node& node);
  void write_fault(const Node& check, Value* lane);

  // operations.cpp
  void write_pure(const Node& node);
  Value* compute(const Node& node, llvm::ArrayRef<Value*> in, llvm::Type* type);
  Value* divide(const Node& node, Value* a, Value* b);
  Value* to_integer(const Node& node, Value* x, llvm::Type* type);

  // maths.cpp
  Value* call_maths(const Node& node, llvm::ArrayRef<Value*> in);
  Value* call_library(const Node& node, llvm::ArrayRef<Value*> in);
  Value* fast_power(const Node& node, Value* x, Value* y);
  Value* over_odd_power_of_root(const Node& node);  ///< Null if the node is no such quotient.

  // memory.cpp
  struct LaneAddress {
    Value* first = nullptr;  ///< Lane 0's address, if the lanes are evenly spaced.
    Value* step = nullptr;
    Value* all = nullptr;  ///< Otherwise, a vector of addresses.
  };
  LaneAddress place_of(const Node& access);
  Value* addresses(const LaneAddress& place);
  Value* object_address(const Node& object);
  void write_access(const Node& node);
  Value* write_load(const Node& node);
  void write_store(const Node& node);
  /// Each value at its address. They bypass the cache if their array is streamed and `misalignment` is given and is 0.
  void store_vectors(const Node& node, llvm::ArrayRef<std::pair<Value*, Value*>> stores, Value* misalignment);
  void write_tile(const Node& access, const Tile& tile);  // In transposes.cpp.
  llvm::Type* memory_type(ir::Type type) const;
  llvm::Instruction* scoped(const Node& access, llvm::Instruction* instruction) const;
  /// An access may be misaligned, as to a packed member. LLVM would draw wrong conclusions from any larger alignment.
  static constexpr llvm::Align unaligned{};
  Value* load_at(const Node& access, llvm::Type* type, Value* address);
  void store_at(const Node& access, Value* value, Value* address);

  // gathers.cpp
  struct NarrowOffset {
    Value *own, *common;  ///< Each lane's is the sum of a vector and a scalar. Neighbouring rows then share the vector.
  };
  NarrowOffset narrow_offset(const Node* offset, int depth = 12);
  std::vector<Value*> lane_addresses(const Node& access, const LaneAddress& place);
  std::pair<Value*, Value*> narrow_place(const Node& access);  ///< A base and 32-bit offsets, or else nulls.
  Value* gather(const Node& node, const LaneAddress& place);
  Value* masked_load(const Node& node, Value* lowest, Value* mask);
  Value* gather_near(const Node& node, const LaneAddress& place);
  Value* tamed(Value* all);
  Value* is_in_one_page(Value* first, std::uint64_t bytes);

  // atomics.cpp
  Value* write_atomic(const Node& node);
  Value* write_plain_update(const Node& node);
  bool write_vector_sum(const Node& node, bool is_own);
  Value* updated(const Node& node, Value* old, Value* value, Value* lane);

  Unit& unit_;
  unsigned& lanes_;
  bool is_wide_;  ///< False where the lanes lie along loops, and this is outside those or is a scalar copy of one.
  llvm::Function* function_;
  llvm::IRBuilder<> b_;
  llvm::IRBuilder<> prologue_;
  Value *slots_, *scratch_, *fault_;
  /// Where lane 0 is: its launch index, its index in its group, and the number of its vector there.
  std::array<Value*, 2 * ir::max_launch_rank + 1> position_{};
  Value*& index(std::size_t axis) { return position_[axis]; }
  Value*& thread(std::size_t axis) { return position_[ir::max_launch_rank + axis]; }
  Value*& vector_number() { return position_.back(); }
  std::vector<Value*> accumulators_;  ///< The variables of a reduction's running accumulators, one in each lane.
  Value* run_first_ = nullptr;        ///< The launch index at which the open run starts,
  llvm::DenseMap<const Node*, Value*> at_run_first_;   ///< and the divisions' values there.
  llvm::function_ref<void(Value* lane)> after_fault_;  ///< If set, it ends the block in place of a return.
  Value* box_ = nullptr;
  Value* mask_ = nullptr;  ///< Null where all lanes are known to run.
  llvm::DenseMap<const Node*, LaneValues> values_;
  llvm::DenseMap<std::uint64_t, Value*> arguments_;
  std::vector<Construct> open_;
  llvm::DenseMap<const Node*, llvm::AllocaInst*>
      on_stack_;                                         ///< The private objects that are not in the scratch memory.
  llvm::DenseMap<const Node*, llvm::AllocaInst*> sums_;  ///< For each sum of a lane loop, its lanes so far.
};

}  // namespace kc::native
