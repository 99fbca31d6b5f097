// The builtins behind the intrinsics of SSE, AVX and AVX-512, lane by lane. Clang's headers write most intrinsics with
// the operators of vectors, and these are the rest that numerical libraries use.
#include <llvm/Support/Regex.h>

#include "compiler/frontend/lower/lowering.hpp"

namespace kc::frontend {

using namespace clang;
using ir::Type;

namespace {

/// One call. Each operand is a list of lanes, and a number has one.
class LaneBuiltin {
 public:
  LaneBuiltin(ir::Builder& builder, std::vector<Values> operands, ir::Types results, bool is_signed)
      : b_(builder), in_(std::move(operands)), results_(std::move(results)), is_signed_(is_signed) {}

  /// `__builtin_elementwise_NAME`. Nothing if it is unknown.
  Values elementwise(llvm::StringRef name) {
    return each([&](std::size_t i) -> Node* {
      Values x;
      for (const Values& operand : in_) x.push_back(operand[i]);
      const Type type = x[0]->type;
      if (name == "abs")
        return is_float(type) ? b_.emit(Op::Abs, type, x)
                              : b_.binary(Op::SMax, x[0], b_.sub(b_.constant(type, 0), x[0]));
      if (name == "min" || name == "max") return combine(name, x[0], x[1]);
      const std::string function = (name == "roundeven" ? "rint" : name.str()) + (type == Type::F32 ? "f" : "");
      return is_float(type) ? emit_maths(b_, function, [&] { return x; }, type) : nullptr;
    });
  }

  /// `__builtin_reduce_NAME`.
  Values reduce(llvm::StringRef name) {
    Node* total = in_[0][0];
    for (Node* lane : llvm::drop_begin(in_[0])) total = total ? combine(name, total, lane) : nullptr;
    return total ? Values{total} : Values{};
  }

  /// `__builtin_ia32_NAME`. The name's ending only repeats the types of its operands.
  Values x86(llvm::StringRef name) {
    name_ = name;
    if (in_.empty()) return is("undef") ? each([&](std::size_t) { return b_.constant(results_[0], 0); }) : Values{};
    const auto is_scalar = [&] { return is(".*s[sd]$"); };
    Values lanes = each([&](std::size_t i) { return i > 0 && is_scalar() ? in_[0][i] : arithmetic(i); });
    if (lanes.empty()) lanes = each([&](std::size_t i) { return moved_lane(i); });
    if (lanes.empty()) return to_number();
    // AVX-512's masked forms keep another operand's lane where the mask is clear. Libraries mostly set it all.
    const auto is_full = [&](const Values& operand) { return operand.size() == 1 && operand[0]->is(-1); };
    return !name.contains("_mask") || llvm::any_of(in_, is_full) ? lanes : Values{};
  }

 private:
  bool is(llvm::StringRef pattern) {
    const auto [known, is_new] = matches_.try_emplace(pattern);
    if (is_new) known->second = llvm::Regex("^(" + pattern.str() + ")").match(name_);
    return known->second;
  }

  Values each(llvm::function_ref<Node*(std::size_t)> lane) {
    Values lanes;
    while (lanes.size() < results_.size() && (lanes.empty() || lanes.back())) lanes.push_back(lane(lanes.size()));
    return lanes.empty() || !lanes.back() || lanes[0]->type != results_[0] ? Values{} : lanes;
  }

  std::uint64_t immediate(std::size_t operand) const { return in_[operand][0]->immediate; }
  Node* bits_of(Node* x) { return b_.emit(Op::Bitcast, ir::integer_of_size(size_of(x->type)), {x}); }
  Node* is_negative(Node* x) { return b_.compare(Op::SLt, bits_of(x), b_.constant(bits_of(x)->type, 0)); }

  Node* combine(llvm::StringRef name, Node* x, Node* y) {
    if (name == "min") return b_.binary(is_float(x->type) ? Op::FMin : is_signed_ ? Op::SMin : Op::UMin, x, y);
    if (name == "max") return b_.binary(is_float(x->type) ? Op::FMax : is_signed_ ? Op::SMax : Op::UMax, x, y);
    return llvm::is_contained({"add", "mul", "and", "or", "xor"}, name) ? b_.binary(*ir::find_op(name), x, y) : nullptr;
  }

  /// By x86's number for the predicate. Its bit 4 only says whether a NaN signals.
  Node* compare(std::uint64_t predicate, Node* x, Node* y) {
    constexpr std::uint64_t less = 1, equal = 2, greater = 4, unordered = 8;
    constexpr std::array outcomes{equal, less, less | equal, unordered};
    std::uint64_t holds = outcomes[predicate % 4];
    if (predicate & 4) holds ^= less | equal | greater | unordered;
    if (predicate & 8) holds ^= unordered;
    const bool is_negated = holds & unordered;
    if (is_negated) holds = ~holds;
    Node* result = holds & equal ? b_.compare(Op::Eq, x, y) : b_.boolean(false);
    if (holds & less) result = b_.binary(Op::Or, result, b_.compare(Op::Lt, x, y));
    if (holds & greater) result = b_.binary(Op::Or, result, b_.compare(Op::Lt, y, x));
    return is_negated ? b_.negate(result) : result;
  }

