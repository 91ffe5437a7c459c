// A stand-in for Poplar's vertex classes and fields. Every layout is an address and a count.
#pragma once
#include <cassert>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <poplar/HalfFloat.hpp>
#include <poplar/QuarterFloat.hpp>
#include <type_traits>

// Off the chip, TessellateIPU's own headers define these names.
#ifdef __IPU__
#include <ipu_builtins.h>
#endif

// The headers also compile for the host, where there is nothing to check an index.
#ifdef __wasm__
#define QUARTILE_INDEX quartile_index
#else
#define QUARTILE_INDEX(start, index, count) index
#endif

namespace quartile {

// It is defined nowhere, so the linker gives this name if the vertex can reach a call.
const unsigned char *no_metadata() __asm("the metadata of a field, which no equation has; pass it as an attribute");

template <class T> struct Span {
  T *quartile_start;
  unsigned quartile_count;

  using value_type = T;
  using iterator = T *;
  using const_iterator = const T *;

  __attribute__((always_inline)) T &operator[](unsigned index) const {
    return quartile_start[QUARTILE_INDEX(quartile_start, index, quartile_count)];
  }
  const unsigned char *getMetadata() const { return no_metadata(); }
  unsigned size() const { return quartile_count; }
  bool empty() const { return quartile_count == 0; }
  T *data() const { return quartile_start; }
  T *begin() const { return quartile_start; }
  T *end() const { return quartile_start + quartile_count; }
  const T *cbegin() const { return begin(); }
  const T *cend() const { return end(); }
  T &front() const { return (*this)[0]; }
  T &back() const { return (*this)[quartile_count - 1]; }
};

template <class T> struct One {
  T *quartile_start;
  unsigned quartile_count;

  operator T &() const { return *quartile_start; }
  T &operator*() const { return *quartile_start; }
  T *operator->() const { return quartile_start; }
#define QUARTILE_UPDATE(op) \
  template <class U> T &operator op(const U &other) const { return *quartile_start op other; }
  QUARTILE_UPDATE(+=) QUARTILE_UPDATE(-=) QUARTILE_UPDATE(*=) QUARTILE_UPDATE(/=) QUARTILE_UPDATE(%=)
  QUARTILE_UPDATE(&=) QUARTILE_UPDATE(|=) QUARTILE_UPDATE(^=) QUARTILE_UPDATE(<<=) QUARTILE_UPDATE(>>=)
#undef QUARTILE_UPDATE
};

// C++ has no built-in operators on `half` for a scalar field's conversion to find.
#define QUARTILE_OPERATOR(op)                                                                       \
  inline auto operator op(const One<half> &a, const One<half> &b) { return *a op *b; }              \
  template <class U, class = std::enable_if_t<!std::is_base_of_v<One<half>, U>>>                    \
  auto operator op(const One<half> &a, const U &b) { return *a op b; }                              \
  template <class U, class = std::enable_if_t<!std::is_base_of_v<One<half>, U>>>                    \
  auto operator op(const U &a, const One<half> &b) { return a op *b; }
QUARTILE_OPERATOR(+) QUARTILE_OPERATOR(-) QUARTILE_OPERATOR(*) QUARTILE_OPERATOR(/)
QUARTILE_OPERATOR(<) QUARTILE_OPERATOR(>) QUARTILE_OPERATOR(<=) QUARTILE_OPERATOR(>=)
QUARTILE_OPERATOR(==) QUARTILE_OPERATOR(!=)
#undef QUARTILE_OPERATOR
inline half operator-(const One<half> &a) { return -*a; }

} // namespace quartile

namespace poplar {

enum class VectorLayout { SPAN, SHORT_SPAN, ONE_PTR, SCALED_PTR32, SCALED_PTR64, SCALED_PTR128, COMPACT_PTR };
enum class VectorListLayout { DELTAN, DELTANELEMENTS, COMPACT_DELTAN };

namespace layout {
using Vector = VectorLayout;
using VectorList = VectorListLayout;
} // namespace layout

template <class T, VectorLayout = VectorLayout::SPAN, unsigned MinAlign = 1, bool Interleaved = false>
struct Vector : quartile::Span<T> {};

template <class T, VectorListLayout = VectorListLayout::COMPACT_DELTAN, unsigned MinAlign = 1, bool Interleaved = false>
struct VectorList : quartile::Span<Vector<T>> {};

// The elements of an input can be changed, as real code passes them on without `const`. A write is still a fault.
#define QUARTILE_FIELD(Name)                                                                    \
  template <class T> struct Name : quartile::One<T> {                                           \
    T &operator=(const T &value) const { return **this = value; }                               \
    T &operator=(const Name &other) const { return **this = *other; }                           \
  };                                                                                            \
  template <class T, VectorLayout L, unsigned A, bool I>                                        \
  struct Name<Vector<T, L, A, I>> : Vector<T, L, A, I> {};                                      \
  template <class T, VectorListLayout L, unsigned A, bool I>                                    \
  struct Name<VectorList<T, L, A, I>> : VectorList<T, L, A, I> {};
QUARTILE_FIELD(Input) QUARTILE_FIELD(Output) QUARTILE_FIELD(InOut)
#undef QUARTILE_FIELD

class Vertex {};
class SupervisorVertex {};

class MultiVertex {
public:
  static constexpr unsigned numWorkers() { return 6; }
};

template <bool IsSupervisor> using SupervisorVertexIf = std::conditional_t<IsSupervisor, SupervisorVertex, Vertex>;

} // namespace poplar
