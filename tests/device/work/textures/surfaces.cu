// Reads, writes, reduces and queries surfaces, inside their bounds and out, against the rules that an H100 follows.
// An H100 refuses a module with suq in it, so surfaces.h100.txt is from a build with -DNO_QUERY.
// An argument picks one access that faults.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) \
  if (cudaError_t error = (call)) printf("line %d: %s\n", __LINE__, cudaGetErrorName(error))

enum Kind { LINE, PLANE, VOLUME, LINES, PLANES, CUBE, CUBES };
constexpr int W = 8, H = 8, THREADS = 256;

template <class T> __device__ T read(cudaSurfaceObject_t s, Kind kind, int x, int y, int z, cudaSurfaceBoundaryMode mode) {
  switch (kind) {
    case LINE: return surf1Dread<T>(s, x, mode);
    case PLANE: return surf2Dread<T>(s, x, y, mode);
    case VOLUME: return surf3Dread<T>(s, x, y, z, mode);
    case LINES: return surf1DLayeredread<T>(s, x, z, mode);
    case PLANES: return surf2DLayeredread<T>(s, x, y, z, mode);
    case CUBE: return surfCubemapread<T>(s, x, y, z, mode);
    default: return surfCubemapLayeredread<T>(s, x, y, z, mode);
  }
}
template <class T> __device__ void write(T v, cudaSurfaceObject_t s, Kind kind, int x, int y, int z, cudaSurfaceBoundaryMode mode) {
  switch (kind) {
    case LINE: return surf1Dwrite(v, s, x, mode);
    case PLANE: return surf2Dwrite(v, s, x, y, mode);
    case VOLUME: return surf3Dwrite(v, s, x, y, z, mode);
    case LINES: return surf1DLayeredwrite(v, s, x, z, mode);
    case PLANES: return surf2DLayeredwrite(v, s, x, y, z, mode);
    case CUBE: return surfCubemapwrite(v, s, x, y, z, mode);
    default: return surfCubemapLayeredwrite(v, s, x, y, z, mode);
  }
}
__host__ __device__ int3 place(int index, int size) { return {(index % 13 - 2) * size, index % 11 - 1, index % 8 - 1}; }

template <class T, cudaSurfaceBoundaryMode mode> __global__ void reads(cudaSurfaceObject_t s, Kind kind, T* out) {
  int3 p = place(threadIdx.x, sizeof(T));
  out[threadIdx.x] = read<T>(s, kind, p.x, p.y, p.z, mode);
}
template <class T, cudaSurfaceBoundaryMode mode> __global__ void writes(cudaSurfaceObject_t s, Kind kind, const T* in) {
  for (int index = 0; index < THREADS; index++) {
    int3 p = place(index, sizeof(T));
    write(in[index], s, kind, p.x, p.y, p.z, mode);
    __threadfence();
  }
}
__global__ void reduces(cudaSurfaceObject_t s) {
  int x = threadIdx.x % 10 * 4, value = threadIdx.x * 0x9E3779B9u;
#define REDUCE(form, x, y) asm volatile("sured." form " [%0, {%1, %2}], %3;" ::"l"(s), "r"(x), "r"(y), "r"(value))
  REDUCE("b.add.2d.u32.zero", x, 0); REDUCE("b.min.2d.s32.clamp", x, 1); REDUCE("b.max.2d.u32.zero", x, 2);
  REDUCE("b.and.2d.b32.zero", x, 3); REDUCE("b.or.2d.b32.zero", x, 4); REDUCE("p.add.2d.b32.zero", x / 4, 5);
  REDUCE("p.min.2d.b32.clamp", x / 4, 6);
  asm volatile("sured.b.add.2d.u64.zero [%0, {%1, %2}], %3;" ::"l"(s), "r"(x & ~7), "r"(7), "l"(value * 77777ll));
}
__global__ void formatted(cudaSurfaceObject_t s, bool floats) {
  int index = threadIdx.x;
  auto value = [&](int channel) { return floats ? __float_as_int((index - 24) / 31.f + channel / 7.f) : (index - 24) * (channel * channel * 400 + 9); };
  asm volatile("sust.p.2d.v4.b32.zero [%0, {%1, %2}], {%3, %4, %5, %6};" ::"l"(s), "r"(index % 9), "r"(index / 9),
               "r"(value(0)), "r"(value(1)), "r"(value(2)), "r"(value(3)));
}
__global__ void query(cudaSurfaceObject_t s, int* out) {
#define ASK(index, what) asm volatile("suq." what ".b32 %0, [%1];" : "=r"(out[index]) : "l"(s))
#ifndef NO_QUERY
  ASK(0, "width"); ASK(1, "height"); ASK(2, "depth"); ASK(3, "array_size");
#endif
}
__global__ void faulty(cudaSurfaceObject_t s, int which, int* out) {
  if (which == 0) *out = surf2Dread<int>(s, W * 4, 0);
  if (which == 1) surf2Dwrite(1, s, 0, -1);
  if (which == 2) *out = surf2Dread<int>(s, 2, 0);
  if (which == 3) *out = surf2Dread<int>(s + 8, 4, 0);
  if (which == 4) *out = tex2D<int>(s, 4, 0);
}