  /// What does not fit gives the lowest integer.
  Node* to_integer(Node* x) {
    const ir::Bits lowest = ir::Bits{1} << (width_of(results_[0]) - 1);
    Node* whole = b_.emit(is("cvtt") ? Op::FTrunc : Op::Rint, x->type, {x});
    Node* fits = b_.compare(Op::Lt, b_.emit(Op::Abs, x->type, {whole}), b_.real(x->type, static_cast<double>(lowest)));
    return b_.select(fits, b_.emit(Op::FToS, results_[0], {whole}), b_.constant(results_[0], lowest));
  }

  Node* arithmetic(std::size_t i) {
    const Values &a = in_[0], &b = in_[std::min<std::size_t>(1, in_.size() - 1)];
    const Type type = results_[0];
    if (is("cvt(t?p[sd]2dq|pd2ps|dq2ps)")) {
      if (i >= a.size()) return b_.constant(type, 0);
      if (is_float(type)) return b_.emit(is_float(a[i]->type) ? Op::FCast : Op::SToF, type, {a[i]});
      return to_integer(a[i]);
    }
    if (is("cvtt?s[sd]2si")) return to_integer(a[0]);
    if (is("cvtsd2ss")) return b_.emit(Op::FCast, type, {b[0]});
    if (is("u?comi")) {
      constexpr std::array<std::pair<llvm::StringRef, int>, 6> predicates{
          {{"neq", 4}, {"eq", 0}, {"lt", 1}, {"le", 2}, {"ge", 13}, {"gt", 14}}};
      const auto* named = llvm::find_if(predicates, [&](const auto& entry) { return name_.ends_with(entry.first); });
      return b_.resize(compare(named->second, a[0], b[0]), type, false);
    }
    if (is("pmulu?dq") && !is(".*_mask"))
      return b_.mul(b_.resize(a[2 * i], type, is("pmuldq")), b_.resize(b[2 * i], type, is("pmuldq")));
    if (is("pmaddwd")) {
      const auto term = [&](std::size_t k) { return b_.mul(b_.resize(a[k], type, true), b_.resize(b[k], type, true)); };
      Node* low = term(2 * i);
      return b_.add(low, term(2 * i + 1));
    }
    if (is("pack[su]s")) {
      const std::size_t half = 8 / size_of(type);
      Node* x = (i / half % 2 == 0 ? a : b)[i / (2 * half) * half + i % half];
      const std::int64_t span = std::int64_t{1} << width_of(type), low = is("packss") ? -span / 2 : 0;
      x = b_.binary(Op::SMax, x, b_.constant(x->type, low));
      return b_.resize(b_.binary(Op::SMin, x, b_.constant(x->type, low + span - 1)), type, false);
    }
    if (is("select"))
      return b_.select(b_.resize(b_.binary(Op::LShr, a[0], b_.constant(a[0]->type, i)), Type::I1, false), b[i],
                       in_[2][i]);
    if (a.size() != results_.size() || a[0]->type != type) return nullptr;
    Node *x = a[i], *y = b[std::min(i, b.size() - 1)];
    const auto negated_if = [&](bool yes, Node* value) { return yes ? b_.emit(Op::Neg, type, {value}) : value; };
    if (is("min[ps][sd]")) return b_.select(b_.compare(Op::Lt, x, y), x, y);
    if (is("max[ps][sd]")) return b_.select(b_.compare(Op::Lt, y, x), x, y);
    if (is("sqrt[ps][sd]")) return b_.emit(Op::Sqrt, type, {x});
    if (is("(rsqrt|rcp)(14)?[ps][sd]"))
      return b_.binary(Op::Div, b_.real(type, 1), is("rcp") ? x : b_.emit(Op::Sqrt, type, {x}));
    if (is("(round|rndscale)p[sd]") && immediate(1) < 16)
      return b_.emit(std::array{Op::Rint, Op::Floor, Op::Ceil, Op::FTrunc}[immediate(1) & 4 ? 0 : immediate(1) % 4],
                     type, {x});
    if (is("vfmadd(sub)?p[sd]"))
      return b_.emit(Op::Fma, type, {x, y, negated_if(is("vfmaddsub") && i % 2 == 0, in_[2][i])});
    if (is("addsubp[sd]")) return b_.add(x, negated_if(i % 2 == 0, y));
    if (is("p?blendv")) return b_.select(is_negative(in_[2][i]), y, x);
    if (is("cmp(eq|lt|le|unord|neq|nlt|nle|ord)?[ps][sd]")) {
      constexpr std::array names{"cmpeq", "cmplt", "cmple", "cmpunord", "cmpneq", "cmpnlt", "cmpnle", "cmpord"};
      const std::uint64_t named =
          llvm::find_if(names, [&](const char* name) { return name_.starts_with(name); }) - names.begin();
      const Type word = ir::integer_of_size(size_of(type));
      Node* holds = compare(named < names.size() ? named : immediate(2), x, y);
      return b_.emit(Op::Bitcast, type, {b_.select(holds, b_.constant(word, -1), b_.constant(word, 0))});
    }
    if (is("ps(ll|rl|ra)[wdq]i[0-9]*$")) {
      Node* fits = b_.compare(Op::ULt, y, b_.constant(y->type, width_of(type)));
      Node* count = b_.select(fits, b_.resize(y, type, false), b_.constant(type, width_of(type) - 1));
      if (is("psra")) return b_.binary(Op::AShr, x, count);
      return b_.select(fits, b_.binary(is("psll") ? Op::Shl : Op::LShr, x, count), b_.constant(type, 0));
    }
    const std::size_t block = 16 / size_of(type), first = i - i % block;
    if (is("p?h(add|sub)(p[sd]|[wd][0-9])")) {
      const Values& from = i % block < block / 2 ? a : b;
      const std::size_t pair = first + 2 * (i % (block / 2));
      return b_.binary(is("p?hadd") ? Op::Add : Op::Sub, from[pair], from[pair + 1]);
    }
    if (is("dpps")) {
      const auto term = [&](std::size_t k) {
        return immediate(2) >> (4 + k) & 1 ? b_.mul(a[first + k], b[first + k]) : b_.real(type, 0);
      };
      Node* low = b_.add(term(0), term(1));
      return immediate(2) >> i % 4 & 1 ? b_.add(low, b_.add(term(2), term(3))) : b_.real(type, 0);
    }
    return nullptr;
  }

