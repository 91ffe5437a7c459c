#include <poplar/Vertex.hpp>

using namespace poplar;

// The mean of each `window` neighbouring samples. The six workers take the means in turn.
template <typename T> class MovingAverage : public MultiVertex {
public:
  Input<Vector<T>> samples;
  Output<Vector<T>> means;
  unsigned window;

  bool compute(unsigned worker) {
    for (unsigned first = worker; first < means.size(); first += numWorkers()) {
      float sum = 0;
      for (unsigned offset = 0; offset < window; ++offset)
        sum += samples[first + offset];
      means[first] = sum / window;
    }
    return true;
  }
};

template class MovingAverage<float>;
