// Describes a vertex class to the simulator, and runs it. It comes before the user's source, whose macros would
// otherwise change it. The generated source, which comes last, expands the two macros for one equation's names.
#pragma once
#include <quartile/host.hpp>

#include <new>
#include <poplar/Vertex.hpp>
#include <quartile/runtime.hpp>

// It is there only if something prints.
extern "C" __attribute__((weak)) void __stdio_exit();

namespace quartile {

// The words of `members.rs`.
enum Shape : unsigned { Missing, Plain, Scalar, Flat, Rows, Other };
enum Direction : unsigned { None, In, Out, InOut, Bare };

template <class T> constexpr unsigned element() {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_enum_v<U>)
    return element<std::underlying_type_t<U>>();
  else if constexpr (std::is_same_v<U, half> || std::is_floating_point_v<U>)
    return 'f' | sizeof(U) << 8;
  else if constexpr (std::is_integral_v<U>)
    return (std::is_same_v<U, bool> ? 'b' : std::is_signed_v<U> ? 'i' : 'u') | sizeof(U) << 8;
  else if constexpr (std::is_same_v<U, quarter>)
    return 'q' | 1 << 8;
  else
    return 0;
}

constexpr unsigned code(Shape shape, Direction direction, unsigned element, unsigned alignment) {
  return shape | direction << 4 | element << 8 | (alignment < 16 ? alignment : 16) << 24;
}

template <class T> constexpr unsigned contents = code(Scalar, None, element<T>(), 1);
template <class T, poplar::VectorLayout L, unsigned A, bool I>
constexpr unsigned contents<poplar::Vector<T, L, A, I>> = code(Flat, None, element<T>(), A);
template <class T, poplar::VectorListLayout L, unsigned A, bool I>
constexpr unsigned contents<poplar::VectorList<T, L, A, I>> = code(Rows, None, element<T>(), A);

template <class T> constexpr unsigned member = code(element<T>() ? Plain : Other, None, element<T>(), 1);
template <class T> constexpr unsigned member<poplar::Input<T>> = contents<T> | In << 4;
template <class T> constexpr unsigned member<poplar::Output<T>> = contents<T> | Out << 4;
template <class T> constexpr unsigned member<poplar::InOut<T>> = contents<T> | InOut << 4;
// A vector of scalar fields has one element in each row. A bare one, of numbers, goes in any direction.
template <class T, poplar::VectorLayout L, unsigned A, bool I>
constexpr unsigned member<poplar::Vector<T, L, A, I>> = member<T> >> 4 & 15 ? (member<T> & ~15u) | Rows
                                                    : element<T>()       ? code(Flat, Bare, element<T>(), A)
                                                                         : Other;

// A field is an address and a count. An attribute is its bits, and whether they are a float's.
struct Binding {
  unsigned first, second;
};

struct Call {
  volatile unsigned worker;
  unsigned is_ascending, overflows_to_nan;
  // Where the counters of worker 0 start, and the bytes of each worker's.
  unsigned counters, counter_bytes;
  Binding bindings[1];
};

template <class T> __attribute__((always_inline)) void bind(const T &target, Binding binding) {
  constexpr unsigned shape = member<T> & 15;
  if constexpr (shape == Plain) {
    if constexpr (!std::is_class_v<T>) {
      const T value = binding.second ? T(__builtin_bit_cast(float, binding.first)) : T(int(binding.first));
      __builtin_memcpy((void *)&target, &value, sizeof value);
    }
  } else if constexpr (shape != Other) {
    T &field = const_cast<T &>(target);
    field.quartile_start = (decltype(field.quartile_start))binding.first;
    field.quartile_count = binding.second;
  }
}

template <class V, class = void> constexpr bool is_external = false;
template <class V> constexpr bool is_external<V, std::enable_if_t<V::isExternalCodelet>> = true;

template <class V> constexpr bool is_multi = std::is_base_of_v<poplar::MultiVertex, V>;

template <class V, class... Worker> __attribute__((always_inline)) bool succeeds(V &vertex, Worker... worker) {
  if constexpr (is_external<V>)
    return false;
  else if constexpr (std::is_void_v<decltype(vertex.compute(worker...))>)
    return vertex.compute(worker...), true;
  else
    return vertex.compute(worker...);
}