  /// The lane that the index's low bits name.
  Node* pick(llvm::ArrayRef<Node*> lanes, Node* index) {
    index = b_.binary(Op::And, index, b_.constant(index->type, lanes.size() - 1));
    Node* chosen = lanes[0];
    for (std::size_t k = 1; k < lanes.size(); ++k)
      chosen = b_.select(b_.compare(Op::Eq, index, b_.constant(index->type, k)), lanes[k], chosen);
    return chosen;
  }

  /// Most of these work within each block of 128 bits.
  Node* moved_lane(std::size_t i) {
    const Values &a = in_[0], &b = in_[std::min<std::size_t>(1, in_.size() - 1)];
    const std::size_t block = 16 / size_of(a[0]->type), first = i - i % block, count = results_.size();
    const auto choice = [&](std::uint64_t control) {
      return block == 2 ? control >> i & 1 : control >> 2 * (i % 4) & 3;
    };
    if (is("shufp[sd]")) return (i % block < block / 2 ? a : b)[first + choice(immediate(2))];
    if (is("(vpermilp[sd]|pshufd)")) return a[first + choice(immediate(1))];
    if (is("pshuf[lh]w")) return (i % 8 < 4) == is("pshuflw") ? a[i - i % 4 + choice(immediate(1))] : a[i];
    if (is("pshufb[0-9]")) {
      Node* byte = pick(llvm::ArrayRef(a).slice(first, block), b[i]);
      return b_.select(is_negative(b[i]), b_.constant(Type::I8, 0), byte);
    }
    if (is("perm(df|di)")) return a[i - i % 4 + (immediate(1) >> 2 * (i % 4) & 3)];
    if (is("p?blend(p[sd]|d|w)")) return (immediate(2) >> i % 8 & 1 ? b : a)[i];
    if (is("v?extract[fi0-9]")) return a[immediate(1) * count % a.size() + i];
    if (is("v?insert[fi0-9]")) return i / b.size() == immediate(2) % (count / b.size()) ? b[i % b.size()] : a[i];
    if (is("vec_set_")) return i == immediate(2) % count ? b_.emit(Op::Bitcast, a[i]->type, {b[0]}) : a[i];
    if (is("vec_ext_")) return a[immediate(1) % a.size()];
    if (is("(vperm2f128|permti)")) {
      const std::uint64_t control = immediate(2) >> 4 * (i / block);
      return control & 8 ? b_.constant(a[0]->type, 0) : (control & 2 ? b : a)[control % 2 * block + i % block];
    }
    if (is("shuf_[fi]")) {
      const std::size_t blocks = count / block, bits = blocks / 2;
      return (i < count / 2 ? a : b)[(immediate(2) >> bits * (i / block)) % blocks * block + i % block];
    }
    if (is("permvar[sd][fi]")) return pick(a, b[i]);
    if (is("vpermi2var(p[sd]|[dq])")) return pick(joined({a, in_[2]}), b[i]);
    if (is("ps[lr]ldqi.*byteshift")) {
      const std::size_t shift = immediate(1) & 0xff, place = is("psrl") ? i % block + shift : i % block - shift;
      return place < block ? a[first + place] : b_.constant(a[0]->type, 0);
    }
    return nullptr;
  }

