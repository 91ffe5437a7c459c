// The parts of the C library and the compiler's own that differ on the chip.
#pragma once

#define QUARTILE_RUNTIME extern "C" __attribute__((weak))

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

// Calls of these are added to the compiled code.
#define QUARTILE_HOOK extern "C" inline __attribute__((used, always_inline))

// The count itself is allowed, as real code takes `&v[size]`. The guard after the field catches a write there.
QUARTILE_HOOK unsigned quartile_hook_index(const void *start, unsigned index, unsigned count) {
#ifdef QUARTILE_CHECK_INDICES
  if (__builtin_expect(index > count, 0))
    quartile_out_of_range(start, index, count);
#endif
  return index;
}

QUARTILE_HOOK float quartile_hook_rsqrt(float x) { return 1 / __builtin_sqrt(double(x)); }

#ifdef QUARTILE_WATCH
// What `watch.rs` leaves at address 64. The call's first word is its worker, and the marks follow its last field.
struct QuartileWatch {
  unsigned call, span, stack_start, stack_end;
};

// Marks a store to an output, lets one to the stack pass, and leaves any other to the simulator.
QUARTILE_HOOK void quartile_hook_store(void *to, unsigned bytes) {
  const QuartileWatch &watch = *(const QuartileWatch *)64;
  const unsigned address = (unsigned)to;
  if (bytes > 0 && bytes <= 8) {
    const unsigned long long each = 0x0101010101010101 >> 8 * (8 - bytes);
    if (address - watch.call < watch.span) {
      unsigned long long &marks = *(unsigned long long *)(address + watch.span);
      if (!(marks & each << 7)) {
        marks |= each << *(const unsigned *)watch.call;
        return;
      }
    } else if (watch.stack_start <= address && address < watch.stack_end - bytes) {
      return;
    }
  }
  quartile_store(to, bytes);
}

QUARTILE_HOOK void quartile_hook_access(const void *at, unsigned alignment) {
  if (__builtin_expect((unsigned)at & (alignment - 1), 0))
    quartile_misaligned(at, alignment);
}
#endif
