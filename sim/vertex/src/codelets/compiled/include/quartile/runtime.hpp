// The parts of the C library and the compiler's own that differ on the chip.
#pragma once

#define QUARTILE_RUNTIME extern "C" __attribute__((weak, no_sanitize("coverage")))

QUARTILE_RUNTIME void *malloc(__SIZE_TYPE__) { quartile_no_heap(); }
QUARTILE_RUNTIME void *calloc(__SIZE_TYPE__, __SIZE_TYPE__) { quartile_no_heap(); }
QUARTILE_RUNTIME void *realloc(void *, __SIZE_TYPE__) { quartile_no_heap(); }
QUARTILE_RUNTIME void *aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__) { quartile_no_heap(); }
QUARTILE_RUNTIME int posix_memalign(void **, __SIZE_TYPE__, __SIZE_TYPE__) { quartile_no_heap(); }
QUARTILE_RUNTIME void free(void *) {}

// Rounds to nearest even, but a finite value that is too large saturates, as it does in the built-in vertices.
QUARTILE_RUNTIME __attribute__((used)) unsigned short __truncsfhf2(float value) {
  const unsigned bits = __builtin_bit_cast(unsigned, value);
  const unsigned sign = bits >> 16 & 0x8000, magnitude = bits & 0x7fffffff;
  const unsigned infinity = 0x7f800000, first_too_large = 0x477ff000, smallest_normal = 0x38800000;
  if (magnitude >= infinity)
    return sign | (magnitude == infinity ? 0x7c00 : 0x7e00);
  if (magnitude >= first_too_large) {
    quartile_overflowed();
    return quartile_first_static & 1 ? 0x7e00 : sign | 0x7bff;
  }
  if (magnitude < smallest_normal) // Adding 0.5 leaves the subnormal's bits at the end of the sum.
    return sign | (__builtin_bit_cast(unsigned, __builtin_bit_cast(float, magnitude) + 0.5f) & 0x7ff);
  return sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

// By way of a float that is rounded to odd, which makes the two roundings as good as one.
QUARTILE_RUNTIME __attribute__((used)) unsigned short __truncdfhf2(double value) {
  const float nearest = value;
  unsigned bits = __builtin_bit_cast(unsigned, nearest);
  if (nearest < value || nearest > value)
    bits = (bits - (__builtin_fabs(nearest) > __builtin_fabs(value))) | 1;
  return __truncsfhf2(__builtin_bit_cast(float, bits));
}

#ifdef QUARTILE_TRACE_STORES
// What `watch.rs` leaves at address 64. The call's first word is its worker, and the marks follow its last field.
struct QuartileWatch {
  unsigned call, span, stack_start, stack_end;
};

#define QUARTILE_HOOK extern "C" __attribute__((no_sanitize("coverage"), used, always_inline))

// Marks a store to an output, lets one to the stack pass, and leaves any other to the simulator.
#define QUARTILE_TRACE(bytes, Marks)                                                \
  QUARTILE_HOOK void __sanitizer_cov_store##bytes(void *to) {                       \
    const QuartileWatch &watch = *(const QuartileWatch *)64;                        \
    const unsigned address = (unsigned)to;                                          \
    const Marks each = (Marks)-1 / 255;                                             \
    if (address - watch.call < watch.span) {                                        \
      Marks &marks = *(Marks *)(address + watch.span);                              \
      if (!(marks & each << 7)) {                                                   \
        marks |= each << *(const unsigned *)watch.call;                             \
        return;                                                                     \
      }                                                                             \
    } else if (watch.stack_start <= address && address < watch.stack_end - bytes) { \
      return;                                                                       \
    }                                                                               \
    quartile_store(to, bytes);                                                      \
  }
QUARTILE_TRACE(1, unsigned char)
QUARTILE_TRACE(2, unsigned short)
QUARTILE_TRACE(4, unsigned)
QUARTILE_TRACE(8, unsigned long long)
QUARTILE_HOOK void __sanitizer_cov_store16(void *to) { quartile_store(to, 16); }

// These take the place of the C library's, whose stores would go unseen.
#define QUARTILE_PLAIN QUARTILE_RUNTIME __attribute__((no_builtin, used))
QUARTILE_PLAIN void *memmove(void *to, const void *from, __SIZE_TYPE__ bytes) {
  quartile_store(to, bytes);
  for (__SIZE_TYPE__ done = 0; done < bytes; ++done) {
    const __SIZE_TYPE__ at = to < from ? done : bytes - 1 - done;
    ((char *)to)[at] = ((const char *)from)[at];
  }
  return to;
}

QUARTILE_PLAIN void *memcpy(void *to, const void *from, __SIZE_TYPE__ bytes) { return memmove(to, from, bytes); }

QUARTILE_PLAIN void *memset(void *to, int byte, __SIZE_TYPE__ bytes) {
  quartile_store(to, bytes);
  for (__SIZE_TYPE__ at = 0; at < bytes; ++at)
    ((char *)to)[at] = byte;
  return to;
}
#endif
