// The operators of the compiler's vector extensions, lane by lane. The devices vectorise across launch indices instead.
#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;

namespace {

QualType lane_of(QualType type) {
  const auto* vector = type->getAs<VectorType>();
  return vector ? vector->getElementType() : type;
}

llvm::SmallVector<std::uint32_t> swizzle_of(const ExtVectorElementExpr* e) {
  llvm::SmallVector<std::uint32_t> places;
  e->getEncodedElementAccess(places);
  return places;
}

const BinaryOperator* as_product(const Expr* e) {
  const auto* product = dyn_cast<BinaryOperator>(e->IgnoreParens());
  return product && product->getOpcode() == BO_Mul && TypeModel::is_simd(product->getType()) ? product : nullptr;
}

}  // namespace

ir::Types FunctionLowering::lane_types(QualType type) const {
  const auto* vector = type->getAs<VectorType>();
  return vector ? ir::Types(vector->getNumElements(), types_.scalar(vector->getElementType())) : types_.parts(type);
}

Values FunctionLowering::load_lanes(const Address& at, QualType type) {
  Values lanes;
  for (const ir::Type lane : lane_types(type))
    lanes.push_back(b_.load(lane, at.object, moved(at, std::ssize(lanes) * size_of(lane)).offset));
  return lanes;
}

void FunctionLowering::store_lanes(const Address& at, const Values& lanes) {
  for (std::int64_t i = 0; i < std::ssize(lanes); ++i)
    b_.store(at.object, moved(at, i * size_of(lanes[i]->type)).offset, lanes[i]);
}

/// Of a vector, or the one of a number.
Values FunctionLowering::lanes_of(const Expr* e) {
  return types_.is_simd(e->getType()) ? load_lanes(address(e), e->getType()) : evaluate(e);
}

// By shifts and not through memory, which could then not be promoted.
Values FunctionLowering::reinterpret_lanes(const Values& lanes, const ir::Types& types) {
  const int from = size_of(lanes[0]->type), to = size_of(types[0]);
  const ir::Type wide = ir::integer_of_size(std::max(from, to));
  const auto bits_at = [&](std::size_t byte) {
    return b_.resize(b_.emit(Op::Bitcast, ir::integer_of_size(from), {lanes[std::min(byte / from, lanes.size() - 1)]}),
                     wide, false);
  };
  Values result;
  for (std::size_t first = 0; result.size() < types.size(); first += to) {
    Node* bits = b_.binary(Op::LShr, bits_at(first), b_.constant(wide, 8 * (first % from)));
    for (int byte = from; byte < to; byte += from)
      bits = b_.binary(Op::Or, bits, b_.binary(Op::Shl, bits_at(first + byte), b_.constant(wide, ir::Bits{8} * byte)));
    result.push_back(b_.emit(Op::Bitcast, types[0], {b_.resize(bits, ir::integer_of_size(to), false)}));
  }
  return result;
}

// A product fuses with the sum that it is an operand of, as it does for numbers. A comparison gives 0 or all ones.
Values FunctionLowering::lower_simd_operator(const BinaryOperator* e, const std::function<Values()>& left_side) {
  const BinaryOperatorKind kind =
      e->isAssignmentOp() ? BinaryOperator::getOpForCompoundAssignment(e->getOpcode()) : e->getOpcode();
  const QualType lane = lane_of(e->getLHS()->getType());
  const bool may_fuse = BinaryOperator::isAdditiveOp(kind) && lane->isFloatingType() &&
                        e->getFPFeaturesInEffect(context_.getLangOpts()).getFPContractMode() != LangOptions::FPM_Off;
  const BinaryOperator* first = may_fuse && !e->isAssignmentOp() ? as_product(e->getLHS()) : nullptr;
  const BinaryOperator* product = first ? first : may_fuse ? as_product(e->getRHS()) : nullptr;
  Values left = first || e->isAssignmentOp() ? Values{} : left_side();
  const Values x = product ? lanes_of(product->getLHS()) : Values{},
               y = product ? lanes_of(product->getRHS()) : Values{};
  const Values right = product && !first ? Values{} : lanes_of(e->getRHS());
  if (e->isAssignmentOp()) left = left_side();

  Values result;
  for (const ir::Type type : lane_types(e->getType())) {
    const auto at = [i = result.size()](const Values& lanes) { return lanes[std::min(i, lanes.size() - 1)]; };
    const auto signed_at = [&](const Values& lanes) {
      return kind == BO_Sub ? b_.emit(Op::Neg, type, {at(lanes)}) : at(lanes);
    };
    const auto is_true = [&](const Values& lanes) {
      return b_.compare(Op::Ne, at(lanes), b_.constant(at(lanes)->type, 0));
    };
    Node* value = first     ? b_.emit(Op::Fma, type, {at(x), at(y), signed_at(right)})
                  : product ? b_.emit(Op::Fma, type, {signed_at(x), at(y), at(left)})
                  : BinaryOperator::isLogicalOp(kind)
                      ? b_.binary(kind == BO_LAnd ? Op::And : Op::Or, is_true(left), is_true(right))
                      : operate_on_numbers(kind, at(left), at(right), types_.is_signed(lane));
    result.push_back(value->type == ir::Type::I1 ? b_.select(value, b_.constant(type, -1), b_.constant(type, 0))
                                                 : value);
  }
  return result;
}

