#pragma once

#include "backends/cpu/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace ferrule::cpu::FERRULE_ISA {

/// A table of 256 bytes, held as each instruction set looks it up best.
class LookupTable {
 public:
#if FERRULE_AVX512 && defined(__AVX512VBMI__)
  explicit LookupTable(const uint8_t* table) {
    for (int i = 0; i < 4; ++i) parts_[i] = hn::LoadU(kU8, table + kVectorBytes * i);
  }

  HWY_INLINE U8 operator()(U8 index) const {
    return {
        _mm512_mask_blend_epi8(_mm512_movepi8_mask(index.raw),
                               _mm512_permutex2var_epi8(parts_[0].raw, index.raw, parts_[1].raw),
                               _mm512_permutex2var_epi8(parts_[2].raw, index.raw, parts_[3].raw))};
  }

 private:
  U8 parts_[4];

#elif FERRULE_AVX2 || FERRULE_AVX512
  // A shuffle gives zero for a negative index. So with the index lowered by 16 for each part, the
  // parts up to its own answer, and if each is stored XORed with the one before, all others cancel.
  explicit LookupTable(const uint8_t* table) {
    for (int64_t i = 0; i < 16; ++i) parts_[i] = hn::LoadDup128(kU8, table + 16 * i);
    for (int i = 15; i > 0; --i) {
      if (i != 8) parts_[i] = hn::Xor(parts_[i], parts_[i - 1]);
    }
  }

  HWY_INLINE U8 operator()(U8 index) const {
    U8 rest = hn::And(index, hn::Set(kU8, 0x7f));
    U8 lower = hn::Zero(kU8);
    U8 upper = hn::Zero(kU8);
    FERRULE_UNROLL
    for (int i = 0; i < 8; ++i) {
      lower = hn::Xor(lower, hn::TableLookupBytesOr0(parts_[i], rest));
      upper = hn::Xor(upper, hn::TableLookupBytesOr0(parts_[8 + i], rest));
      rest = rest - hn::Set(kU8, 16);
      asm("" : "+v"(rest.raw), "+v"(lower.raw), "+v"(upper.raw));  // Or GCC reorders and spills.
    }
#if FERRULE_AVX512
    return {_mm512_mask_blend_epi8(_mm512_movepi8_mask(index.raw), lower.raw, upper.raw)};
#else
    return {_mm256_blendv_epi8(lower.raw, upper.raw, index.raw)};
#endif
  }

 private:
  U8 parts_[16];

#elif FERRULE_NEON
  HWY_INLINE explicit LookupTable(const uint8_t* table)
      : first_(vld1q_u8_x4(table)),
        second_(vld1q_u8_x4(table + 64)),
        third_(vld1q_u8_x4(table + 128)),
        fourth_(vld1q_u8_x4(table + 192)) {}

  HWY_INLINE U8 operator()(U8 index) const {
    const auto from = [&](uint8_t first) HWY_ATTR { return (index - hn::Set(kU8, first)).raw; };
    const uint8x16_t lower = vqtbx4q_u8(vqtbl4q_u8(first_, index.raw), second_, from(64));
    return U8(vqtbx4q_u8(vqtbx4q_u8(lower, third_, from(128)), fourth_, from(192)));
  }

 private:
  // Not an array, which GCC would load again for every vector.
  uint8x16x4_t first_;
  uint8x16x4_t second_;
  uint8x16x4_t third_;
  uint8x16x4_t fourth_;

#else
  explicit LookupTable(const uint8_t* table) : table_(table) {}

  HWY_INLINE U8 operator()(U8 index) const {
    uint8_t lanes[kVectorBytes];
    hn::StoreU(index, kU8, lanes);
    for (uint8_t& lane : lanes) lane = table_[lane];
    return hn::LoadU(kU8, lanes);
  }

 private:
  const uint8_t* table_;
#endif
};

}  // namespace ferrule::cpu::FERRULE_ISA
HWY_AFTER_NAMESPACE();
