// Files that are wrong, and files that cannot be written. numpy_test.py has those that NumPy writes.
#include <kernelc/npy.hpp>

#include "tests/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace kc;
using namespace kc::test;
using namespace std::literals;
namespace fs = std::filesystem;

namespace {

std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string bytes_of_shape(const std::string& shape, const std::string& data) {
  return npy("{'descr': '|u1', 'fortran_order': False, 'shape': " + shape + ", }\n", data);
}

}  // namespace

TEST_CASE("other writers' headers are read") {
  const ScratchFolder folder;
  write_file(folder.path / "a", npy(R"({"shape":(2L, 2L),"fortran_order":True,"descr":">i2"})", "\0\1\0\2\0\3\1\0"s));
  CHECK(load_npy<const short, 2>(folder.path / "a").to_vector() == std::vector<short>{1, 3, 2, 256});
  CHECK(npy_info(folder.path / "a").dtype == "int16");
}

TEST_CASE("a wrong file gets an error that names it and the cause") {
  const auto [bytes, cause] = GENERATE(table<std::string, std::string>({
      {"", "it is empty"},
      {"1,2,3\n", "it is not a .npy file"},
      {"PK\3\4", "it is a .npz archive"},
      {"\x93NUMPY\4\0"s, "its format version is 4.0"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\x7F"s, "its header claims 2147483647 bytes"},
      {bytes_of_shape("(3,)", "ab"), "it is truncated: uint8 of shape (3,) takes 3 bytes, and 2 are there"},
      {bytes_of_shape("(3,)", "abcd"), "it holds more data than its shape (3,) takes"},
      {bytes_of_shape("(900000000000000000,)", ""), "it is truncated"},
      {bytes_of_shape("(99999999999999999999,)", ""), "its header is damaged: an extent"},
      {bytes_of_shape("(-1,)", ""), "its header is damaged: an extent"},
      {bytes_of_shape("(1, 1)", "a"), "its shape (1, 1) has rank 2, not 1"},
      {npy("{'descr': '|u1', 'shape': ()}", "a"), "its header is damaged: 'fortran_order'"},
      {npy("{'descr': '<f8', 'fortran_order': False, 'shape': (0,)}", ""), "its dtype is float64, not uint8"},
  }));
  const ScratchFolder folder;
  write_file(folder.path / "my data", bytes);
  CHECK_THROWS_WITH(load_npy<std::uint8_t>(folder.path / "my data"), contains("my data': " + cause));
}

TEST_CASE("a Vec is a file's last axis, and bfloat16 is stored as float32") {
  const ScratchFolder folder;
  const std::string path = folder.path / "a.npy";
  using Pair = Vec<bfloat16, 2>;
  const auto pairs = array({Pair{bfloat16(1), bfloat16(2)}, Pair{bfloat16(3), bfloat16(-0.5)}});
  save_npy(path, pairs.slice(1, -1, -1));
  CHECK(load_npy<float, 2>(path).to_vector() == std::vector{3.F, -0.5F, 1.F, 2.F});
  CHECK(load_npy<Pair>(path)[1] == pairs[0]);
  CHECK_THROWS_AS((load_npy<Vec<float, 3>>(path)), ShapeError);
  CHECK_THROWS_AS((load_npy<Pair, 2>(path)), ShapeError);
  save_npy(path, array({1 + 0x1.8p-8}));
  CHECK_THROWS_WITH(load_npy<bfloat16>(path), contains("float64"));
  CHECK(load_npy<bfloat16>(path, {.convert = true})[0] == bfloat16(1 + 0x1p-7));
}

TEST_CASE("on request, numbers are converted where they fit") {
  const ScratchFolder folder;
  const std::string path = folder.path / "a.npy";
  const auto converted = [&]<class T>(T, auto... values) {
    save_npy(path, array({values...}));
    return load_npy<T>(path, {.convert = true}).to_vector();
  };
  CHECK(converted(float(), 0.1, -HUGE_VAL) == std::vector{0.1F, -HUGE_VALF});
  CHECK(converted(std::uint64_t(), INT64_MAX) == std::vector<std::uint64_t>{INT64_MAX});
  CHECK(converted(short(), half(-3), half(2048)) == std::vector<short>{-3, 2048});
  CHECK(converted(half(), 1 + 0x1p-11L + 0x1p-60L)[0] == 1 + 0x1p-10F);  // Just past a midpoint.
  CHECK_THROWS_WITH(converted(int(), 1.0, 2.5), contains("element 1 is 2.5, which int32 cannot hold"));
  CHECK_THROWS_WITH(converted(int(), NAN), contains("cannot hold"));
  CHECK_THROWS_WITH(converted(unsigned(), -1), contains("cannot hold"));
  CHECK_THROWS_WITH(converted(bool(), 2), contains("cannot hold"));
  CHECK_THROWS_WITH(converted(half(), 70000), contains("cannot hold"));
}

TEST_CASE("every start of a file is refused") {
  const ScratchFolder folder;
  const fs::path path = folder.path / "a.npy";
  save_npy(path, array({1.5, 2.5, 3.5}).slice(2, -1, -2));
  CHECK(load_npy<double>(path).to_vector() == std::vector{3.5, 1.5});
  for (auto size = fs::file_size(path); --size > 0;) {
    fs::resize_file(path, size);
    CHECK_THROWS_WITH(load_npy<double>(path), contains("truncated"));
  }
}

TEST_CASE("saving passes over another process's draft") {
  const ScratchFolder folder;
  write_file(folder.path / ".npy-draft-0", "theirs");
  save_npy(folder.path / "a.npy", array({7}));
  CHECK(load_npy<int>(folder.path / "a.npy")[0] == 7);
  CHECK(read_file(folder.path / ".npy-draft-0") == "theirs");
}

TEST_CASE("saving keeps links, and says why it cannot") {
  const ScratchFolder folder;
  const Array<int> values = array({7});
  write_file(folder.path / "real", "old");
  fs::create_symlink("real", folder.path / "link");
  save_npy(folder.path / "link", values);
  CHECK(load_npy<int>(folder.path / "real")[0] == 7);
  CHECK(count_files(folder.path) == 2);
  CHECK_THROWS_WITH(save_npy(folder.path / "no/a.npy", values), contains("no/a.npy': No such file"));
  CHECK_THROWS_WITH(save_npy(folder.path, values), contains("Is a directory"));
  CHECK_THROWS_WITH(load_npy<int>(folder.path), contains("Is a directory"));
}
