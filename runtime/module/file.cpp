#include "runtime/module/file.hpp"

#include <fmt/core.h>
#include <sha2.h>

#include <cstring>

namespace kc::runtime {
namespace {

using Element = Module::Element;

static_assert(std::endian::native == std::endian::little);

/// As in PNG, a transfer as text spoils it.
constexpr std::string_view magic = "\x89KCM\r\n\x1a\n";
constexpr std::size_t checksum_offset = 20;
constexpr std::string_view kernel_tag = "KERN", function_tag = "FUNC", cuda_tag = "cuda";

/// Of all but the checksum itself.
std::string checksum_of(std::string_view file) {
  SHA2_CTX context;
  SHA256Init(&context);
  for (const std::string_view part : {file.substr(0, checksum_offset), file.substr(ModuleFile::header_size)})
    SHA256Update(&context, reinterpret_cast<const std::uint8_t*>(part.data()), part.size());
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256Final(reinterpret_cast<std::uint8_t*>(digest.data()), &context);
  return digest;
}

struct Writer {
  void number(std::uint64_t value, std::size_t size = 8) { bytes.append(reinterpret_cast<const char*>(&value), size); }

  void text(std::string_view value) {
    number(value.size());
    bytes += value;
  }

  void type(const Module::Type& value) {
    for (const std::size_t part : {static_cast<std::size_t>(value.element.kind), value.element.size,
                                   static_cast<std::size_t>(value.rank), static_cast<std::size_t>(value.is_const)})
      number(part);
  }

  template <class Items, class Write>
  void list(const Items& items, const Write& write) {
    number(items.size());
    for (const auto& item : items) write(item);
  }

  void section(std::string_view tag, std::uint32_t version, std::string_view contents) {
    bytes += tag;
    number(version, 4);
    text(contents);
  }

  std::string bytes;
};

/// Allocates nothing for a count or a length before the bytes are seen to be there.
struct Reader {
  std::string_view take(std::uint64_t size) {
    if (size > rest.size()) ModuleFile::refuse_as_damaged("a part of it runs past its end");
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }

  std::uint64_t number(std::size_t size = 8) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

  std::uint64_t below(std::uint64_t limit) {
    const std::uint64_t value = number();
    if (value >= limit) ModuleFile::refuse_as_damaged(fmt::format("the number {} is out of range", value));
    return value;
  }

  bool flag() { return below(2); }
  std::string text() { return std::string(take(number())); }

  Module::Type type() {
    using enum Element::Kind;
    const Module::Type value{{static_cast<Element::Kind>(below(static_cast<int>(Struct) + 1)), below(1U << 31)},
                             static_cast<int>(below(7)),
                             flag()};
    if (value.element == Element() ? value.rank != 0 : !is_possible(value.element))
      ModuleFile::refuse_as_damaged("it names a type that does not exist");
    return value;
  }

  template <class Item, class Read>
  void list(std::vector<Item>& items, const Read& read) {
    for (std::uint64_t count = number(); count > 0; --count) items.push_back(read());
  }

