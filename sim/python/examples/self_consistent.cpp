#include <cmath>
#include <poplar/Vertex.hpp>
using namespace poplar;

// The repulsion between two clouds of charge, each the product of two Gaussians on a line.
// Each row of `sites` has the places of the four.
class Repulsion : public MultiVertex {
public:
  Input<Vector<float>> sites;
  Output<Vector<float>> integrals;

  bool compute(unsigned worker) {
    for (unsigned i = worker; i < integrals.size(); i += numWorkers()) {
      const float a = sites[4 * i], b = sites[4 * i + 1], c = sites[4 * i + 2], d = sites[4 * i + 3];
      const float overlap = std::exp(-2 * ((a - b) * (a - b) + (c - d) * (c - d)));
      const float distance = (a + b - c - d) / 2;
      float potential = 0;
      for (int node = 0; node < 256; ++node) {
        const float t = (node + 0.5f) / 256;
        potential += std::exp(-distance * distance * t * t) / 256;
      }
      integrals[i] = overlap * potential;
    }
    return true;
  }
};
