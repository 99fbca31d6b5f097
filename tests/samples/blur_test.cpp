// Runs the blur sample, which the variable BLUR names, as a user would.
#include <sys/wait.h>
#include <unistd.h>

#include "tests/catch.hpp"
#include "tests/samples/pictures.hpp"
#include "tests/support/scratch.hpp"

namespace kc::test {
namespace {

namespace fs = std::filesystem;
using namespace std::literals;

/// Rounding to 8 bits, and a little for rounding before it.
constexpr double rounding = 0.52;

Picture pattern(int width, int height, int channels) {
  return {width, height, channels, [](int x, int y, int c) { return (x * x + 11 * y + 70 * c + 9) % 256; }};
}

struct BlurFixture {
  /// The exit status. `prefix` is for the shell.
  int run(const std::string& arguments, const std::string& prefix = "") {
    const ScratchFolder logs;
    const std::string command = "cd '" + folder.string() + "' && " + prefix + " \"${BLUR:?}\" " + arguments +
                                " >/dev/null 2>'" + (logs.path / "errors").string() + "'";
    const int status = std::system(command.c_str());
    errors = read_file(logs.path / "errors");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  Picture blur(const std::string& bytes, const std::string& output = "out.png") {
    write_file(folder / "my picture", bytes);
    const int status = run("'my picture' " + output);
    INFO(errors);
    REQUIRE(status == 0);
    return decode(read_file(folder / output));
  }

  /// Also requires that out.png, and the rest of the folder, stay as they were.
  void expect_failure(const std::string& arguments, const std::string& message, const std::string& prefix = "") {
    write_file(folder / "out.png", "precious");
    const auto files = count_files(folder);
    CHECK(run(arguments, prefix) == 1);
    CHECK_THAT(errors, contains("blur: " + message));
    CHECK(read_file(folder / "out.png") == "precious");
    CHECK(count_files(folder) == files);
  }

  void expect_unreadable(const std::string& bytes, const std::string& why) {
    write_file(folder / "in", bytes);
    expect_failure("in out.png", "cannot read 'in': " + why);
  }

  ScratchFolder scratch;
  fs::path folder = scratch.path;
  std::string errors;
};

TEST_CASE_METHOD(BlurFixture, "each kind of PNG is blurred, and keeps its channels") {
  const int channels = GENERATE(1, 2, 3, 4), bits = GENERATE(8, 16);
  CAPTURE(channels, bits);
  const Picture picture = pattern(37, 23, channels);
  CHECK(distance(blur(as_png(picture, bits)), reference_blur(picture)) <= rounding);
  CHECK((errors.find("the output has 8") != std::string::npos) == (bits == 16));
}

TEST_CASE_METHOD(BlurFixture, "pictures narrower than the blur are fine") {
  for (const Picture& picture : {pattern(1, 1, 4), pattern(1, 30, 3), pattern(30, 1, 1)})
    CHECK(distance(blur(as_png(picture)), reference_blur(picture)) <= rounding);
}

TEST_CASE_METHOD(BlurFixture, "a colour that cannot be seen does not spread") {
  const auto red_then_clear_green = [](int x, int, int c) { return (x < 20 ? c == 0 || c == 3 : c == 1) ? 255 : 0; };
  const std::string file = as_png(Picture(48, 4, 4, red_then_clear_green));
  const Picture edge = blur(file);
  CHECK(edge.at(20, 0, 0) == 255);
  CHECK(edge.at(20, 0, 1) == 0);
  CHECK(std::abs(edge.at(20, 0, 3) - 110.5) < 1);

  const Picture on_white = blur(file, "out.jpg");
  CHECK(on_white.at(0, 0, 1) < 5);
  CHECK(on_white.at(47, 0, 2) > 250);
}

TEST_CASE_METHOD(BlurFixture, "JPEG is read, and the extension chooses what is written") {
  const std::string file = as_jpeg(pattern(37, 23, 3));
  const Picture expected = reference_blur(decode(file));
  CHECK(distance(blur(file), expected) <= rounding);
  CHECK(read_file(folder / "out.png").starts_with("\x89PNG"));
  CHECK(distance(blur(file, "out.JPEG"), expected) < 10);
  CHECK(read_file(folder / "out.JPEG").starts_with("\xFF\xD8"));
}

TEST_CASE_METHOD(BlurFixture, "a photograph comes out the way up that its camera noted") {
  const int orientation = GENERATE(range(1, 9));
  const bool little = orientation % 2 == 0;
  const auto field = [&](unsigned value, int size) {
    const std::string bytes = big_endian(value, size);
    return little ? std::string(bytes.rbegin(), bytes.rend()) : bytes;
  };
  const std::string exif = "Exif\0\0"s + (little ? "II" : "MM") + field(42, 2) + field(8, 4) + field(1, 2) +
                           field(0x112, 2) + field(3, 2) + field(1, 4) + field(orientation, 2) + std::string(6, '\0');
  std::string file = as_jpeg(Picture(40, 24, 3, [](int x, int y, int) { return x < 10 && y < 10 ? 255 : 0; }));
  file.insert(2, "\xFF\xE1" + big_endian(exif.size() + 2, 2) + exif);

  const Picture shown = blur(file);
  CAPTURE(orientation);
  REQUIRE(shown.width == (orientation <= 4 ? 40 : 24));
  const int corner = (orientation - 1) % 4;  // Of the first stored pixel, clockwise from the top left.
  CHECK(shown.at(corner == 1 || corner == 2 ? shown.width - 1 : 0, corner >= 2 ? shown.height - 1 : 0, 0) > 240);
}

TEST_CASE_METHOD(BlurFixture, "a file may be blurred in place, through a link, and keeps its permissions") {
  const Picture picture = pattern(20, 20, 3);
  write_file(folder / "a.png", as_png(picture));
  fs::permissions(folder / "a.png", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("a.png", folder / "link.png");
  REQUIRE(run("link.png link.png") == 0);
  CHECK(distance(decode(read_file(folder / "a.png")), reference_blur(picture)) <= rounding);
  CHECK(fs::status(folder / "a.png").permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE_METHOD(BlurFixture, "an input that is no image is an error") {
  expect_failure("missing.png out.png", "cannot read 'missing.png': No such file or directory");
  expect_failure(". out.png", "cannot read '.': Is a directory");
  expect_unreadable("", "it is not a PNG or JPEG image");
  expect_unreadable("<html>Not found</html>", "it is not a PNG or JPEG image");
  expect_unreadable("\x89PNG and then nonsense", "its header is damaged");
}

TEST_CASE_METHOD(BlurFixture, "an input that is cut short is an error") {
  for (const std::string& file : {as_png(pattern(64, 64, 3)), as_jpeg(pattern(64, 64, 3))}) {
    expect_unreadable(file.substr(0, 14), "its header is damaged");
    expect_unreadable(file.substr(0, file.size() / 2), "it is damaged or cut short");
    expect_unreadable(file.substr(0, file.size() - 20), "it is damaged or cut short");
  }
}

TEST_CASE_METHOD(BlurFixture, "an absurd size is refused") {
  const auto png_of_side = [](unsigned side) {
    return as_png(pattern(1, 1, 1)).replace(16, 8, big_endian(side, 4) + big_endian(side, 4));
  };
  expect_unreadable(png_of_side(30'000), "30000 x 30000 pixels is too large: the limit is 128 megapixels");
  expect_unreadable(png_of_side(INT32_MAX), "its header is damaged or unsupported, or the image is too large");
  std::string jpeg = as_jpeg(pattern(8, 8, 3));
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\xFF\xFF\xFF\xFF");
  expect_unreadable(jpeg, "65535 x 65535 pixels is too large");
}

TEST_CASE_METHOD(BlurFixture, "an output that cannot be written is an error") {
  write_file(folder / "in", as_png(pattern(100, 100, 3)));
  fs::create_directory(folder / "folder.png");
  expect_failure("in out.gif", "cannot write 'out.gif': the name must end in .png, .jpg or .jpeg");
  expect_failure("in nowhere/out.png", "cannot write 'nowhere/out.png': No such file or directory");
  expect_failure("in folder.png", "cannot write 'folder.png': it is not a regular file");
  expect_failure("in out.png", "cannot write 'out.png': File too large", "trap '' XFSZ && ulimit -f 1 &&");
  if (geteuid() != 0) {
    fs::permissions(folder / "out.png", fs::perms::owner_read);
    expect_failure("in out.png", "cannot write 'out.png': Permission denied");
  }
}

TEST_CASE_METHOD(BlurFixture, "too few arguments show the usage") {
  CHECK(run("in.png") == 2);
  CHECK_THAT(errors, contains("usage: blur IN OUT"));
}

}  // namespace
}  // namespace kc::test