/// Nothing if the expression is of no kind that is particular to vectors.
Values FunctionLowering::compute_lanes(const Expr* e) {
  const ir::Types types = lane_types(e->getType());
  const QualType lane = lane_of(e->getType());
  Values lanes;
  if (const auto* binary = dyn_cast<BinaryOperator>(e); binary && !binary->isCommaOp() && !binary->isPtrMemOp()) {
    lanes = lower_simd_operator(binary, [&] { return lanes_of(binary->getLHS()); });
  } else if (const auto* unary = dyn_cast<UnaryOperator>(e); unary && unary->isArithmeticOp()) {
    for (Node* x : lanes_of(unary->getSubExpr())) {
      Node *none = b_.constant(types[0], 0), *all = b_.constant(types[0], -1);
      lanes.push_back(unary->getOpcode() == UO_Minus ? negated({x}, lane)[0]
                      : unary->getOpcode() == UO_Not ? b_.binary(Op::Xor, x, all)
                      : unary->getOpcode() == UO_LNot
                          ? b_.select(b_.compare(Op::Eq, x, b_.constant(x->type, 0)), all, none)
                          : x);
    }
  } else if (const auto* conversion = dyn_cast<CastExpr>(e)) {
    if (conversion->getCastKind() == CK_VectorSplat) lanes.assign(types.size(), scalar(conversion->getSubExpr()));
    if (conversion->getCastKind() == CK_BitCast) lanes = reinterpret_lanes(lanes_of(conversion->getSubExpr()), types);
  } else if (const auto* list = dyn_cast<InitListExpr>(e)) {
    for (const Expr* item : list->inits()) llvm::append_range(lanes, lanes_of(item));
    lanes.resize(types.size(), b_.constant(types[0], 0));
  } else if (const auto* converted = dyn_cast<ConvertVectorExpr>(e)) {
    for (Node* x : lanes_of(converted->getSrcExpr()))
      lanes.push_back(convert({x}, lane_of(converted->getSrcExpr()->getType()), lane)[0]);
  } else if (const auto* shuffle = dyn_cast<ShuffleVectorExpr>(e); shuffle && shuffle->getNumSubExprs() > 2) {
    const Values both = joined({lanes_of(shuffle->getExpr(0)), lanes_of(shuffle->getExpr(1))});
    for (unsigned i = 2; i < shuffle->getNumSubExprs(); ++i) {
      const std::uint64_t place = shuffle->getExpr(i)->EvaluateKnownConstInt(context_).getZExtValue();
      lanes.push_back(place < both.size() ? both[place] : b_.constant(types[0], 0));
    }
  } else if (const auto* choice = dyn_cast<ConditionalOperator>(e);
             choice && types_.is_simd(choice->getCond()->getType())) {
    const Values tests = lanes_of(choice->getCond()), a = lanes_of(choice->getTrueExpr()),
                 b = lanes_of(choice->getFalseExpr());
    const Op test =
        choice->getCond()->getType()->isExtVectorType() ? Op::SLt : Op::Ne;  // OpenCL's kind tests the sign.
    for (std::size_t i = 0; i < tests.size(); ++i)
      lanes.push_back(b_.select(b_.compare(test, tests[i], b_.constant(tests[i]->type, 0)), a[i], b[i]));
  }
  return lanes;
}

