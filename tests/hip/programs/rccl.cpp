#include <rccl/rccl.h>

#include "libraries.h"

int main() {
  ncclComm_t ranks[2];
  float *sent[] = {holding<float>({1, 2}), holding<float>({10, 20})}, *got[] = {managed<float>(2), managed<float>(2)};
  SUCCEEDS(ncclCommInitAll(ranks, 2, nullptr));
  auto on_both = [&](auto call) {
    SUCCEEDS(ncclGroupStart());
    for (int rank = 0; rank < 2; rank++) {
      OK(hipSetDevice(rank));
      SUCCEEDS(call(rank));
    }
    SUCCEEDS(ncclGroupEnd());
    OK(hipSetDevice(0));
    OK(hipDeviceSynchronize());
    OK(hipSetDevice(1));
  };
  on_both([&](int rank) { return ncclAllReduce(sent[rank], got[rank], 2, ncclFloat, ncclSum, ranks[rank], 0); });
  EXPECT(holds(got[0], {11, 22}) && holds(got[1], {11, 22}));
  on_both([&](int rank) { return ncclAllToAll(sent[rank], got[rank], 1, ncclFloat, ranks[rank], 0); });
  EXPECT(holds(got[0], {1, 10}) && holds(got[1], {2, 20}));
  for (ncclComm_t rank : ranks) SUCCEEDS(ncclCommDestroy(rank));
  puts("done");
}
