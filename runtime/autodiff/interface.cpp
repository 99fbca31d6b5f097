// What <kernelc/autodiff.hpp> calls.
#include <fmt/core.h>

#include "runtime/autodiff/checkpoint.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::detail {
namespace {

template <class Work>
auto with_advice(const Work& work) {
  try {
    return work();
  } catch (const DeviceError& error) {
    const std::string_view message = error.what();
    if (!message.starts_with("out of ")) throw;
    throw DeviceError(fmt::format(
        "{}; a derivative keeps earlier values of arrays, so put parts of its function in kc::checkpoint", message));
  }
}

void refuse_nesting() {
  if (runtime::InRuntime().thread().recorder) throw Error("a derivative cannot be taken while a Graph is recorded");
  if (has_tape())
    throw Error(
        "value_and_grad, vjp and pull_back cannot be differentiated in turn: for higher derivatives, nest grad and "
        "jacobian in a kernel");
}

}  // namespace

bool has_tape() { return runtime::Tape::current() && !runtime::own_state->recorder; }

Handle detach(const Handle& handle) {
  if (!handle.storage()) return handle;
  runtime::Buffer& original = runtime::buffer_of(handle);
  Handle view(borrow(original.host, original.size));
  auto& stand_in = *static_cast<runtime::Buffer*>(view.storage());
  stand_in.original = &original;
  stand_in.host_access = Access::None;
  stand_in.owner = {new Handle(runtime::share(original)), [](void* held) { delete static_cast<Handle*>(held); }};
  view.advance(handle.offset());
  return view;
}

Tape::Tape(std::span<const TypedElements> variables, void (*call)(void*), void* f) {
  refuse_nesting();
  {
    const runtime::InRuntime inside;
    tape_ = std::make_shared<runtime::Tape>(variables);
  }
  tape_->stack_top = __builtin_frame_address(0);
  tape_->steps = with_advice([&] { return tape_->record([&] { call(f); }); });
}

void Tape::keep() const {
  with_advice([&] { tape_->keep(); });
}

std::vector<Handle> Tape::pull_back(const TypedElements& result, const Elements& seed) const {
  refuse_nesting();
  tape_->stack_top = __builtin_frame_address(0);
  return with_advice([&] { return tape_->pull_back(result, seed); });
}

void checkpoint(void (*first)(void*), void* context, void (*again)(void*), std::shared_ptr<void> function,
                std::size_t size) {
  runtime::Tape& tape = *runtime::Tape::current();
  if (!tape.keeps_steps()) return first(context);
  const std::less<const void*> is_below;
  for (std::size_t at = 0; at + sizeof(void*) <= size; at += sizeof(void*)) {
    const auto* word = runtime::read_as<const void*>(static_cast<const std::byte*>(function.get()) + at);
    if (is_below(__builtin_frame_address(0), word) && is_below(word, tape.stack_top))
      throw Error(
          "the function of a checkpoint refers to a local variable that will be gone when it is called again: capture "
          "by value, with [=]");
  }
  auto step = std::make_unique<runtime::Checkpoint>([again, function = std::move(function)] { again(function.get()); });
  step->call(tape, [&] { first(context); });
  tape.add(std::move(step));
}

}  // namespace kc::detail