// The address is `COUNTERS_POINTER` of `layout.rs`.
__attribute__((always_inline)) inline void count_for(const Call &call, unsigned worker) {
  *(volatile unsigned *)80 = call.counters + worker * call.counter_bytes;
}

template <class V> __attribute__((always_inline)) bool compute(V &vertex, Call &call) {
  if constexpr (is_multi<V>) {
#pragma nounroll
    for (unsigned turn = 0; turn < V::numWorkers(); ++turn) {
      const unsigned worker = call.is_ascending ? turn : V::numWorkers() - 1 - turn;
      call.worker = worker;
      count_for(call, worker);
      if (!succeeds(vertex, worker))
        return false;
    }
    return true;
  } else {
    return succeeds(vertex);
  }
}

// A constructor is often declared and not defined, so a class is constructed only if it has members that need it.
#define QUARTILE_CONSTRUCTS false
template <bool Constructs, class V, class... Names> __attribute__((always_inline)) bool run(Call &call) {
  static_assert(!std::is_polymorphic_v<V>, "a vertex cannot have virtual functions");
  count_for(call, 0);
  alignas(V) char bytes[sizeof(V)] = {};
  if constexpr (Constructs)
    new (bytes) V{};
  V &vertex = *reinterpret_cast<V *>(bytes);
  const Binding *binding = call.bindings;
  (Names::template QuartileOf<V>::quartile_set(vertex, *binding++), ...);
  quartile_first_static = 2 | call.overflows_to_nan;
  const bool succeeded = compute(vertex, call);
  if (__stdio_exit)
    __stdio_exit();
  return succeeded;
}

// That of each name, and then two bits about the class.
template <class V, class... Names> unsigned describe(unsigned index) {
  const unsigned codes[] = {Names::template QuartileOf<V>::quartile_code..., is_multi<V> | is_external<V> << 1};
  return codes[index];
}

} // namespace quartile

#define QUARTILE_NAME(Tag, name)                                                                            \
  struct Tag {                                                                                              \
    template <class QuartileClass, class = void> struct QuartileOf {                                        \
      static constexpr unsigned quartile_code = quartile::Missing;                                          \
      static void quartile_set(QuartileClass &, quartile::Binding) {}                                       \
    };                                                                                                      \
    template <class QuartileClass>                                                                          \
    struct QuartileOf<QuartileClass,                                                                        \
                      std::enable_if_t<std::is_member_object_pointer_v<decltype(&QuartileClass::name)>>> {  \
      using QuartileMember = std::remove_cv_t<decltype(QuartileClass::name)>;                               \
      static constexpr unsigned quartile_code = quartile::member<QuartileMember>;                           \
      static void quartile_set(QuartileClass &quartile_vertex, quartile::Binding quartile_binding) {        \
        quartile::bind(const_cast<const QuartileMember &>(quartile_vertex.name), quartile_binding);         \
      }                                                                                                     \
    };                                                                                                      \
  };

#define QUARTILE_EXPORT(name) extern "C" __attribute__((export_name(#name)))

extern "C" char __data_end;

// The arguments are the class and the tags of the names. `members.rs` looks for the probe in clang's list of layouts.
#define QUARTILE_VERTEX(Class, ...)                                               \
  struct QuartileProbe {                                                          \
    Class quartile_vertex;                                                        \
  };                                                                              \
  QUARTILE_EXPORT(statics_start) void *quartile_statics_start() {                 \
    return &quartile_first_static;                                                \
  }                                                                               \
  QUARTILE_EXPORT(statics_end) void *quartile_statics_end() {                     \
    return &__data_end;                                                           \
  }                                                                               \
  static_assert(sizeof(QuartileProbe) > 0);                                       \
  QUARTILE_EXPORT(describe) unsigned quartile_describe(unsigned quartile_index) { \
    return quartile::describe<Class, ##__VA_ARGS__>(quartile_index);              \
  }                                                                               \
  QUARTILE_EXPORT(run) unsigned quartile_run(quartile::Call *quartile_call) {     \
    return quartile::run<QUARTILE_CONSTRUCTS, Class, ##__VA_ARGS__>(              \
        *quartile_call);                                                          \
  }
