// The library's numbers against those of rocRAND's own headers, in the order that its manual gives.
#include <hiprand/hiprand.h>
#include <rocrand/rocrand_normal.h>

#include "libraries.h"

const size_t STREAMS = 131072, COUNT = 6, SEED = 0x9ABCDEF1, OFFSET = 3 * STREAMS + 4;

// `draw` takes a state, and gives the numbers of one turn.
template <class State, class T, class Generate, class Draw>
void compare(hiprandRngType_t kind, int words, int each_turn, double tolerance, Generate generate, Draw draw) {
  hiprandGenerator_t generator;
  T* found = managed<T>(COUNT);
  SUCCEEDS(hiprandCreateGenerator(&generator, kind));
  SUCCEEDS(hiprandSetPseudoRandomGeneratorSeed(generator, SEED));
  SUCCEEDS(hiprandSetGeneratorOffset(generator, OFFSET));
  SUCCEEDS(generate(generator, found, 2));
  SUCCEEDS(generate(generator, found + 2, COUNT - 3));  // the last is to stay 0
  OK(hipDeviceSynchronize());
  for (size_t index = 0; index < COUNT - 1; index++) {
    size_t turn = index / each_turn;
    State state;
    if (kind == HIPRAND_RNG_PSEUDO_PHILOX4_32_10) rocrand_init(SEED, 0, OFFSET + turn * words, &state);
    else rocrand_init(SEED, (OFFSET + turn) % STREAMS, OFFSET / STREAMS, &state);
    double expected = draw(&state, index % each_turn);
    if (!(fabs(found[index] - expected) <= tolerance)) printf("%d: %.17g, not %.17g\n", kind, (double)found[index], expected);
  }
  EXPECT(found[COUNT - 1] == 0);
  SUCCEEDS(hiprandDestroyGenerator(generator));
}

template <class State>
void check(hiprandRngType_t kind) {
  compare<State, unsigned>(kind, 1, 1, 0, hiprandGenerate, [](State* state, int) { return rocrand(state); });
  compare<State, float>(kind, 1, 1, 0, hiprandGenerateUniform, [](State* state, int) { return rocrand_uniform(state); });
  compare<State, double>(kind, 2, 1, 0, hiprandGenerateUniformDouble,
                         [](State* state, int) { return rocrand_uniform_double(state); });
  compare<State, float>(
      kind, 2, 2, 1e-5, [](auto generator, float* to, size_t count) { return hiprandGenerateNormal(generator, to, count, 1, 2); },
      [](State* state, int second) { auto pair = rocrand_normal2(state); return 1 + 2 * (second ? pair.y : pair.x); });
  compare<State, double>(
      kind, 4, 2, 1e-12,
      [](auto generator, double* to, size_t count) { return hiprandGenerateLogNormalDouble(generator, to, count, 0, 1); },
      [](State* state, int second) { auto pair = rocrand_normal_double2(state); return exp(second ? pair.y : pair.x); });
}

int main() {
  check<rocrand_state_xorwow>(HIPRAND_RNG_PSEUDO_DEFAULT);
  check<rocrand_state_mrg32k3a>(HIPRAND_RNG_PSEUDO_MRG32K3A);
  check<rocrand_state_philox4x32_10>(HIPRAND_RNG_PSEUDO_PHILOX4_32_10);
  puts("done");
}
