// A matrix product as one step. It is recorded between three arrays that hold nothing, so that the copies to and from
// those see to strides, broadcasts and overwriting.
#include "runtime/autodiff/checkpoint.hpp"

namespace kc {
namespace runtime {
namespace {

using detail::Elements;

struct ProductStep final : Step {
  struct Operand {
    OwnedView own, packed;
    std::shared_ptr<Tracked> stand_in{};  ///< Null if it has no derivative.
    std::shared_ptr<Version> version{};
  };

  ProductStep(detail::Multiply how, const Options& given, const Elements& c, const Elements& x, const Elements& y)
      : multiply(how),
        options{given.fast_math, given.unchecked, {}, given.stream ? given.stream->device() : given.device, {}},
        out{{c, false}, {c, true}},
        a{{x, false}, {x, true}},
        b{{y, false}, {y, true}} {}

  void reverse(Tape& /*tape*/) override {
    const detail::Handle given = std::exchange(out.stand_in->shadow, {});
    if (!given.storage()) return;
    const auto open = [](const Operand& factor) {
      return (factor.stand_in->shadow = new_bytes(factor.stand_in->size, false)).storage();
    };
    if (a.stand_in)
      multiply(a.packed.in(open(a)), out.packed.in(given.storage()),
               b.own.transposed().in(b.version->memory.storage(), b.version->shift), options);
    if (b.stand_in)
      multiply(b.packed.in(open(b)), a.own.transposed().in(a.version->memory.storage(), a.version->shift),
               out.packed.in(given.storage()), options);
  }

  detail::Multiply multiply;
  Options options;
  Operand out, a, b;
};

}  // namespace
}  // namespace runtime

bool detail::multiply_on_tape(Multiply multiply, const Elements& out, const Elements& a, const Elements& b,
                              const Options& options) {
  using namespace runtime;
  runtime::Tape& tape = *runtime::Tape::current();
  std::array<ArrayArgument, 3> arrays{};
  set_argument(arrays[0], 0, {.writes = true}, out);
  set_argument(arrays[1], 1, {.reads = true}, a);
  set_argument(arrays[2], 2, {.reads = true}, b);
  const std::array is_varied{true, tape.is_varied(arrays[1]), tape.is_varied(arrays[2])};
  if (arrays[0].is_detached || (!is_varied[1] && !is_varied[2])) return false;

  auto step = std::make_unique<ProductStep>(multiply, options, out, a, b);
  const std::array operands{&step->out, &step->a, &step->b};
  std::array<Handle, 3> stand_ins;
  for (int i = 0; i < 3; ++i) {
    if (!is_varied[i]) continue;
    stand_ins[i] = new_bytes(operands[i]->packed.count * out.element_size, false);
    operands[i]->stand_in = tape.track(buffer_of(stand_ins[i]));
  }
  const Watching unwatched(nullptr);
  for (int i = 1; i < 3; ++i) {
    tape.before_use(arrays[i], {}, false);
    if (is_varied[i]) tape.add_copy_steps(operands[i]->packed.in(stand_ins[i].storage()), i == 1 ? &a : &b);
    if (is_varied[3 - i]) operands[i]->version = tape.keep_version(*arrays[i].buffer, {arrays[i].begin, arrays[i].end});
  }
  tape.before_use(arrays[0], {arrays[0].begin, arrays[0].end}, false);
  Tracked& product = *step->out.stand_in;
  product.varied = {autodiff::FloatBytes(out.element_size), {0, product.size}};
  product.varied.floats.add({}, 1, out.element_size);
  const OwnedView packed = step->out.packed;
  tape.add(std::move(step));
  const Elements source = packed.in(stand_ins[0].storage());
  tape.add_copy_steps(out, &source);
  multiply(out, a, b, options);
  for (const ArrayArgument& array : arrays) tape.after_use(*array.buffer);
  return true;
}

}  // namespace kc
