#include "runtime/core/fault.hpp"

#include <fmt/format.h>
#include <kernelc/detail/checks.hpp>
#include <kernelc/errors.hpp>

#include <algorithm>
#include <thread>

namespace kc {
namespace {

using runtime::FaultValues;

static_assert(static_cast<int>(detail::Fault::Records) == static_cast<int>(ir::Fault::Records));

/// The words around what went wrong.
struct FaultContext {
  std::string before = "", subject = "the array", after = "";

  template <class E, class... Values>
  std::exception_ptr error(fmt::format_string<Values...> what, Values&&... values) const {
    return std::make_exception_ptr(E(before + fmt::format(what, std::forward<Values>(values)...) + after));
  }
};

std::exception_ptr index_error(const FaultContext& context, Index index, Index extent, std::uint64_t axis) {
  return context.error<BoundsError>("index {} is outside {}, whose extent{} is {}", index, context.subject,
                                    axis ? fmt::format(" on axis {}", axis) : "", extent);
}

std::exception_ptr pointer_error(const FaultContext& context, Index position, Index limit, Index size) {
  if (limit == 0) return context.error<BoundsError>("{} is null, or points to too little memory", context.subject);
  if (position % size != 0)  // It straddles two elements.
    return context.error<BoundsError>("{} reaches byte {} of the {} that it may", context.subject,
                                      position < 0 ? position : position + size - 1, limit + size - 1);
  return context.error<BoundsError>("{} reaches element {} of the {} that it may", context.subject, position / size,
                                    (limit + size - 1) / size);
}

std::exception_ptr require_error(const FaultContext& context, ir::Fault fault, const FaultValues& v,
                                 std::string_view text) {
  const std::string& subject = context.subject;
  switch (fault) {
    case ir::Fault::Division: return context.error<ArithmeticError>("integer division of {} by zero", v[0]);
    case ir::Fault::Slice:
      if (v[2] == 0) return context.error<ShapeError>("the step of a slice of {} is 0", subject);
      return context.error<BoundsError>("slice({}, {}, {}) is outside {}, whose extent is {}", v[0], v[1], v[2],
                                        subject, v[3]);
    case ir::Fault::Axis: return context.error<BoundsError>("{} has rank {}, and no axis {}", subject, v[1], v[0]);
    case ir::Fault::Reshape:
      if (v[1] < 0)
        return context.error<ShapeError>(
            "cannot reshape {}: an extent is negative or too large, or more than one is -1", subject);
      return context.error<ShapeError>("cannot reshape {} from {} elements to {}{}", subject, v[0],
                                       v[2] ? "a multiple of " : "", v[1]);
    case ir::Fault::Permute:
      return context.error<ShapeError>("cannot permute {}: each axis from 0 to {} must be named once", subject,
                                       v[0] - 1);
    case ir::Fault::Records:
      if (v[0] != v[1])
        return context.error<ShapeError>("cannot see {} as records of {} fields: its last extent is {}", subject, v[1],
                                         v[0]);
      return context.error<ShapeError>(
          "cannot see {} as records of {} fields: they must be contiguous{} and lie whole records apart. copy() it "
          "first",
          subject, v[1], v[2] > 1 ? fmt::format(", be aligned to {} bytes,", v[2]) : "");
    case ir::Fault::Strided: return context.error<ShapeError>("{} is not contiguous: copy() it first", subject);
    case ir::Fault::Assign:
      return context.error<ShapeError>("cannot assign to {}: on axis {} its extent is {} and the source's is {}",
                                       subject, v[0], v[1], v[2]);
    case ir::Fault::Assertion: return context.error<CheckError>("assertion failed: {}", text);
    case ir::Fault::Thrown: return context.error<CheckError>("the standard library would throw {}", text);
    case ir::Fault::Null: return context.error<BoundsError>("{} is null", text);
    case ir::Fault::Unreached: return context.error<CheckError>("{}", text);
  }
  KC_UNREACHABLE("an unknown fault");
}

std::exception_ptr check_error(const FaultContext& context, const ir::Node& check, const FaultValues& values) {
  if (check.op == ir::Op::CheckIndex) return index_error(context, values[0], values[1], check.immediate);
  if (check.op == ir::Op::CheckPointer)
    return pointer_error(context, values[0], values[1], static_cast<Index>(check.immediate));
  return require_error(context, static_cast<ir::Fault>(check.immediate), values, check.name);
}

}  // namespace

void detail::throw_index_error(Index index, Index extent, int axis) {
  std::rethrow_exception(index_error({}, index, extent, axis));
}

void detail::throw_reshape_error(const Index* extents, int rank, const Index* wanted, int wanted_rank) {
  const std::span shape(extents, rank), other(wanted, wanted_rank);
  const auto open = std::ranges::count(other, -1);
  Index known = open > 1 ? -1 : 1;
  for (const Index extent : other)
    if (known >= 0 && extent != -1 && (extent < 0 || __builtin_mul_overflow(known, extent, &known))) known = -1;
  const std::string shapes =
      fmt::format(": its shape is ({}), and the new one ({})", fmt::join(shape, ", "), fmt::join(other, ", "));
  const Index size = std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
  std::rethrow_exception(require_error({.before = "", .after = shapes}, ir::Fault::Reshape, {size, known, open}, ""));
}

void detail::throw_permute_error(const Index* extents, const Index* axes, int rank) {
  const std::string subject = fmt::format("the shape ({}) by ({})", fmt::join(extents, extents + rank, ", "),
                                          fmt::join(axes, axes + rank, ", "));
  std::rethrow_exception(require_error({.subject = subject}, ir::Fault::Permute, {rank}, ""));
}

void detail::throw_records_error(const Index* extents, const Index* strides, int rank, Index fields, Index alignment) {
  const std::string subject =
      fmt::format("the shape ({}) with the strides ({})", fmt::join(extents, extents + rank, ", "),
                  fmt::join(strides, strides + rank, ", "));
  std::rethrow_exception(
      require_error({.subject = subject}, ir::Fault::Records, {extents[rank - 1], fields, alignment}, ""));
}

void detail::throw_fault(Fault fault, Index a, Index b, Index c, Index d) {
  std::rethrow_exception(require_error({}, static_cast<ir::Fault>(fault), {a, b, c, d}, ""));
}

namespace runtime {

void throw_host_fault(std::string place, const ir::Node& check, const FaultValues& values) {
  std::rethrow_exception(check_error({.before = std::move(place)}, check, values));
}

std::exception_ptr fault_exception(const ir::Module& module, const ir::FaultRecord& fault, std::string_view kernel,
                                   const ir::Coordinates& origin) {
  const auto sites = ir::fault_sites(module);
  const auto site = std::ranges::find_if(sites, [&](const auto& entry) { return entry.second == fault.site; });
  KC_ASSERT(site != sites.end());
  const ir::Node& check = *site->first;

  FaultContext context;
  if (check.op == ir::Op::CheckPointer) context.subject = "a pointer";
  if (const ir::Location& place = check.location ? check.location : module.location) {
    context.before = fmt::format("{}:{}: ", place->file, place->line);
    if (!place->subject.empty()) context.subject = fmt::format("'{}'", place->subject);
  }
  ir::Coordinates index{};
  std::ranges::transform(fault.index, origin, index.begin(), std::plus());
  context.after = fmt::format(", at launch index ({}) of kernel '{}'{}{}",
                              fmt::join(index.begin(), index.begin() + module.rank(), ", "), kernel,
                              module.location ? "" : " (kernelc's library)", ir::describe_calls(check.location));
  return check_error(context, check, fault.values);
}

constinit thread_local FirstFault* FirstFault::attempted_ = nullptr;

bool FirstFault::pause() noexcept {
  // The awaited thread may need this CPU. But most pauses wait only for a lane of the same vector, so few yield.
  constexpr unsigned pauses_per_yield = 64;
  static constinit thread_local unsigned pauses = 0;
  if (++pauses % pauses_per_yield == 0) std::this_thread::yield();
  return !attempted_ || !attempted_->has_failed_.load(std::memory_order_relaxed);
}

void FirstFault::offer(const ir::Module& module, const ir::FaultRecord& fault) {
  has_failed_ = true;
  const std::lock_guard lock(mutex_);
  if (module_ && fault_.index <= fault.index) return;
  module_ = &module;
  fault_ = fault;
}

void FirstFault::offer(std::exception_ptr error) {
  has_failed_ = true;
  const std::lock_guard lock(mutex_);
  error_ = std::move(error);
}

void FirstFault::throw_if_any(std::string_view kernel, const ir::Coordinates& origin) const {
  if (error_) std::rethrow_exception(error_);
  if (module_) std::rethrow_exception(fault_exception(*module_, fault_, kernel, origin));
}

}  // namespace runtime
}  // namespace kc
