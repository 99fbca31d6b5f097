// Vector extensions, x86's intrinsics and packed structs.
#include <immintrin.h>

#include <bit>

#include "tests/dsl/kernels/support.hpp"

using namespace kc::test;

namespace {

using Floats = float __attribute__((vector_size(16)));
using Ints = int __attribute__((vector_size(16)));
using Shorts = short __attribute__((vector_size(16)));
using Swizzled = float __attribute__((ext_vector_type(4)));

template <class Vector>
auto words(Vector v) {
  return std::bit_cast<std::array<unsigned, sizeof v / 4>>(v);
}

#pragma pack(push, 1)
struct Record {
  char tag;
  double value;
  short count;
  std::array<int, 3> parts;
};
#pragma pack(pop)

}  // namespace

TEST_CASE("the operators of vectors work lane by lane") {
  const kc::Array<int> x = scrambled();
  const Floats captured{0.1F, 0.2F, 0.3F};
  check_against_host([=](int i) {
    const Ints n{x[i], i, -i, 7};
    Floats f = __builtin_convertvector(n, Floats) * captured + 0.7F;
    f -= f * captured;
    f[i % 4] /= 3;
    const Ints mask = f < -captured, mixed = (mask ? n << 2 : ~n / 3) ^ (n >= 0 && !mask);
    return std::array{words(f), words(__builtin_shufflevector(mixed, n, 3, 4, 1, 0)), words(Shorts(n) >> 1)};
  });
  check_against_host([=](int i) {
    Swizzled v = float(x[i]);
    v.xz = Swizzled{1, 2, 3, 4}.wy;
    v.yx += v.zz;
    v.w *= 2;
    return words(v.wzyx);
  });
  const kc::Array<int> out(size);
  CHECK_THAT(fault_of<kc::BoundsError>(5, [=](int i) { out[i] = Ints{1, 2, 3, 4}[i]; }), contains("index 4"));
}

TEST_CASE("an array may hold vectors") {
  const kc::Array<Floats> v = kc::generate(size, [](int i) { return Floats{1, 2, 3, 4} * float(i); });
  CHECK(kc::reduce(size, Floats{}, std::plus<>(), [=](int i) { return v[i]; })[2] == 1.5F * size * (size - 1));
}

TEST_CASE("x86's intrinsics give the host's bits") {
  const kc::Array<float> x = kc::generate(size + 16, [](int i) { return float(i * 37 % 19 - 9) / 4; });
  check_against_host([=](int i) {
    const __m128 a = _mm_loadu_ps(&x[i]), b = _mm_loadu_ps(&x[i + 5]);
    const __m128d c = _mm_cvtps_pd(a), d = _mm_set_pd(i, -0.5);
    const __m128i n = _mm_cvtps_epi32(a);
    return std::array{words(_mm_shuffle_ps(a, b, 0x9C)),
                      words(_mm_min_ps(a, b)),
                      words(_mm_max_ss(a, b)),
                      words(_mm_sqrt_ps(a * a + 1)),
                      words(_mm_cmpnle_ps(a, b)),
                      words(_mm_cmp_ps(a, b, _CMP_GE_OQ)),
                      words(_mm_hadd_ps(a, b)),
                      words(_mm_addsub_pd(c, d)),
                      words(_mm_blendv_ps(a, b, a)),
                      words(_mm_blend_ps(a, b, 5)),
                      words(_mm_floor_ps(a)),
                      words(_mm_dp_ps(a, b, 0x7D)),
                      words(_mm_fmsub_ps(a, b, a)),
                      words(_mm_shuffle_pd(c, d, 1)),
                      words(_mm_cvtpd_ps(d)),
                      words(_mm_cvttpd_epi32(d)),
                      words(_mm_shuffle_epi32(n, 0x1B)),
                      words(_mm_srai_epi32(n, 1)),
                      words(_mm_slli_epi64(n, 35)),
                      words(_mm_srli_si128(n, 8)),
                      words(_mm_abs_epi32(n)),
                      words(_mm_set1_epi32(_mm_movemask_ps(a))),
                      words(_mm_movehl_ps(a, b))};
  });
  check_against_host([=](int i) {
    const __m128 a = _mm_loadu_ps(&x[i]), b = _mm_loadu_ps(&x[i + 5]);
    const __m128d c = _mm_cvtps_pd(a), d = _mm_set_pd(i * 1e7, -1.5);
    const __m128i n = _mm_cvtps_epi32(a * 30000), m = _mm_cvtps_epi32(b * 100);
    const __m128i order = _mm_set_epi8(0, 5, -1, 3, 9, 9, 15, 2, 17, 4, 6, 7, 8, -128, 1, 12);
    return std::array{
        words(_mm_cvtpd_epi32(c)),
        words(_mm_cvtpd_epi32(d)),
        words(_mm_cvtsd_ss(a, d)),
        words(_mm_set_epi32(_mm_cvtss_si32(a), _mm_cvttsd_si32(c), _mm_comilt_ss(a, b), _mm_ucomineq_ss(a, b))),
        words(_mm_set_epi64x(_mm_cvtsd_si64(d), _mm_comige_sd(c, d))),
        words(_mm_mul_epu32(n, m)),
        words(_mm_mul_epi32(n, m)),
        words(_mm_madd_epi16(n, m)),
        words(_mm_packs_epi32(n, m)),
        words(_mm_packus_epi32(n, m)),
        words(_mm_packus_epi16(m, n)),
        words(_mm_shufflelo_epi16(n, 0x1E)),
        words(_mm_shufflehi_epi16(n, 0x93)),
        words(_mm_shuffle_epi8(n, order)),
        words(_mm_srli_si128(n, 3)),
        words(_mm_slli_si128(n, 5))};
  });
  check_against_host([=](int i) {
    const __m256 a = _mm256_loadu_ps(&x[i]), b = _mm256_loadu_ps(&x[i + 7]);
    const __m256d c = _mm256_cvtps_pd(_mm256_extractf128_ps(a, 1));
    return std::array{words(_mm256_permute2f128_ps(a, b, 0x21)), words(_mm256_shuffle_ps(a, b, 0x4E)),
                      words(_mm256_permute_pd(c, 6)), words(_mm256_hadd_pd(c, c * c)),
                      words(_mm256_insertf128_ps(a, _mm256_castps256_ps128(b), 1))};
  });
}

TEST_CASE("a packed struct's members can be read and written") {
  const kc::Array<Record> records(size);
  kc::parallel_for(size, [=](int i) {
    Record own{char(i), i / 4.0, short(-i), {1, 2, 3}};
    own.parts[i % 3] += i;
    records[i] = own;
    records[i].value += 1;
  });
  CHECK(double(records[9].value) == 3.25);
  const Record captured = records[5];
  check_against_host([=](int i) {
    const auto parts = records[i].parts;
    return records[i].value + records[i].count + parts[i / 2 % 3] + captured.value * captured.tag;
  });
}