  std::string_view rest;
};

[[noreturn]] void refuse_as_newer(const std::string& what) {
  throw ModuleError(fmt::format("is from a newer kernelc: {}", what));
}

std::string function_bytes(const ModuleFile::Function& function) {
  Writer out;
  out.text(function.signature.name);
  out.list(function.signature.parameters, [&](const Module::Parameter& parameter) {
    out.text(parameter.name);
    out.type(parameter.type);
    out.number(parameter.is_baked);
  });
  out.type(function.signature.result);
  out.number(function.takes_options);
  out.list(function.kernels, [&](std::size_t kernel) { out.number(kernel); });
  out.text(function.code);
  return out.bytes;
}

ModuleFile::Function read_function(Reader& in, std::size_t kernels) {
  ModuleFile::Function function;
  function.signature.name = in.text();
  in.list(function.signature.parameters, [&] { return Module::Parameter{in.text(), in.type(), in.flag()}; });
  function.signature.result = in.type();
  function.takes_options = in.flag();
  in.list(function.kernels, [&] { return in.below(kernels); });
  function.code = in.text();
  return function;
}

std::string prebuilt_bytes(std::size_t kernel, const cuda::Prebuilt& prebuilt) {
  Writer out;
  const Choices& choices = prebuilt.choices;
  out.number(kernel);
  out.number(prebuilt.architecture);
  for (const bool flag : {choices.fast_math, choices.bindings.unchecked, choices.disjoint}) out.number(flag);
  out.list(choices.bindings.arguments, [&](const std::optional<ir::Bits>& value) {
    out.number(value.has_value());
    out.number(value.value_or(0));
  });
  out.text(prebuilt.guard);
  out.list(prebuilt.bodies, [&](const cuda::PrebuiltBody& body) {
    out.number(body.number);
    for (const std::string* part : {&body.code, &body.entry, &body.launch_line, &body.cubin}) out.text(*part);
  });
  return out.bytes;
}

void read_prebuilt(Reader& in, std::uint32_t abi, std::vector<ModuleFile::Kernel>& kernels) {
  cuda::Prebuilt& prebuilt = kernels[in.below(kernels.size())].prebuilt.emplace_back();
  Choices& choices = prebuilt.choices;
  prebuilt.abi = abi;
  prebuilt.architecture = static_cast<int>(in.below(1000));
  for (bool* flag : {&choices.fast_math, &choices.bindings.unchecked, &choices.disjoint}) *flag = in.flag();
  in.list(choices.bindings.arguments, [&] {
    const bool is_bound = in.flag();
    const ir::Bits value = in.number();
    return is_bound ? std::optional(value) : std::nullopt;
  });
  prebuilt.guard = in.text();
  in.list(prebuilt.bodies,
          [&] { return cuda::PrebuiltBody{in.below(cuda::Body::count), in.text(), in.text(), in.text(), in.text()}; });
}

}  // namespace

bool is_possible(Element element) {
  using enum Element::Kind;
  const auto [kind, size] = element;
  if (kind == Void || kind == Struct) return kind == Struct && size > 0;
  const std::size_t least = kind == Complex ? 8 : kind == Float || kind == BFloat ? 2 : 1;
  const std::size_t most = kind == Complex ? 16 : kind == Bool || kind == BFloat ? least : 8;
  return std::has_single_bit(size) && size >= least && size <= most;
}

void ModuleFile::refuse_as_damaged(std::string_view why) { throw ModuleError(fmt::format("is damaged: {}", why)); }

std::string ModuleFile::write() const {
  Writer sections, out{std::string(magic)};
  for (const Kernel& kernel : kernels) sections.section(kernel_tag, ir_version, kernel.code);
  for (const Function& function : functions) sections.section(function_tag, ir_version, function_bytes(function));
  for (std::size_t i = 0; i < kernels.size(); ++i)
    for (const cuda::Prebuilt& prebuilt : kernels[i].prebuilt)
      sections.section(cuda_tag, prebuilt.abi, prebuilt_bytes(i, prebuilt));
  if (sections.bytes.size() > max_size - header_size) throw ModuleError("the module would be past the limit of 1 GiB");
  out.number(format_version, 4);
  out.number(header_size + sections.bytes.size());
  out.bytes.resize(header_size);
  out.bytes += sections.bytes;
  return out.bytes.replace(checksum_offset, header_size - checksum_offset, checksum_of(out.bytes));
}

std::size_t ModuleFile::size_in(std::string_view header) {
  if (header.empty()) throw ModuleError("is empty");
  if (!magic.starts_with(header.substr(0, magic.size()))) throw ModuleError("is not a kernelc module");
  if (header.size() < header_size) throw ModuleError("is cut short, within its header");
  Reader in{header.substr(magic.size())};
  const std::uint64_t version = in.number(4), size = in.number();
  if (version > format_version)
    refuse_as_newer(fmt::format("its format has version {}, and this one reads up to {}", version, format_version));
  if (version == 0 || size < header_size) refuse_as_damaged("its header is impossible");
  if (size > max_size) refuse_as_damaged(fmt::format("it claims {} bytes, and the limit is 1 GiB", size));
  return size;
}

ModuleFile ModuleFile::read(std::string_view bytes) {
  const std::size_t size = size_in(bytes);
  if (bytes.size() < size)
    throw ModuleError(fmt::format("is cut short: it has {} of its {} bytes", bytes.size(), size));
  if (bytes.size() > size) refuse_as_damaged(fmt::format("it goes on past its {} bytes", size));
  if (bytes.substr(checksum_offset, header_size - checksum_offset) != checksum_of(bytes))
    refuse_as_damaged("its checksum does not match");
  ModuleFile file;
  for (Reader sections{bytes.substr(header_size)}; !sections.rest.empty();) {
    const std::string_view tag = sections.take(4);
    const std::uint64_t version = sections.number(4);
    Reader in{sections.take(sections.number())};
    if (tag == kernel_tag || tag == function_tag) {
      if (version > ir_version)
        refuse_as_newer(fmt::format("its IR has version {}, and this one reads up to {}", version, ir_version));
      if (tag == kernel_tag) {
        file.kernels.push_back({std::string(in.take(in.rest.size()))});
      } else {
        file.functions.push_back(read_function(in, file.kernels.size()));
      }
    } else if (tag == cuda_tag && version >= cuda::oldest_abi_version && version <= cuda::abi_version) {
      read_prebuilt(in, static_cast<std::uint32_t>(version), file.kernels);
    } else if (tag[0] >= 'a' && tag[0] <= 'z') {
      continue;
    } else {
      refuse_as_newer("it needs a kind of section that this one does not know");
    }
    if (!in.rest.empty()) refuse_as_damaged("a section is longer than what it holds");
  }
  return file;
}

}  // namespace kc::runtime