struct Surface {
  cudaArray_t array;
  cudaSurfaceObject_t object;
  cudaExtent extent;
  size_t row;
  std::vector<unsigned char> bytes;
  Surface(Kind kind, cudaChannelFormatDesc format) {
    const size_t heights[] = {0, H, H, 0, H, H, H}, depths[] = {0, 0, 5, 3, 3, 6, 12};
    const unsigned flags[] = {0, 0, 0, cudaArrayLayered, cudaArrayLayered, cudaArrayCubemap, cudaArrayCubemap | cudaArrayLayered};
    CHECK(cudaMalloc3DArray(&array, &format, {W, heights[kind], depths[kind]}, flags[kind] | cudaArraySurfaceLoadStore));
    extent = {W, std::max<size_t>(heights[kind], 1), std::max<size_t>(depths[kind], 1)};
    row = W * (format.x + format.y + format.z + format.w) / 8;
    bytes.resize(row * extent.height * extent.depth);
    for (size_t index = 0; index < bytes.size(); index++) bytes[index] = index * 7 + index / 256 + 1;
    cudaMemcpy3DParms copy{nullptr, {}, {bytes.data(), row, W, extent.height}, array, {}, {}, extent, cudaMemcpyDefault};
    CHECK(cudaMemcpy3D(&copy));
    cudaResourceDesc resource{};
    resource.res.array.array = array;
    CHECK(cudaCreateSurfaceObject(&object, &resource));
  }
  const std::vector<unsigned char>& fetch() {
    cudaMemcpy3DParms copy{array, {}, {}, nullptr, {}, {bytes.data(), row, W, extent.height}, extent, cudaMemcpyDefault};
    CHECK(cudaMemcpy3D(&copy));
    return bytes;
  }
  void print(const char* label, size_t first, size_t size) {
    printf("%s ", label), fetch();
    for (size_t index = first; index < first + size; index++) printf("%02x", bytes[index]);
    printf("\n");
  }
  // Where an access goes in `bytes`, or -1.
  long offset(int3 p, Kind kind, int size, bool clamps) const {
    if (kind == LINE || kind == LINES) p.y = 0;
    if (kind == LINE || kind == PLANE) p.z = 0;
    if (kind >= LINES && p.z < 0) p.z = 1 << 30;  // a layer has no sign
    int3 in{std::clamp(p.x, 0, int(row) - size), std::clamp(p.y, 0, int(extent.height) - 1), std::clamp(p.z, 0, int(extent.depth) - 1)};
    return clamps || (in.x == p.x && in.y == p.y && in.z == p.z) ? (in.z * extent.height + in.y) * row + in.x : -1;
  }
  ~Surface() { cudaDestroySurfaceObject(object), cudaFreeArray(array); }
};

static void* buffer;
template <class T, cudaSurfaceBoundaryMode mode> void both_ways(Kind kind, cudaChannelFormatDesc format) {
  Surface surface(kind, format);
  reads<T, mode><<<1, THREADS>>>(surface.object, kind, (T*)buffer);
  CHECK(cudaDeviceSynchronize());
  auto expected = surface.bytes;
  int wrong = 0;
  for (int index = 0; index < THREADS; index++) {
    long at = surface.offset(place(index, sizeof(T)), kind, sizeof(T), mode == cudaBoundaryModeClamp);
    T zero{};
    wrong += memcmp((T*)buffer + index, at < 0 ? (void*)&zero : &surface.bytes[at], sizeof(T)) != 0;
    memset((T*)buffer + index, index, sizeof(T));
    if (at >= 0) memset(&expected[at], index, sizeof(T));
  }
  writes<T, mode><<<1, 1>>>(surface.object, kind, (T*)buffer);
  printf(" %d", wrong + (surface.fetch() != expected));
}
template <class T, class Stored = T> void exercise(const char* name) {
  printf("%s, wrong:", name);
  for (int kind = LINE; kind <= CUBES; kind++) {
    both_ways<T, cudaBoundaryModeZero>(Kind(kind), cudaCreateChannelDesc<Stored>());
    both_ways<T, cudaBoundaryModeClamp>(Kind(kind), cudaCreateChannelDesc<Stored>());
  }
  printf("\n");
}

int main(int count, char** arguments) {
  cudaMallocManaged(&buffer, THREADS * 16);
  if (count > 1) {
    Surface surface(PLANE, cudaCreateChannelDesc<int>());
    faulty<<<1, 1>>>(surface.object, atoi(arguments[1]), (int*)buffer);
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
    return 0;
  }
  exercise<float4>("float4");
  exercise<unsigned char, int>("uchar of int"), exercise<int2, short>("int2 of short");
  for (int kind = LINE; kind <= CUBES; kind++) {
    Surface surface(Kind(kind), cudaCreateChannelDesc<int>());
    int* out = (int*)buffer;
    query<<<1, 1>>>(surface.object, out);
    CHECK(cudaDeviceSynchronize());
    printf("query %d: %d %d %d %d\n", kind, out[0], out[1], out[2], out[3]);
  }
  for (auto format : {cudaCreateChannelDesc<int>(), cudaCreateChannelDesc<unsigned>()}) {
    Surface surface(PLANE, format);
    reduces<<<1, 20>>>(surface.object);
    surface.print("reduce", 0, surface.bytes.size());
  }
  const cudaChannelFormatDesc formats[] = {
      cudaCreateChannelDesc<uchar4>(), cudaCreateChannelDesc<short2>(), cudaCreateChannelDesc<int>(),
      cudaCreateChannelDesc<float2>(), cudaCreateChannelDescHalf4(), {8, 8, 8, 8, cudaChannelFormatKindUnsignedNormalized8X4},
      {16, 16, 0, 0, cudaChannelFormatKindSignedNormalized16X2}};
  for (auto format : formats) {
    Surface surface(PLANE, format);
    formatted<<<1, 72>>>(surface.object, format.f >= cudaChannelFormatKindFloat);
    surface.print("formatted", 3 * surface.row + surface.row / W * 3, surface.row / W);  // by thread 30
  }
}
