// What a vertex can ask of the simulator. It comes before all else.
#pragma once

#define QUARTILE_IMPORT(name) extern "C" __attribute__((import_module("quartile"), import_name(#name)))

QUARTILE_IMPORT(out_of_range) [[noreturn]] void quartile_out_of_range(const void *start, unsigned index, unsigned count);
QUARTILE_IMPORT(no_heap) [[noreturn]] void quartile_no_heap();
QUARTILE_IMPORT(store) void quartile_store(const void *start, unsigned bytes);
QUARTILE_IMPORT(misaligned) void quartile_misaligned(const void *start, unsigned alignment);
QUARTILE_IMPORT(overflowed) void quartile_overflowed();
QUARTILE_IMPORT(tile) unsigned quartile_tile();
QUARTILE_IMPORT(clock) unsigned long long quartile_clock();
QUARTILE_IMPORT(random) unsigned long long quartile_random();

// The first of all the static data that can change. It says whether `half` overflows to NaN.
extern "C" {
__attribute__((used, weak)) unsigned quartile_first_static = 2;

// These stay calls while the instructions are priced, and then become the hooks of `runtime.hpp`.
__attribute__((const)) unsigned quartile_index(const void *start, unsigned index, unsigned count);
__attribute__((const)) float quartile_rsqrt(float x);
}
