// The intrinsics of both AVX-512 sets. Masked forms stand for unmasked ones, about which g++ 12 warns.

inline Vec multiply_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
inline Vec square_root(Vec x) { return _mm512_maskz_sqrt_ps(0xffff, x); }
inline WordVec widen(HalfVec x) { return WordVec(_mm512_maskz_cvtepu16_epi32(0xffff, __m256i(x))); }
inline HalfVec narrow(WordVec x) { return __builtin_convertvector(x, HalfVec); }

inline constexpr bool has_masks = true;
inline Vec load_bytes(const void* from, Index count) {
  return Vec(_mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, count), from));
}
inline void store_bytes(void* to, Vec v, Index count) {
  _mm512_mask_storeu_epi8(to, _bzhi_u64(~0ULL, count), __m512i(v));
}
inline void store_bytes(void* to, HalfVec v, Index count) {
  _mm256_mask_storeu_epi8(to, _bzhi_u32(~0U, count), __m256i(v));
}
