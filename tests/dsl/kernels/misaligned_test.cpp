// Accesses that are wider than their address is aligned: members of packed structs, and the words of a memcmp.
#include <array>
#include <cstring>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

template <class T>
struct [[gnu::packed]] Tagged {
  char tag;
  T value;
};

template <class T>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  T value;
};

template <class T>
auto* at_byte(void* object, int offset) {
  return reinterpret_cast<Unaligned<T>*>(static_cast<char*>(object) + offset);
}

int sign(int order) { return (order > 0) - (order < 0); }

template <class T>
void check_packed_members() {
  const auto numbers = scrambled();
  const kc::Array<Tagged<T>> all(4 * size);
  for (int i = 0; i < all.size(); ++i) all[i] = {static_cast<char>(i), static_cast<T>(i * 0x0123456789ABCDL)};
  check_against_host([=](int i) -> T { return all[i].value; });
  check_against_host([=](int i) -> T { return all[i / 2].value; });
  check_against_host([=](int i) -> T { return all[numbers[i] + 100].value; });
  check_against_host([=](int i) {
    T bits = 0;
    for (int k = 0; k < size; ++k) bits ^= all[i + numbers[k] + 100].value;
    return bits;
  });
}

/// All accesses to the local array have one size, and some overlap two others.
template <class T>
void check_local_overlaps() {
  const auto numbers = scrambled();
  constexpr int count = 6, last = (count - 1) * sizeof(T);
  const auto run = [=](int i, int written, int read) {
    std::array<T, count> own;
    for (int k = 0; k < count; ++k) own[k] = static_cast<T>((numbers[i] + k) * 0x0123456789ABCDL);
    at_byte<T>(&own, written)->value = static_cast<T>(i * 0x0102030405060L);
    return static_cast<T>(at_byte<T>(&own, read)->value ^ own[1]);
  };
  check_against_host([=](int i) { return run(i, 1, sizeof(T) + 1); });
  check_against_host([=](int i) { return run(i, i % last, (numbers[i] + 100) % last); });
  for (int offset = 0; offset < 3; ++offset) check_against_host([=](int i) { return run(i, offset, offset + 1); });
}

/// Row i has a byte of its own at column i, and another, which orders it the other way, just after.
kc::Array<unsigned char, 2> make_keys(int width) {
  const kc::Array<unsigned char, 2> keys(size, width);
  keys.fill(127);
  for (int i = 0; i + 1 < width; ++i) {
    keys(i, i) = i % 2 ? 200 : 3;
    keys(i, i + 1) = i % 2 ? 3 : 200;
  }
  return keys;
}

template <int... Lengths>
void check_constant_lengths() {
  const auto keys = make_keys(41);
  (check_against_host([=](int i) { return sign(std::memcmp(&keys(i, 0), &keys(size - 1, 0), Lengths)); }), ...);
  (check_against_host([=](int i) { return std::memcmp(&keys(i, 0), &keys(size - 1, 0), Lengths) == 0; }), ...);
}

}  // namespace

TEST_CASE("a packed member is loaded whole, wherever it lies in a word") {
  check_packed_members<std::int16_t>();
  check_packed_members<std::int32_t>();
  check_packed_members<std::int64_t>();
}

TEST_CASE("misaligned accesses to a local array overlap its elements") {
  check_local_overlaps<std::int16_t>();
  check_local_overlaps<std::int32_t>();
  check_local_overlaps<std::int64_t>();
}

TEST_CASE("a misaligned load from a constant table reads at its own offset") {
  static constexpr std::array<char, 12> table{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const auto word_at = [](int offset) {
    return reinterpret_cast<const Unaligned<std::int64_t>*>(&table[offset])->value;
  };
  for (int offset = 0; offset < 5; ++offset) check_against_host([=](int i) { return word_at(offset) + i; });
  check_against_host([=](int i) { return word_at(i % 5); });
}

TEST_CASE("memcmp orders short keys by their first difference") {
  const auto keys = make_keys(41);
  for (int length = 0; length <= 40; ++length) {
    CAPTURE(length);
    check_against_host([=](int i) { return sign(std::memcmp(&keys(i, 0), &keys(size - 1, 1), length)); });
  }
  check_against_host([=](int i) { return sign(std::memcmp(&keys(i % 13, 0), &keys(size - 1, 0), i % 41)); });
  check_constant_lengths<4, 7, 20, 32>();
}

TEST_CASE("memcmp compares locals, captures, constants and arrays of wider elements") {
  const auto numbers = scrambled();
  const std::array<std::int64_t, 3> captured{1, 1, 1};
  check_against_host([=](int i) {
    const std::array<std::int64_t, 3> own{i % 2, 1, std::int64_t{i / 2 % 3} << (i % 5 * 8)};
    return sign(std::memcmp(&own, &captured, 20));
  });
  check_against_host([=](int i) {
    std::array<char, 11> text{"GET /index"};
    text[i % 11] = static_cast<char>(numbers[i]);
    return sign(std::memcmp(&text[1], "ET /in", 6)) + 3 * (text == std::array<char, 11>{"GET /index"});
  });
  check_against_host([=](int i) { return sign(std::memcmp(&numbers[i / 2], &numbers[i % 7], 12)); });
}

TEST_CASE("memcmp may pass the end of an array if an earlier byte differs") {
  const kc::Array<char> text(size);
  for (int i = 0; i < size; ++i) text[i] = "a needle in a haystack; "[i % 24];
  text[size - 1] = '.';
  const kc::Array<int> out(size);
  for (const int length : {4, 6, 8, 11}) {
    CAPTURE(length);
    kc::parallel_for(size, [=](int i) { out[i] = sign(std::memcmp(&text[i], "needle in a", length)); });
    for (int i = 0; i < size; ++i) REQUIRE(out[i] == sign(std::strncmp(&text[i], "needle in a", length)));
  }
}

TEST_CASE("memcmp faults at the first byte that it needs and may not read") {
  const auto keys = make_keys(11);
  const kc::Array<int> out(size);
  const auto compare = [&](int first, int length) {
    return fault_of<kc::BoundsError>(
        size, [&](int i) { out[i] = std::memcmp(&keys[i][0] + first, &keys[i][0] + first, length); });
  };
  CHECK(compare(0, 11) == "no fault");
  CHECK_THAT(compare(0, 14), contains("element 11 of the 11"));
  CHECK_THAT(compare(-8, 12), contains("element -8 of the 11"));
}

TEST_CASE("the fault of a misaligned access counts in bytes") {
  const auto keys = make_keys(11);
  const kc::Array<int> out(size);
  const auto load_at = [&](int offset) {
    return fault_of<kc::BoundsError>(size, [&](int i) { out[i] = at_byte<int>(&keys[i][0], offset)->value; });
  };
  CHECK(load_at(7) == "no fault");
  CHECK_THAT(load_at(9), contains("byte 12 of the 11"));
  CHECK_THAT(load_at(-1), contains("byte -1 of the 11"));
}
