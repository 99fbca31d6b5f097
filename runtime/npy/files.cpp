// Reads and writes .npy files.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <kernelc/npy.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "runtime/core/buffer.hpp"
#include "runtime/npy/header.hpp"

namespace kc {
namespace runtime::npy {
namespace {

namespace fs = std::filesystem;
using detail::Foreign;
using detail::NumberType;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

void check(bool succeeded) {
  if (!succeeded) throw Flaw(std::strerror(errno));
}

File open_file(const fs::path& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode));
  check(file != nullptr);
  return file;
}

std::size_t read_into(std::FILE* file, void* to, std::size_t size) {
  const std::size_t count = std::fread(to, 1, size, file);
  check(!std::ferror(file));
  return count;
}

std::string read_up_to(std::FILE* file, std::size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(read_into(file, bytes.data(), size));
  return bytes;
}

Header read_header(std::FILE* file) {
  constexpr std::size_t longest = std::size_t{1} << 20;
  const std::string start = read_up_to(file, magic.size());
  if (start.empty()) throw Flaw("it is empty");
  if (start.starts_with("PK")) throw Flaw("it is a .npz archive: unzip it, and load one of its .npy files");
  if (start.starts_with("\x1F\x8B")) throw Flaw("it is compressed: gunzip it first");
  if (!magic.starts_with(start)) throw Flaw("it is not a .npy file");
  const auto next = [&](std::size_t size) {
    std::string bytes = read_up_to(file, size);
    if (bytes.size() < size) throw Flaw("it is truncated in its header");
    return bytes;
  };
  const std::string version = next(2);
  const int major = static_cast<unsigned char>(version[0]), minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0)
    throw Flaw(fmt::format("its format version is {}.{}, not 1.0, 2.0 or 3.0", major, minor));
  std::uint32_t length = 0;
  next(major == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&length), sizeof length);
  if (length > longest) throw Flaw(fmt::format("its header claims {} bytes, and the limit is {}", length, longest));
  return parse_header(next(length));
}

std::size_t data_size(const Header& header) {
  Index bytes = header.type.bytes;
  for (const Index extent : header.shape)
    if (__builtin_mul_overflow(bytes, std::max<Index>(extent, 1), &bytes))
      throw Flaw(fmt::format("the size of its shape {} overflows", tuple_of(header.shape)));
  return std::ranges::count(header.shape, 0) ? 0 : bytes;
}

detail::Handle allocate(const Header& header) {
  const auto rank = static_cast<int>(header.shape.size());
  return detail::Handle(detail::allocate(header.shape.data(), rank, header.type.bytes, alignof(long double), false));
}

std::byte* bytes_of(const detail::Handle& memory) { return &memory.element<std::byte>(0, 0, 0); }

detail::Handle read_data(std::FILE* file, const Header& header) {
  const std::size_t size = data_size(header);
  const auto require = [&](std::size_t present) {
    if (present < size)
      throw Flaw(fmt::format("it is truncated: {} of shape {} takes {} bytes, and {} are there", name_of(header.type),
                             tuple_of(header.shape), size, present));
  };
  // A few bytes can claim any size, so look before allocating.
  if (struct stat status{}; fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode))
    require(status.st_size - std::ftell(file));
  const detail::Handle memory = allocate(header);
  const std::span bytes(bytes_of(memory), size);
  require(read_into(file, bytes.data(), size));
  // np.save can put several arrays in one file. Anything else means that the header does not describe the data.
  if (const std::string rest = read_up_to(file, magic.size()); !rest.empty() && rest != magic)
    throw Flaw(fmt::format("it holds more data than its shape {} takes", tuple_of(header.shape)));

  const std::size_t word = header.type.bytes / (header.type.kind == NumberType::Kind::Complex ? 2 : 1);
  for (std::size_t at = 0; header.is_big_endian && at < size; at += word) std::ranges::reverse(bytes.subspan(at, word));
  if (header.type.kind == NumberType::Kind::Bool)
    for (std::byte& flag : bytes) flag = std::min(flag, std::byte{1});
  return memory;
}

detail::Handle to_row_major(const detail::Handle& columns, const Header& header) {
  std::vector<Index> strides{1};
  for (const Index extent : header.shape) strides.push_back(strides.back() * extent);
  const Foreign view{bytes_of(columns),
                     header.shape.data(),
                     strides.data(),
                     static_cast<int>(header.shape.size()),
                     static_cast<std::size_t>(header.type.bytes),
                     1};
  const detail::Handle rows = allocate(header);
  std::byte* to = bytes_of(rows);
  for_each_run(bytes_of(columns), view, [&](const std::byte* from, Index size) { to = std::copy_n(from, size, to); });
  return rows;
}

/// A long double holds every value of every type here.
struct Codec {
  NumberType type;
  long double (*read)(const std::byte*);
  bool (*write)(long double, std::byte*);
};

template <class T>
constexpr Codec codec{detail::number_type_of<T>(),
                      [](const std::byte* at) { return static_cast<long double>(read_as<T>(at)); },
                      [](long double number, std::byte* at) {
                        using Limits = std::numeric_limits<T>;
                        if constexpr (Limits::is_integer)
                          if (number != std::trunc(number) || number < Limits::lowest() || number > Limits::max())
                            return false;
                        const auto value = static_cast<T>(number);
                        std::memcpy(at, &value, sizeof value);
                        return std::isinf(static_cast<long double>(value)) == std::isinf(number);
                      }};

