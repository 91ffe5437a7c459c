#include <poplar/Vertex.hpp>

// One step of the logistic map, at a rate for each element.
struct Orbit : poplar::Vertex {
  poplar::InOut<poplar::Vector<float>> x;
  poplar::Input<poplar::Vector<float>> rate;

  bool compute() {
    for (unsigned i = 0; i < x.size(); ++i)
      x[i] = rate[i] * x[i] * (1 - x[i]);
    return true;
  }
};
