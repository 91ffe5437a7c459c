// The peer: the same vertex on the host's own instructions, in the simulator's order. It prints the seconds.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "orbit.cpp"

__attribute__((noinline)) bool call(Orbit &vertex) { return vertex.compute(); }

int main(int, char **arguments) {
  const unsigned tiles = atoi(arguments[1]), length = atoi(arguments[2]), passes = atoi(arguments[3]);
  std::vector<float> x(tiles * length, 0.3f), rate(tiles * length, 3.7f);
  const auto start = std::chrono::steady_clock::now();
  for (unsigned tile = 0; tile < tiles; ++tile) {
    Orbit vertex;
    vertex.x.quartile_start = &x[tile * length];
    vertex.rate.quartile_start = &rate[tile * length];
    vertex.x.quartile_count = vertex.rate.quartile_count = length;
    for (unsigned pass = 0; pass < passes; ++pass)
      call(vertex);
  }
  printf("%f", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
