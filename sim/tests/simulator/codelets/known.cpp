// Vertices whose cycles on a chip are known. The first two were C++ there too, and the others were assembly.
#include <ipudef.h>
#include <poplar/Vertex.hpp>
using namespace poplar;

template <class T> using Aligned = Vector<T, VectorLayout::SPAN, 8>;

struct Pi : Vertex {
  Input<Vector<float>> x;
  Output<Vector<float>> y;
  int steps;

  bool compute() {
    float sum = 0;
    for (int i = 0; i < steps; ++i) {
      const float at = (i + 0.5f) * x[0];
      sum += 4 / (1 + at * at);
    }
    y[0] = sum * x[0];
    return true;
  }
};

struct Dot : Vertex {
  Input<Vector<float>> x, z;
  Output<Vector<float>> y;

  bool compute() {
    float sum = 0;
    for (unsigned i = 0; i < x.size(); ++i)
      sum += x[i] * z[i];
    y[0] = sum;
    return true;
  }
};

// Each worker takes every sixth pair of elements.
template <class Work> bool in_pairs(unsigned worker, unsigned elements, Work work) {
  for (unsigned pair = worker; pair < elements / 2; pair += 6)
    work(pair);
  return true;
}

template <class Field> float2 *pairs(Field &field) { return reinterpret_cast<float2 *>(field.data()); }

struct Add : MultiVertex {
  Input<Aligned<float>> x, z;
  Output<Aligned<float>> y;

  bool compute(unsigned worker) {
    return in_pairs(worker, x.size(), [&](unsigned i) { pairs(y)[i] = pairs(x)[i] + pairs(z)[i]; });
  }
};

struct ScaledAdd : MultiVertex {
  InOut<Aligned<float>> y;
  Input<Aligned<float>> x;
  float scale;

  bool compute(unsigned worker) {
    return in_pairs(worker, x.size(), [&](unsigned i) { pairs(y)[i] += scale * pairs(x)[i]; });
  }
};

// The result has the two new rows, one after the other.
struct Rotation : MultiVertex {
  Input<Aligned<float>> x, z;
  Output<Aligned<float>> y;
  float cosine, sine;

  bool compute(unsigned worker) {
    return in_pairs(worker, x.size(), [&](unsigned i) {
      const float2 first = pairs(x)[i], second = pairs(z)[i];
      pairs(y)[i] = cosine * first - sine * second;
      pairs(y)[x.size() / 2 + i] = sine * first + cosine * second;
    });
  }
};
