#include "image_file.hpp"

#include <stb_image.h>
#include <stb_image_write.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

/// A file of a few bytes can claim any size, and a pixel takes some 40 bytes of memory on its way through.
constexpr std::int64_t max_megapixels = 128;
constexpr int max_jpeg_extent = 65535, jpeg_quality = 95;

[[noreturn]] void fail(const std::string& verb, const fs::path& path, const std::string& why) {
  throw std::runtime_error("cannot " + verb + " '" + path.string() + "': " + why);
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// The EXIF orientation in the first bytes of a JPEG file. Cameras store 1 for upright, and up to 8.
unsigned exif_orientation(std::string_view head) {
  const std::size_t start = head.find(std::string_view("Exif\0\0", 6));
  if (start == std::string_view::npos) return 1;
  const std::string_view tiff = head.substr(start + 6);
  const auto number = [&](std::size_t at, std::size_t size) {
    unsigned value = 0;
    for (std::size_t i = 0; i < size && at + size <= tiff.size(); ++i)
      value = value << 8 | static_cast<unsigned char>(tiff[at + (tiff[0] == 'M' ? i : size - 1 - i)]);
    return value;
  };
  constexpr std::size_t entry_size = 12, orientation_tag = 0x112;
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * entry_size;
    if (number(entry, 2) == orientation_tag) return number(entry + 8, 2);
  }
  return 1;
}

/// Turning and mirroring only make views: no pixel moves.
kc::Array<const Pixel, 2> upright(kc::Array<const Pixel, 2> pixels, unsigned orientation) {
  const auto is_one_of = [&](auto... values) { return ((orientation == values) || ...); };
  if (is_one_of(5u, 6u, 7u, 8u)) pixels = pixels.transpose();
  if (is_one_of(2u, 3u, 6u, 7u)) pixels = pixels.slice<1>(pixels.extent(1) - 1, -1, -1);
  if (is_one_of(3u, 4u, 7u, 8u)) pixels = pixels.slice<0>(pixels.extent(0) - 1, -1, -1);
  return pixels;
}

/// The channels that the file will hold, at 8 bits each.
std::vector<std::uint8_t> samples_of(const Image& image, bool keep_alpha) {
  std::vector<std::uint8_t> samples;
  const auto add = [&](double value) { samples.push_back(static_cast<std::uint8_t>((value + 128) / 257)); };
  for (const auto row : image.pixels) {
    for (const Pixel& pixel : row) {
      const double cover = keep_alpha ? 1 : pixel.alpha / double{Pixel::full}, white = (1 - cover) * Pixel::full;
      add(pixel.red * cover + white);
      if (image.has_colour) add(pixel.green * cover + white);
      if (image.has_colour) add(pixel.blue * cover + white);
      if (keep_alpha) add(pixel.alpha);
    }
  }
  return samples;
}

std::string encode(const Image& image, const fs::path& path) {
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const bool is_png = extension == ".png", keep_alpha = is_png && image.has_alpha;
  if (!is_png && extension != ".jpg" && extension != ".jpeg")
    fail("write", path, "the name must end in .png, .jpg or .jpeg");
  const int height = static_cast<int>(image.pixels.extent(0)), width = static_cast<int>(image.pixels.extent(1));
  if (!is_png && std::max(height, width) > max_jpeg_extent)
    fail("write", path, "JPEG holds at most " + std::to_string(max_jpeg_extent) + " pixels a side: use .png");

  const int channels = (image.has_colour ? 3 : 1) + keep_alpha;
  const std::vector<std::uint8_t> samples = samples_of(image, keep_alpha);
  std::string bytes;
  const auto append = [](void* to, void* data, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(data), size);
  };
  if (is_png ? !stbi_write_png_to_func(append, &bytes, width, height, channels, samples.data(), 0)
             : !stbi_write_jpg_to_func(append, &bytes, width, height, channels, samples.data(), jpeg_quality))
    fail("write", path, "there is too little memory to encode it");
  return bytes;
}

/// Writes a draft beside the file, and renames it once it is whole.
void replace_file(const fs::path& path, const std::string& bytes) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);  // A link stays a link.
  if (error) fail("write", path, error.message());
  const fs::file_status old = fs::status(target, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) fail("write", path, "it is not a regular file");
  if (fs::exists(old) && access(target.c_str(), W_OK) != 0) fail("write", path, std::strerror(errno));

  fs::path draft;
  File file;
  for (int attempt = 0; !file; ++attempt) {  // Another process may be writing one, or was killed as it did.
    draft = target.parent_path() / (".image-draft-" + std::to_string(attempt));
    file.reset(std::fopen(draft.c_str(), "wbx"));
    if (!file && errno != EEXIST) fail("write", path, std::strerror(errno));
  }
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() || std::fflush(file.get()) != 0 ||
      fsync(fileno(file.get())) != 0 || std::rename(draft.c_str(), target.c_str()) != 0) {
    const std::string why = std::strerror(errno);
    fs::remove(draft, error);
    fail("write", path, why);
  }
}

}  // namespace

Image read_image(const fs::path& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail("read", path, std::strerror(errno));
  std::string head(std::size_t{1} << 16, '\0');
  head.resize(std::fread(head.data(), 1, head.size(), file.get()));
  if (std::ferror(file.get()) || std::fseek(file.get(), 0, SEEK_SET) != 0) fail("read", path, std::strerror(errno));
  const bool is_jpeg = head.starts_with("\xFF\xD8");
  if (!is_jpeg && !head.starts_with("\x89PNG")) fail("read", path, "it is not a PNG or JPEG image");

  int width = 0, height = 0, channels = 0;
  if (!stbi_info_from_file(file.get(), &width, &height, &channels))
    fail("read", path, "its header is damaged or unsupported, or the image is too large");
  if (std::int64_t{width} * height > max_megapixels * 1'000'000)
    fail("read", path,
         std::to_string(width) + " x " + std::to_string(height) + " pixels is too large: the limit is " +
             std::to_string(max_megapixels) + " megapixels");

  const bool has_16_bits = stbi_is_16_bit_from_file(file.get());
  const std::unique_ptr<stbi_us, decltype(&stbi_image_free)> samples(
      stbi_load_from_file_16(file.get(), &width, &height, &channels, STBI_rgb_alpha), stbi_image_free);
  if (!samples) fail("read", path, "it is damaged or cut short");
  const kc::Array<Pixel, 2> pixels = kc::empty<Pixel>(height, width);
  std::memcpy(pixels.host_span().data(), samples.get(), pixels.size() * sizeof(Pixel));
  return {.pixels = upright(pixels, is_jpeg ? exif_orientation(head) : 1),
          .has_colour = channels >= 3,
          .has_alpha = channels % 2 == 0,
          .has_16_bits = has_16_bits};
}

void write_image(const Image& image, const fs::path& path) { replace_file(path, encode(image, path)); }
