// The builtins of the chip's compiler. Random numbers and the clock are the simulator's, and not the chip's own.
#pragma once
#include <ipudef.h>

// The count of a hardware loop.
typedef unsigned rptsize_t;

namespace quartile {

template <class V> constexpr bool is_vector = !std::is_arithmetic_v<V> && !std::is_same_v<V, half>;

template <class V, class F> __attribute__((always_inline)) V by_lane(V x, V y, F f) {
  if constexpr (is_vector<V>) {
    for (unsigned lane = 0; lane < sizeof x / sizeof x[0]; ++lane)
      x[lane] = f(x[lane], y[lane]);
    return x;
  } else {
    return f(x, y);
  }
}

template <class V, class F> __attribute__((always_inline)) V by_byte(V x, V y, F f) {
  for (unsigned at = 0; at < sizeof x; ++at)
    ((char *)&x)[at] = f(((char *)&x)[at], ((char *)&y)[at]);
  return x;
}

// Uniform over [-0.5, 0.5].
inline float uniform() { return float(quartile_random() >> 40) * 0x1p-24f - 0.5f; }

// The sum of twelve draws of five bits, as the chip takes it.
inline float normal() {
  const unsigned long long bits = quartile_random();
  int sum = 0;
  for (unsigned draw = 0; draw < 12; ++draw)
    sum += bits >> 5 * draw & 31;
  return (sum - 186) / 32.0f;
}

} // namespace quartile

#define QUARTILE_BUILTIN(name, V, formula) \
  inline V __builtin_ipu_##name(V x) { return quartile::by_lane(x, x, [](float a, float) { return formula; }); }
#define QUARTILE_BUILTIN_2(name, V, formula) \
  inline V __builtin_ipu_##name(V x, V y) { return quartile::by_lane(x, y, [](float a, float b) { return formula; }); }
#define QUARTILE_BITWISE(name, V, formula) \
  inline V __builtin_ipu_##name(V x, V y) { return quartile::by_byte(x, y, [](char a, char b) { return formula; }); }
#define QUARTILE_BUILTINS(V)                                                                                    \
  QUARTILE_BUILTIN(exp, V, std::exp(a)) QUARTILE_BUILTIN(exp2, V, std::exp2(a))                                 \
  QUARTILE_BUILTIN(ln, V, std::log(a)) QUARTILE_BUILTIN(log2, V, std::log2(a))                                  \
  QUARTILE_BUILTIN(tanh, V, std::tanh(a)) QUARTILE_BUILTIN(sigm, V, 1 / (1 + std::exp(-a)))                     \
  QUARTILE_BUILTIN(sqrt, V, std::sqrt(a)) QUARTILE_BUILTIN(rsqrt, V, quartile_rsqrt(a))                          \
  QUARTILE_BUILTIN_2(min, V, std::fmin(a, b)) QUARTILE_BUILTIN_2(max, V, std::fmax(a, b))                       \
  QUARTILE_BUILTIN_2(absadd, V, std::fabs(a) + std::fabs(b))                                                    \
  QUARTILE_BUILTIN_2(absmax, V, std::fmax(std::fabs(a), std::fabs(b)))                                          \
  QUARTILE_BITWISE(and, V, a & b) QUARTILE_BITWISE(or, V, a | b) QUARTILE_BITWISE(andc, V, a & ~b)
QUARTILE_BUILTINS(float) QUARTILE_BUILTINS(float2) QUARTILE_BUILTINS(half) QUARTILE_BUILTINS(half2) QUARTILE_BUILTINS(half4)
QUARTILE_BITWISE(andc, int, a & ~b) QUARTILE_BITWISE(andc, unsigned, a & ~b)
QUARTILE_BITWISE(andc_f32, float, a & ~b) QUARTILE_BITWISE(andc_v2f32, float2, a & ~b)

// The bounds are the two lanes of the second operand.
#define QUARTILE_CLAMP(V, Bounds)                                                                                \
  inline V __builtin_ipu_clamp(V x, Bounds bounds) {                                                             \
    return quartile::by_lane(x, x, [=](float a, float) { return std::fmin(std::fmax(a, float(bounds[0])), float(bounds[1])); }); \
  }
QUARTILE_CLAMP(float, float2) QUARTILE_CLAMP(float2, float2) QUARTILE_CLAMP(half2, half2) QUARTILE_CLAMP(half4, half2)

// Neighbouring lanes are added, in float.
inline float __builtin_ipu_sum(half2 x) { return float(x[0]) + float(x[1]); }
inline float2 __builtin_ipu_sum(half4 x) { return float2{float(x[0]) + float(x[1]), float(x[2]) + float(x[3])}; }

inline float __builtin_ipu_f16tof32(half x) { return x; }
inline float2 __builtin_ipu_f16v2tof32(half2 x) { return __builtin_convertvector(x, float2); }
inline half2 __builtin_ipu_f32v2tof16(float2 x) { return __builtin_convertvector(x, half2); }
inline half4 __builtin_ipu_f32v4tof16(float4 x) { return __builtin_convertvector(x, half4); }
inline unsigned __builtin_ipu_popc(unsigned x) { return __builtin_popcount(x); }
inline unsigned __builtin_ipu_clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline bool __builtin_ipu_isfinite(float x) { return std::isfinite(x); }
inline bool __builtin_ipu_isinf(float x) { return std::isinf(x); }
inline bool __builtin_ipu_isnan(float x) { return std::isnan(x); }

inline unsigned __builtin_ipu_get_tile_id() { return quartile_tile(); }
inline unsigned __builtin_ipu_get_scount_l() { return quartile_clock(); }
inline unsigned __builtin_ipu_get_scount_u() { return quartile_clock() >> 32; }
inline unsigned __builtin_ipu_urand32() { return quartile_random(); }
inline unsigned long long __builtin_ipu_urand64() { return quartile_random(); }
inline float __builtin_ipu_urand_f32() { return quartile::uniform(); }
inline half __builtin_ipu_urand_f16() { return quartile::uniform(); }
inline float2 __builtin_ipu_f32v2grand() { return float2{quartile::normal(), quartile::normal()}; }
inline half2 __builtin_ipu_f16v2grand() { return __builtin_ipu_f32v2tof16(__builtin_ipu_f32v2grand()); }

// A call to one of these is an error only if the vertex can reach it.
#define QUARTILE_REFUSED(Result, name) \
  __attribute__((error("it uses the chip's accumulators or control registers, which are not modelled"))) Result __builtin_ipu_##name(...);
QUARTILE_REFUSED(float2, f32v2axpy) QUARTILE_REFUSED(float2, f32v2gina) QUARTILE_REFUSED(half2, f16v2gina)
QUARTILE_REFUSED(float2, gina) QUARTILE_REFUSED(void, f32v2aop) QUARTILE_REFUSED(void, aop)
QUARTILE_REFUSED(void, f32v2mac) QUARTILE_REFUSED(void, f16v4cmac) QUARTILE_REFUSED(void, cmac)
QUARTILE_REFUSED(void, put) QUARTILE_REFUSED(void, uput) QUARTILE_REFUSED(unsigned, get) QUARTILE_REFUSED(float, uget)
QUARTILE_REFUSED(void, ld64putcs) QUARTILE_REFUSED(void, ld128putcs)
