// Module's types, and its values.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "runtime/core/buffer.hpp"
#include "runtime/module/file.hpp"

namespace kc {
namespace {

using runtime::read_as;
using Element = Module::Element;
using Kind = Element::Kind;

/// Enough for any element that a module's arrays can have, short of one that asks for more than a cache line.
constexpr std::size_t alignment = 64;

std::span<const std::byte> bytes_of(const std::string& scalar) { return std::as_bytes(std::span(scalar)); }
bool is_integer(Element element) { return element.kind == Kind::Signed || element.kind == Kind::Unsigned; }
bool is_real(Element element) { return element.kind == Kind::Float || element.kind == Kind::BFloat; }

/// A long double holds every value of every such type.
long double number_in(Element element, const std::byte* bytes) {
  if (element.kind == Kind::BFloat) return static_cast<float>(read_as<bfloat16>(bytes));
  if (element.kind == Kind::Float)
    return element.size == 2   ? static_cast<float>(read_as<half>(bytes))
           : element.size == 4 ? read_as<float>(bytes)
                               : read_as<double>(bytes);
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, element.size);
  const std::size_t unused = 64 - 8 * element.size;
  if (element.kind == Kind::Signed) return static_cast<std::int64_t>(bits << unused) >> unused;
  return bits;
}

Module::Value rounded(long double number, Element element) {
  if (element.kind == Kind::BFloat) return bfloat16(number);
  if (element.size == 2) return half(number);
  if (element.size == 4) return static_cast<float>(number);
  return static_cast<double>(number);
}

void require_valid(Element element) {
  if (!runtime::is_possible(element))
    throw ModuleError(fmt::format("no value has that kind of element and {} bytes", element.size));
}

/// The header takes any class with real() and imag(x) for a complex number, and the front end only std::complex.
bool is_same(Element a, Element b) {
  const auto is_class = [](Element element) { return element.kind == Kind::Struct || element.kind == Kind::Complex; };
  return a.size == b.size && (a.kind == b.kind || (is_class(a) && is_class(b)));
}

}  // namespace

std::string Module::Element::name() const {
  switch (kind) {
    case Kind::Void: return "void";
    case Kind::Bool: return "bool";
    case Kind::Signed: return fmt::format("std::int{}_t", 8 * size);
    case Kind::Unsigned: return fmt::format("std::uint{}_t", 8 * size);
    case Kind::Float: return size == 2 ? "kc::half" : size == 4 ? "float" : "double";
    case Kind::BFloat: return "kc::bfloat16";
    case Kind::Complex: return size == 8 ? "std::complex<float>" : "std::complex<double>";
    case Kind::Struct: break;
  }
  return fmt::format("struct of {} byte{}", size, size == 1 ? "" : "s");
}

std::string Module::Type::name() const {
  if (rank == 0) return element.name();
  return fmt::format("kc::Array<{}{}{}>", is_const ? "const " : "", element.name(),
                     rank == 1 ? "" : fmt::format(", {}", rank));
}

std::string Module::Function::signature() const {
  std::vector<std::string> written;
  for (const Parameter& parameter : parameters) {
    written.push_back(parameter.is_baked ? fmt::format("kc::Const<{}>", parameter.type.name()) : parameter.type.name());
    if (!parameter.name.empty()) written.back() += " " + parameter.name;
  }
  return fmt::format("{} {}({})", result.name(), name, fmt::join(written, ", "));
}

Module::Value Module::Value::scalar(Element element, const void* bytes) {
  require_valid(element);
  Value value;
  value.type_ = {element};
  value.scalar_.assign(static_cast<const char*>(bytes), element.size);
  return value;
}

Module::Value Module::Value::array(Element element, std::span<const Index> shape, const void* bytes) {
  require_valid(element);
  if (shape.empty() || shape.size() > 6)
    throw ShapeError(fmt::format("an Array has rank 1 to 6, not {}", shape.size()));
  Value value;
  value.type_ = {element, static_cast<int>(shape.size())};
  value.handle_ = detail::Handle(detail::allocate(shape.data(), value.type_.rank, element.size,
                                                  std::min(element.size & -element.size, alignment), !bytes));
  std::ranges::copy(shape, value.extents_.begin());
  Index count = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; count *= shape[axis]) value.strides_[axis] = count;
  if (bytes && count > 0) std::memcpy(&value.handle_.element<std::byte>(0, 0, 0), bytes, count * element.size);
  return value;
}

std::vector<std::byte> Module::Value::bytes() const {
  if (const auto own = bytes_of(scalar_); type_.rank == 0 || std::ranges::count(shape(), 0) > 0)
    return {own.begin(), own.end()};
  const std::byte* first = &handle_.element<const std::byte>(0, 0, 0);
  auto total = static_cast<Index>(type_.element.size);
  for (const Index extent : shape()) total *= extent;
  std::vector<std::byte> all;
  all.reserve(total);
  const detail::Foreign view{first, extents_.data(), strides_.data(), type_.rank, type_.element.size, 1};
  runtime::for_each_run(first, view,
                        [&](const std::byte* run, Index bytes) { all.insert(all.end(), run, run + bytes); });
  return all;
}

Module::Value Module::Value::converted(const Type& wanted, const std::string& subject) const {
  const Element from = type_.element, to = wanted.element;
  if (is_same(from, to) && type_.rank == wanted.rank && type_.is_const <= wanted.is_const) return *this;
  if (type_.rank != 0 || wanted.rank != 0 ||
      !(is_integer(from) ? is_integer(to) || is_real(to) : is_real(from) && is_real(to)))
    throw ModuleError(fmt::format("{} is {}, where {} is needed", subject, type_.name(), wanted.name()));
  const long double number = number_in(from, bytes_of(scalar_).data());
  if (is_real(to)) return rounded(number, to);
  const std::uint64_t bits =
      number < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(number)) : static_cast<std::uint64_t>(number);
  Value value = scalar(to, &bits);
  if (number_in(to, bytes_of(value.scalar_).data()) != number)
    throw ModuleError(fmt::format("{} is {:.0f}, which {} cannot hold", subject, number, wanted.name()));
  return value;
}

}  // namespace kc
