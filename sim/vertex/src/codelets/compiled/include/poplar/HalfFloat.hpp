// `half`. The results within one expression keep the precision of `float` until they are stored.
#pragma once
#include <cmath>
#include <limits>

typedef __fp16 half;

constexpr half operator""_h(long double value) { return double(value); }
constexpr half operator""_h(unsigned long long value) { return float(value); }

#define QUARTILE_UNARY_MATHS(X)                                                                                  \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(erf) X(erfc) X(exp) X(exp2) \
  X(expm1) X(fabs) X(floor) X(lgamma) X(log) X(log10) X(log1p) X(log2) X(nearbyint) X(rint) X(round) X(sin)       \
  X(sinh) X(sqrt) X(tan) X(tanh) X(tgamma) X(trunc)
#define QUARTILE_BINARY_MATHS(X) X(atan2) X(copysign) X(fdim) X(fmax) X(fmin) X(fmod) X(hypot) X(pow) X(remainder)

// These are templates, so that a file's own overload for `half` wins and no other type converts to one.
#define QUARTILE_IF_HALF template <class H, std::enable_if_t<std::is_same_v<H, half>, int> = 0>
namespace quartile::on_half {
#define QUARTILE_DEFINE(name) QUARTILE_IF_HALF half name(H x) { return std::name(float(x)); }
QUARTILE_UNARY_MATHS(QUARTILE_DEFINE) QUARTILE_DEFINE(abs)
#undef QUARTILE_DEFINE
#define QUARTILE_DEFINE(name) QUARTILE_IF_HALF half name(H x, H y) { return std::name(float(x), float(y)); }
QUARTILE_BINARY_MATHS(QUARTILE_DEFINE)
#undef QUARTILE_DEFINE
#define QUARTILE_DEFINE(name) QUARTILE_IF_HALF bool name(H x) { return std::name(float(x)); }
QUARTILE_DEFINE(isnan) QUARTILE_DEFINE(isinf) QUARTILE_DEFINE(isfinite) QUARTILE_DEFINE(signbit)
#undef QUARTILE_DEFINE
} // namespace quartile::on_half

#define QUARTILE_USE(name) using quartile::on_half::name;
#define QUARTILE_USE_ALL                                                     \
  QUARTILE_UNARY_MATHS(QUARTILE_USE) QUARTILE_BINARY_MATHS(QUARTILE_USE)     \
  QUARTILE_USE(abs) QUARTILE_USE(isnan) QUARTILE_USE(isinf) QUARTILE_USE(isfinite) QUARTILE_USE(signbit)
QUARTILE_USE_ALL

namespace std {
QUARTILE_USE_ALL

template <> class numeric_limits<half> : public numeric_limits<float> {
public:
  static constexpr int digits = 11, digits10 = 3, max_digits10 = 5;
  static constexpr int min_exponent = -13, min_exponent10 = -4, max_exponent = 16, max_exponent10 = 4;
  static constexpr half min() { return 0x1p-14f; }
  static constexpr half max() { return 65504.0f; }
  static constexpr half lowest() { return -65504.0f; }
  static constexpr half epsilon() { return 0x1p-10f; }
  static constexpr half denorm_min() { return 0x1p-24f; }
  static constexpr half round_error() { return 0.5f; }
  static constexpr half infinity() { return __builtin_inff(); }
  static constexpr half quiet_NaN() { return __builtin_nanf(""); }
};
} // namespace std