const Codec& codec_of(NumberType type) {
  static constexpr std::array all{codec<bool>,          codec<std::int8_t>,  codec<std::int16_t>,  codec<std::int32_t>,
                                  codec<std::int64_t>,  codec<std::uint8_t>, codec<std::uint16_t>, codec<std::uint32_t>,
                                  codec<std::uint64_t>, codec<half>,         codec<float>,         codec<double>,
                                  codec<long double>,   codec<bfloat16>};
  for (const Codec& each : all)
    if (each.type == type) return each;
  throw Flaw(fmt::format("only real numbers are converted, not {}", name_of(type)));
}

/// Converts real numbers. Floats are rounded. Throws a Flaw at the first value that an integer or a bool cannot
/// hold, or that would become infinite.
detail::Handle converted(const detail::Handle& memory, const Header& header, NumberType type) {
  const detail::Handle result = allocate({type, false, false, header.shape});
  const Codec &source = codec_of(header.type), &target = codec_of(type);
  const std::byte* from = bytes_of(memory);
  std::byte* to = bytes_of(result);
  for (std::size_t i = 0, count = data_size(header) / header.type.bytes; i < count; ++i)
    if (const long double number = source.read(from + i * header.type.bytes);
        !target.write(number, to + i * type.bytes))
      throw Flaw(fmt::format("element {} is {}, which {} cannot hold", i, static_cast<double>(number), name_of(type)));
  return result;
}

/// NumPy has no bfloat16.
NumberType stored_type(NumberType type) {
  return type.kind == NumberType::Kind::Brain ? detail::number_type_of<float>() : type;
}

void write_contents(File file, NumberType type, const Foreign& view) {
  const auto put = [&](const void* bytes, std::size_t size) {
    check(fwrite_unlocked(bytes, size, 1, file.get()) == 1);
  };
  const std::string header = make_header(stored_type(type), {view.extents, static_cast<std::size_t>(view.rank)});
  put(header.data(), header.size());
  const auto put_widened = [&](const std::byte* bytes, Index size) {
    for (Index at = 0; at < size; at += type.bytes) {
      const float value = read_as<bfloat16>(bytes + at);
      put(&value, sizeof value);
    }
  };
  const auto* first = static_cast<const std::byte*>(view.first);
  stored_type(type) == type ? for_each_run(first, view, put) : for_each_run(first, view, put_widened);
  check(std::fclose(file.release()) == 0);
}

/// Writes a draft beside the file, and renames it once it is whole. A pipe or a device is written as it is.
void write_file(const fs::path& path, NumberType type, const Foreign& view) {
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) return write_contents(open_file(path, "wbe"), type, view);
  check(!fs::exists(old) || access(path.c_str(), W_OK) == 0);
  const fs::path target = fs::weakly_canonical(path, error);  // A link stays a link.
  if (error) throw Flaw(error.message());
  fs::path draft;
  File file;
  for (int attempt = 0; !file; ++attempt) {  // Another process may be writing one, or was killed as it did.
    draft = target.parent_path() / fmt::format(".npy-draft-{}", attempt);
    file.reset(std::fopen(draft.c_str(), "wbxe"));
    check(file || errno == EEXIST);
  }
  try {
    if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
    write_contents(std::move(file), type, view);
    check(std::rename(draft.c_str(), target.c_str()) == 0);
  } catch (...) {
    fs::remove(draft, error);
    throw;
  }
}

auto naming_file(std::string_view verb, const std::string& path, const auto& work) {
  try {
    return work();
  } catch (const Flaw& flaw) {
    throw Error(fmt::format("cannot {} '{}': {}", verb, path, flaw.what()));
  }
}

}  // namespace
}  // namespace runtime::npy

using namespace runtime::npy;

NpyInfo npy_info(const std::string& path) {
  const Header header = naming_file("load", path, [&] { return read_header(open_file(path, "rbe").get()); });
  return {name_of(header.type), header.shape};
}

detail::NpyArray detail::read_npy(const std::string& path, NumberType type, int rank, int length,
                                  const NpyOptions& options) {
  return naming_file("load", path, [&] {
    const File file = open_file(path, "rbe");
    Header header = read_header(file.get());
    if (header.type != stored_type(type) && !options.convert)
      throw Flaw(fmt::format("its dtype is {}, not {}", name_of(header.type), name_of(stored_type(type))));
    if (length > 0 && (header.shape.empty() || header.shape.back() != length))
      throw ShapeError(fmt::format("cannot load '{}': its shape {} does not end in the {} components of a Vec", path,
                                   tuple_of(header.shape), length));
    if (std::ssize(header.shape) == (length > 0) && rank == 1) header.shape.insert(header.shape.begin(), 1);
    rank += length > 0;
    if (std::ssize(header.shape) != rank)
      throw ShapeError(fmt::format("cannot load '{}': its shape {} has rank {}, not {}{}", path, tuple_of(header.shape),
                                   header.shape.size(), rank, length > 0 ? " with the Vec's axis" : ""));
    Handle memory = read_data(file.get(), header);
    if (header.is_fortran && rank > 1) memory = to_row_major(memory, header);
    return NpyArray{header.type == type ? memory : converted(memory, header, type), header.shape};
  });
}

void detail::write_npy(const std::string& path, NumberType type, const Foreign& elements) {
  naming_file("save", path, [&] { write_file(path, type, elements); });
}

}  // namespace kc