  /// Those that give a bit for each lane.
  Values to_number() {
    const bool compares = is("cmpp[sd][0-9]+_mask") && in_[3][0]->is(-1);
    if (!compares && !is("p?movmsk")) return {};
    Node* mask = b_.constant(results_[0], 0);
    for (std::size_t i = 0; i < in_[0].size(); ++i) {
      Node* holds = compares ? compare(immediate(2), in_[0][i], in_[1][i]) : is_negative(in_[0][i]);
      mask = b_.binary(Op::Or, mask,
                       b_.select(holds, b_.constant(mask->type, ir::Bits{1} << i), b_.constant(mask->type, 0)));
    }
    return {mask};
  }

  ir::Builder& b_;
  std::vector<Values> in_;
  ir::Types results_;
  bool is_signed_;
  llvm::StringRef name_;
  llvm::StringMap<bool> matches_;
};

}  // namespace

// Libraries write a single instruction on vectors as assembly where they do not trust the compiler with the intrinsic.
bool FunctionLowering::lower_simd_instruction(const GCCAsmStmt* s, llvm::StringRef text) {
  static const llvm::Regex form(R"(^ *v?(min|max|fmadd231)(p[sd]) +\$([0-9]), *(\$([0-9]), *)?\$0 *$)");
  llvm::SmallVector<llvm::StringRef> parts;
  const auto is_vector = [&](const Stmt* operand) { return types_.is_simd(cast<Expr>(operand)->getType()); };
  if (!form.match(text, &parts) || s->getNumOutputs() != 1 || !llvm::all_of(s->children(), is_vector)) return false;
  const QualType type = s->getOutputExpr(0)->getType();
  const Address result = address(s->getOutputExpr(0));
  std::vector<Values> given{load_lanes(result, type)};
  for (unsigned i = 0; i < s->getNumInputs(); ++i) given.push_back(lanes_of(s->getInputExpr(i)));
  // AT&T's order is the reverse of the builtin's. With two operands, the destination is also the first source.
  const auto operand = [&](llvm::StringRef digit) { return given.at(digit.empty() ? 0 : digit[0] - '0'); };
  const std::string name = (parts[1] == "fmadd231" ? "vfmadd" : parts[1].str()) + parts[2].str();
  store_lanes(result,
              LaneBuiltin(b_, {operand(parts[5]), operand(parts[3]), given[0]}, lane_types(type), true).x86(name));
  return true;
}

std::optional<Values> FunctionLowering::lower_simd_builtin(BuiltinCall& call, llvm::StringRef name,
                                                           Destination target) {
  const CallExpr* e = call.e;
  const bool is_undefined = name == "nondeterministic_value";
  if (!is_undefined && !name.starts_with("ia32_") && !name.starts_with("elementwise_") && !name.starts_with("reduce_"))
    return std::nullopt;
  std::vector<Values> lanes;
  for (const auto& [argument, operand] : llvm::zip(e->arguments(), operands(call)))
    lanes.push_back(types_.is_simd(argument->getType()) ? load_lanes(Address::from(operand), argument->getType())
                                                        : operand);
  const QualType first = e->getNumArgs() > 0 ? e->getArg(0)->getType() : e->getType();
  if (e->getType()->isVoidType() || first->isPointerType()) return std::nullopt;

  // Some are declared with lanes of 64 bits, whatever they work on.
  const ir::Types declared = lane_types(e->getType());
  const std::size_t bytes = types_.size(e->getType());
  const ir::Types results = name.contains("pd2dq")       ? ir::Types(bytes / 4, Type::I32)
                            : name.contains("byteshift") ? ir::Types(bytes, Type::I8)
                                                         : declared;
  if (name.contains("byteshift")) lanes[0] = reinterpret_lanes(lanes[0], results);
  LaneBuiltin builtin(b_, lanes, results, first->hasSignedIntegerRepresentation());
  const llvm::StringRef rest = name.split('_').second;
  Values result = is_undefined                  ? b_.undefined(results)
                  : name.starts_with("ia32_")   ? builtin.x86(rest)
                  : name.starts_with("reduce_") ? builtin.reduce(rest)
                                                : builtin.elementwise(rest);
  if (result.empty()) return std::nullopt;
  if (results != declared) result = reinterpret_lanes(result, declared);
  if (!target) return result;
  store_lanes(*target, result);
  return Values{};
}

}  // namespace kc::frontend