/// The addresses of the lanes that a glvalue names.
std::vector<Address> FunctionLowering::lane_places(const Expr* e) {
  std::vector<Address> places;
  if (const auto* swizzle = dyn_cast<ExtVectorElementExpr>(e->IgnoreParens()); swizzle && !swizzle->isArrow()) {
    const std::vector<Address> all = lane_places(swizzle->getBase());
    for (const std::uint32_t place : swizzle_of(swizzle))
      places.push_back(all[std::min<std::size_t>(place, all.size() - 1)]);
    return places;
  }
  const Address first = address(e);
  for (const ir::Type lane : lane_types(e->getType()))
    places.push_back(moved(first, std::ssize(places) * size_of(lane)));
  return places;
}

std::optional<Values> FunctionLowering::lower_simd(const Expr* e, Destination target) {
  const QualType type = e->getType();
  const auto load_all = [&](const std::vector<Address>& places) {
    Values lanes;
    for (const Address& place : places) lanes.push_back(load(place, lane_of(type))[0]);
    return lanes;
  };
  const auto* subscript = dyn_cast<ArraySubscriptExpr>(e);
  const auto* swizzle = dyn_cast<ExtVectorElementExpr>(e);
  const auto* conversion = dyn_cast<CastExpr>(e);
  const bool is_lane = subscript && types_.is_simd(subscript->getBase()->getType());
  const bool is_number =
      conversion && conversion->getCastKind() == CK_BitCast && types_.is_simd(conversion->getSubExpr()->getType());
  if (!types_.is_simd(type) && !is_lane && !swizzle && !is_number) return std::nullopt;
  if (!types_.is_supported(lane_of(type)) || types_.soft(lane_of(type)) != Soft::No) return refuse_type(type);

  if (is_lane) {
    const Address first = address(subscript->getBase());
    Node* index = convert(evaluate(subscript->getIdx()), subscript->getIdx()->getType(), context_.LongTy)[0];
    locate(e->getExprLoc(), subscript->getBase());
    index = b_.emit(Op::CheckIndex, ir::Type::I64,
                    {index, b_.i64(std::ssize(lane_types(subscript->getBase()->getType())))});
    const Address lane = moved(first, b_.mul(index, b_.i64(types_.size(type))));
    return e->isGLValue() ? lane.parts() : load(lane, type);
  }
  if (swizzle) {
    if (swizzle->isArrow()) return refuse_unknown(e);
    const std::vector<Address> places = lane_places(swizzle);
    if (places.size() == 1) return e->isGLValue() ? places[0].parts() : load(places[0], type);
    const Address copy = target ? *target : allocate(type);  // Only an assignment can write to it, and that is below.
    store_lanes(copy, load_all(places));
    return target ? Values{} : copy.parts();
  }
  if (const auto* assignment = dyn_cast<BinaryOperator>(e); assignment && assignment->isAssignmentOp()) {
    std::vector<Address> places;
    const Values lanes =
        assignment->getOpcode() == BO_Assign
            ? lanes_of(assignment->getRHS())
            : lower_simd_operator(assignment, [&] { return load_all(places = lane_places(assignment->getLHS())); });
    if (places.empty()) places = lane_places(assignment->getLHS());
    for (const auto& [place, lane] : llvm::zip(places, lanes)) b_.store(place.object, place.offset, lane);
    if (!isa<ExtVectorElementExpr>(assignment->getLHS()->IgnoreParens())) return places[0].parts();
    const Address copy = allocate(type);
    store_lanes(copy, lanes);
    return copy.parts();
  }
  if (const auto* step = dyn_cast<UnaryOperator>(e); step && step->isIncrementDecrementOp()) return refuse_unknown(e);
  Values lanes = e->isPRValue() ? compute_lanes(e) : Values{};
  if (lanes.empty()) return std::nullopt;
  if (!target) return lanes;
  store_lanes(*target, lanes);
  return Values{};
}

}  // namespace kc::frontend
