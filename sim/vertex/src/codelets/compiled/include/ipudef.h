// The chip's vector types.
#pragma once
#include <poplar/HalfFloat.hpp>

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;

#define QUARTILE_VECTOR(name, Element, lanes) typedef Element name##lanes __attribute__((vector_size(sizeof(Element) * lanes)));
#define QUARTILE_VECTORS(name, Element) QUARTILE_VECTOR(name, Element, 2) QUARTILE_VECTOR(name, Element, 4)
QUARTILE_VECTORS(float, float) QUARTILE_VECTORS(half, half) QUARTILE_VECTOR(half, half, 8)
QUARTILE_VECTORS(int, int) QUARTILE_VECTORS(uint, unsigned) QUARTILE_VECTORS(long, long)
QUARTILE_VECTORS(short, short) QUARTILE_VECTORS(ushort, unsigned short)
QUARTILE_VECTORS(char, char) QUARTILE_VECTORS(uchar, unsigned char)
#undef QUARTILE_VECTORS
#undef QUARTILE_VECTOR
