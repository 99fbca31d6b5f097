// `kernelc launch`: calls a function of a module on .npy files and numbers.
#include <fmt/format.h>
#include <kernelc/module.hpp>
#include <kernelc/npy.hpp>

#include <complex>

#include <algorithm>
#include <filesystem>

#include "compiler/tools/cli/flags.hpp"

namespace kc::cli {
namespace {

using Kind = Module::Element::Kind;
using Value = Module::Value;

constexpr std::string_view zeros_prefix = "zeros:";

detail::NumberType number_type(const Module::Element& element) {
  using Number = detail::NumberType::Kind;
  const auto size = static_cast<int>(element.size);
  switch (element.kind) {
    case Kind::Bool: return {Number::Bool, size};
    case Kind::Signed: return {Number::Signed, size};
    case Kind::Unsigned: return {Number::Unsigned, size};
    case Kind::Float: return {Number::Float, size};
    case Kind::Complex: return {Number::Complex, size};
    default: throw Failure("a .npy file cannot hold " + element.name());
  }
}

Value load(const std::string& path, const Module::Type& type, const NpyOptions& options) {
  const detail::NpyArray file = detail::read_npy(path, number_type(type.element), type.rank, 0, options);
  const std::byte* bytes = &file.memory.element<const std::byte>(0, 0, 0);
  return type.rank == 0 ? Value::scalar(type.element, bytes) : Value::array(type.element, file.shape, bytes);
}

Value zeros(const std::string& word, const Module::Type& type) {
  std::vector<Index> shape;
  for (const std::string& extent : split_at_commas(word.substr(zeros_prefix.size())))
    shape.push_back(number_from<Index>(extent).value_or(-1));
  if (std::ssize(shape) != type.rank || std::ranges::min(shape) < 0)
    throw Failure(fmt::format("'{}' must give {} extent{}", word, type.rank, type.rank == 1 ? "" : "s"));
  return Value::array(type.element, shape);
}

/// As Python writes one: "2", "-3j" or "1+2j".
std::optional<std::complex<double>> complex_from(std::string word) {
  if (!word.ends_with('j')) return number_from<double>(word);
  word.pop_back();
  if (const auto imaginary = number_from<double>(word)) return std::complex(0.0, *imaginary);
  for (std::size_t sign = word.find_first_of("+-", 1); sign != std::string::npos;
       sign = word.find_first_of("+-", sign + 1)) {
    const auto real = number_from<double>(word.substr(0, sign)),
               imaginary = number_from<double>(word.substr(sign + (word[sign] == '+' ? 1 : 0)));
    if (real && imaginary) return std::complex(*real, *imaginary);
  }
  return std::nullopt;
}

/// The module converts a number to its parameter's type, or says why it cannot.
Value argument(const std::string& word, const Module::Type& type, const NpyOptions& options) {
  if (type.rank > 0) return word.starts_with(zeros_prefix) ? zeros(word, type) : load(word, type, options);
  if (const auto number = type.element.kind == Kind::Complex ? complex_from(word) : std::nullopt) {
    if (type.element.size == sizeof *number) return *number;
    return std::complex<float>(*number);
  }
  if (word == "true" || word == "false") return word == "true";
  if (const auto number = number_from<float>(word); number && type.element == Module::Element::of<float>())
    return *number;
  if (const auto number = number_from<double>(word); number && type.element.kind == Kind::Float) return *number;
  if (const auto number = number_from<std::int64_t>(word)) return *number;
  if (const auto number = number_from<std::uint64_t>(word)) return *number;
  if (const auto number = number_from<double>(word)) return *number;
  if (!word.ends_with(".npy")) throw Failure(fmt::format("'{}' is neither a number nor a .npy file", word));
  return load(word, type, options);
}

void save(const std::string& path, const Value& value) {
  const std::span shape = value.shape();
  std::vector<Index> strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  const Module::Type& type = value.type();
  detail::write_npy(path, number_type(type.element),
                    {value.bytes().data(), shape.data(), strides.data(), type.rank, type.element.size, 1});
}

bool is_printable(const Module::Type& type) {
  return type.rank == 0 && type.element.kind != Kind::Void && type.element.kind != Kind::Complex &&
         type.element.kind != Kind::Struct;
}

std::string text_of(const Value& value) {
  const auto [kind, size] = value.type().element;
  if (kind == Kind::Bool) return fmt::to_string(value.as<bool>());
  if (kind == Kind::Signed) return fmt::to_string(value.as<std::int64_t>());
  if (kind == Kind::Unsigned) return fmt::to_string(value.as<std::uint64_t>());
  return size == sizeof(double) ? fmt::to_string(value.as<double>()) : fmt::to_string(value.as<float>());
}

struct OutputFile {
  std::optional<std::size_t> parameter;  ///< Or else the result.
  std::string path;
};

OutputFile output_for(const std::string& word, const Module::Function& function) {
  std::vector<std::size_t> writable;
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const auto& [name, type, is_baked] = function.parameters[i];
    if (type.rank > 0 && !name.empty() && word.starts_with(name + "=")) return {i, word.substr(name.size() + 1)};
    if (type.rank > 0 && !type.is_const) writable.push_back(i);
  }
  if (const std::size_t sign = word.find('='); sign < word.find_first_of("/."))
    throw Misuse(fmt::format("there is no array '{}' in {}", word.substr(0, sign), function.signature()));
  if (function.result.element.kind != Kind::Void) return {std::nullopt, word};
  if (writable.size() == 1) return {writable[0], word};
  throw Misuse(fmt::format("say which array to write, as in -o PARAMETER={}: {}", word, function.signature()));
}

}  // namespace

