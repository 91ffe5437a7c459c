// `quarter`: the code of an fp8 number, whose format and scale are in a byte of metadata.
#pragma once
#include <poplar/HalfFloat.hpp>

struct quarter {
  unsigned char quartile_code;
};

// Bit 7 is the format, and bits 5 to 0 are the power of two by which the decoded number is multiplied.
class quarter_metadata {
  unsigned char bits = 0;

public:
  enum Format { f152 = 0, f143 = 1 };

  constexpr quarter_metadata() = default;
  constexpr quarter_metadata(unsigned char bits) : bits(bits) {}
  constexpr quarter_metadata(Format format, signed char scale) : bits(format << 7 | (scale & 63)) {}
  constexpr explicit operator unsigned char() const { return bits; }
  constexpr Format getFormat() const { return Format(bits >> 7); }
  constexpr signed char getScale() const { return ((bits & 63) ^ 32) - 32; }
};

namespace quartile {

struct QuarterFormat {
  int mantissa_bits, bias, scale;

  constexpr QuarterFormat(quarter_metadata metadata)
      : mantissa_bits(2 + metadata.getFormat()), bias(16 >> metadata.getFormat()), scale(metadata.getScale()) {}
};

inline float power_of_two(int exponent) { return __builtin_bit_cast(float, (exponent + 127) << 23); }

} // namespace quartile

namespace poplar {

using ::quarter, ::quarter_metadata;
using MetadataType = unsigned char;

inline half toHalf(quarter x, quarter_metadata metadata) {
  const quartile::QuarterFormat format(metadata);
  if (x.quartile_code == 0x80)
    return __builtin_nanf("");
  const int exponent = (x.quartile_code & 127) >> format.mantissa_bits, one = 1 << format.mantissa_bits;
  const int significand = (x.quartile_code & (one - 1)) + (exponent > 0 ? one : 0);
  const int power = (exponent > 0 ? exponent : 1) - format.bias - format.mantissa_bits + format.scale;
  return (x.quartile_code & 128 ? -significand : significand) * quartile::power_of_two(power);
}

// It rounds to nearest even. A finite number that is too large saturates, and any other becomes NaN.
inline quarter toQuarter(half x, quarter_metadata metadata) {
  const quartile::QuarterFormat format(metadata);
  if (!std::isfinite(float(x)))
    return {0x80};
  const float magnitude = std::fabs(float(x)) * quartile::power_of_two(-format.scale);
  const int own = (__builtin_bit_cast(int, magnitude) >> 23) - 127 + format.bias, exponent = own > 0 ? own : 1;
  const int significand = std::rint(magnitude * quartile::power_of_two(format.bias + format.mantissa_bits - exponent));
  const int rounded = ((exponent - 1) << format.mantissa_bits) + significand, code = rounded < 127 ? rounded : 127;
  return {(unsigned char)(code > 0 && x < 0 ? code | 128 : code)};
}

} // namespace poplar