int launch(const Arguments& arguments) {
  Arguments words = arguments, wanted;
  while (const auto word = take_option(words, "-o")) wanted.push_back(*word);
  const auto device = take_option(words, "--device");
  const bool fast_math = std::erase(words, "--fast-math") > 0, convert = std::erase(words, "--convert") > 0;
  for (const std::string& word : words)
    if (word.starts_with("--")) throw Misuse(fmt::format("launch has no option '{}'", word));
  if (words.size() < 2) throw Misuse("launch needs a module, the name of a function, and its arguments");

  const Module module = Module::load(words[0]);
  const Module::Function& function = module.function(words[1]);
  const std::span given = std::span(words).subspan(2);
  if (given.size() != function.parameters.size())
    throw Misuse(fmt::format("{} {} given for {}", given.size(), given.size() == 1 ? "argument was" : "arguments were",
                             function.signature()));

  std::vector<OutputFile> outputs;
  for (const std::string& word : wanted) {
    const auto [parameter, path] = outputs.emplace_back(output_for(word, function));
    number_type((parameter ? function.parameters[*parameter].type : function.result).element);  // Fails early.
    if (path.ends_with(".npz"))
      throw Misuse(fmt::format("cannot write '{}': an output is one array, in a .npy file", path));
    if (std::error_code absent; std::filesystem::equivalent(path, words[0], absent))
      throw Misuse(fmt::format("the output would overwrite the module '{}'", path));
    if (std::ranges::count(outputs, path, &OutputFile::path) > 1)
      throw Misuse(fmt::format("two outputs are '{}'", path));
  }
  if (outputs.empty() && !is_printable(function.result) && function.result.element.kind != Kind::Void)
    throw Misuse("give the result a file, with -o out.npy");

  std::vector<Value> values;
  for (const auto& [name, type, is_baked] : function.parameters) {
    try {
      values.push_back(argument(given[values.size()], type, {.convert = convert}));
    } catch (const std::runtime_error& error) {
      const bool may_convert = !convert && type.element.kind != Kind::Complex &&
                               std::string_view(error.what()).find("its dtype is") != std::string_view::npos;
      throw Failure(fmt::format("argument {} ({}{}{}): {}{}", values.size() + 1, type.name(), name.empty() ? "" : " ",
                                name, error.what(), may_convert ? "; --convert takes any real dtype" : ""));
    }
  }
  const Value result =
      module.call(function.name, values, {.fast_math = fast_math, .device = device ? Device(*device) : Device()});
  kc::sync();
  for (const auto& [parameter, path] : outputs) save(path, parameter ? values[*parameter] : result);
  if (is_printable(function.result)) fmt::print("{}\n", text_of(result));
  return 0;
}

}  // namespace kc::cli
