// Samples textures of every kind and prints a digest for each. Given a file name, it also writes all the data there.
// The variable ONLY picks the cases whose names start with it.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#define CHECK(call) \
  if (cudaError_t error = (call)) printf("line %d: %s\n", __LINE__, cudaGetErrorName(error))

enum Form {
  FETCH, LINE, PLANE, VOLUME, LINES, PLANES, CUBE, CUBES, GATHER, GATHER_LAYER, GATHER_CUBE, WHOLE_LINE, WHOLE_PLANE,
  WHOLE_VOLUME, OFFSET, GATHER_OFFSET, HALVES, PAIRS, LINE_LEVEL, PLANE_LEVEL, VOLUME_LEVEL, PLANES_LEVEL, CUBE_LEVEL,
  LINE_GRADIENT, PLANE_GRADIENT, VOLUME_GRADIENT, CUBE_GRADIENT, SPARSE, COMPARE
};
struct Point { float x, y, z, level, dx[4], dy[4]; int layer; };

#define TEX(opcode, operands)                                                                                      \
  asm volatile(opcode " {%0, %1, %2, %3}, " operands ";" : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w)              \
               : "l"(texture), "f"(p.x), "f"(p.y), "f"(p.z), "f"(p.level), "r"(p.layer), "r"(int(p.x)),            \
                 "r"(int(p.y)), "r"(int(p.z)), "f"(p.dx[0]), "f"(p.dx[1]), "f"(p.dx[2]), "f"(p.dy[0]),             \
                 "f"(p.dy[1]), "f"(p.dy[2]), "r"(int(threadIdx.x % 16) - 8), "r"(int(threadIdx.x / 8 % 16) - 8))
#define FORM(name, opcode, operands) if constexpr (form == name) TEX(opcode, operands)

template <Form form> __global__ void sample(cudaTextureObject_t texture, const Point* points, uint4* results) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  Point p = points[index];
  uint4 r{};
  FORM(FETCH, "tex.1d.v4.f32.s32", "[%4, {%10}]");
  FORM(LINE, "tex.1d.v4.f32.f32", "[%4, {%5}]");
  FORM(PLANE, "tex.2d.v4.f32.f32", "[%4, {%5, %6}]");
  FORM(VOLUME, "tex.3d.v4.f32.f32", "[%4, {%5, %6, %7, %7}]");
  FORM(LINES, "tex.a1d.v4.f32.f32", "[%4, {%9, %5}]");
  FORM(PLANES, "tex.a2d.v4.f32.f32", "[%4, {%9, %5, %6, %6}]");
  FORM(CUBE, "tex.cube.v4.f32.f32", "[%4, {%5, %6, %7, %7}]");
  FORM(CUBES, "tex.acube.v4.f32.f32", "[%4, {%9, %5, %6, %7}]");
  FORM(GATHER, "tld4.g.2d.v4.f32.f32", "[%4, {%5, %6}]");
  FORM(GATHER_LAYER, "tld4.a.a2d.v4.f32.f32", "[%4, {%9, %5, %6, %6}]");
  FORM(GATHER_CUBE, "tld4.r.cube.v4.f32.f32", "[%4, {%5, %6, %7, %7}]");
  FORM(WHOLE_LINE, "tex.1d.v4.f32.s32", "[%4, {%10}]");
  FORM(WHOLE_PLANE, "tex.2d.v4.f32.s32", "[%4, {%10, %11}]");
  FORM(WHOLE_VOLUME, "tex.3d.v4.f32.s32", "[%4, {%10, %11, %12, %12}]");
  FORM(OFFSET, "tex.2d.v4.f32.f32", "[%4, {%5, %6}], {%19, %20}");
  FORM(GATHER_OFFSET, "tld4.r.2d.v4.f32.f32", "[%4, {%5, %6}], {%19, %20}");
  FORM(LINE_LEVEL, "tex.level.1d.v4.f32.f32", "[%4, {%5}], %8");
  FORM(PLANE_LEVEL, "tex.level.2d.v4.f32.f32", "[%4, {%5, %6}], %8");
  FORM(VOLUME_LEVEL, "tex.level.3d.v4.f32.f32", "[%4, {%5, %6, %7, %7}], %8");
  FORM(PLANES_LEVEL, "tex.level.a2d.v4.f32.f32", "[%4, {%9, %5, %6, %6}], %8");
  FORM(CUBE_LEVEL, "tex.level.cube.v4.f32.f32", "[%4, {%5, %6, %7, %7}], %8");
  FORM(LINE_GRADIENT, "tex.grad.1d.v4.f32.f32", "[%4, {%5}], {%13}, {%16}");
  FORM(PLANE_GRADIENT, "tex.grad.2d.v4.f32.f32", "[%4, {%5, %6}], {%13, %14}, {%16, %17}");
  FORM(VOLUME_GRADIENT, "tex.grad.3d.v4.f32.f32", "[%4, {%5, %6, %7, %7}], {%13, %14, %15, %15}, {%16, %17, %18, %18}");
  FORM(CUBE_GRADIENT, "tex.grad.cube.v4.f32.f32", "[%4, {%5, %6, %7, %7}], {%13, %14, %15, %15}, {%16, %17, %18, %18}");
  FORM(COMPARE, "tex.2d.v4.f32.f32", "[%4, {%5, %6}], %7");
  if constexpr (form == HALVES)
    asm volatile("{ .reg .f16 h<4>; tex.2d.v4.f16.f32 {h0, h1, h2, h3}, [%2, {%3, %4}]; mov.b32 %0, {h0, h1}; mov.b32 %1, {h2, h3}; }"
                 : "=r"(r.x), "=r"(r.y) : "l"(texture), "f"(p.x), "f"(p.y));
  if constexpr (form == PAIRS)
    asm volatile("tex.2d.v2.f16x2.f32 {%0, %1}, [%2, {%3, %4}];" : "=r"(r.x), "=r"(r.y) : "l"(texture), "f"(p.x), "f"(p.y));
  if constexpr (form == SPARSE) {
    bool resident;
    r.x = __float_as_uint(tex2D<float>(texture, p.x, p.y, &resident));
    r.y = resident;
  }
  results[index] = r;
}

static uint32_t state;
static uint32_t random_bits() {
  state = state * 1664525u + 1013904223u;
  uint32_t mixed = (state ^ state >> 15) * 2246822519u;
  return mixed ^ mixed >> 13;
}
static float between(float low, float high) { return float(low + (double(high) - low) * (random_bits() >> 8) / (1 << 24)); }
static uint32_t bits_of(float value) { uint32_t bits; memcpy(&bits, &value, 4); return bits; }

struct Format { const char* name; cudaChannelFormatKind kind; int bits, channels; bool normalized; };
constexpr auto FLOAT = cudaChannelFormatKindFloat, SIGNED = cudaChannelFormatKindSigned, UNSIGNED = cudaChannelFormatKindUnsigned;
const Format FLOAT4{"float4", FLOAT, 32, 4}, HALF4{"half4", FLOAT, 16, 4}, UNORM8{"unorm8x4", UNSIGNED, 8, 4, true};
const Format FILTERABLE[] = {
    FLOAT4, HALF4, UNORM8, {"float", FLOAT, 32, 1}, {"half2", FLOAT, 16, 2}, {"unorm8", UNSIGNED, 8, 1, true},
    {"snorm8x4", SIGNED, 8, 4, true}, {"unorm16x4", UNSIGNED, 16, 4, true}, {"snorm16x4", SIGNED, 16, 4, true},
    {"own unorm8x2", cudaChannelFormatKindUnsignedNormalized8X2, 8, 2, true},
    {"own snorm16", cudaChannelFormatKindSignedNormalized16X1, 16, 1, true}};
const Format WHOLE[] = {{"u8x2", UNSIGNED, 8, 2}, {"s8x4", SIGNED, 8, 4}, {"u16", UNSIGNED, 16, 1},
                        {"s16x2", SIGNED, 16, 2}, {"u32x4", UNSIGNED, 32, 4}, {"s32", SIGNED, 32, 1}};

using Texels = std::function<uint32_t(int level, int texel, int channel)>;
static Texels noise(Format format, int spread = 4) {
  return [=](int, int, int) -> uint32_t {
    uint32_t bits = random_bits(), exponent = random_bits() % spread - spread / 2;
    if (format.kind != FLOAT) return bits;
    return format.bits == 32 ? (bits & 0x807FFFFF) | (127 + exponent) << 23 : (bits & 0x83FF) | (15 + exponent) << 10;
  };
}
static Texels extremes(Format format) {
  return [=](int, int, int) -> uint32_t {
    uint32_t top = format.bits == 32 ? 255 : 31, fraction = format.bits == 32 ? 23 : 10;
    uint32_t exponents[] = {0, 0, 0, 1, 1, 2, top - 1, top}, size = random_bits() % 3 ? random_bits() % (1 << fraction) : 0;
    return size | exponents[random_bits() % 8] << fraction | random_bits() % 2 << (format.bits - 1);
  };
}

struct Setup {
  Format format = FLOAT4;
  int width = 13, height = 0, depth = 0, levels = 0;
  unsigned flags = 0;
  cudaResourceType type = cudaResourceTypeArray;
  cudaTextureDesc how{};
  Texels texels;
  std::function<Point(int)> points;
  int count = 512;
};

static FILE* raw;
static void keep(const void* data, uint32_t size) {
  if (raw) fwrite(&size, 4, 1, raw), fwrite(data, 1, size, raw);
}

static Point anywhere(const Setup& s) {
  auto along = [&](int size) {
    float x = random_bits() % 4 ? between(-1.2f, 2.2f) : between(0, 1);
    if (random_bits() % 8 == 0) return s.how.normalizedCoords ? floorf(x * size * 2) / (size * 2) : floorf(x * size * 2) / 2;
    return s.how.normalizedCoords ? x : x * size;
  };
  Point p{along(s.width), along(std::max(s.height, 1)), along(std::max(s.depth, 1)), between(-1, s.levels + 1)};
  if (s.flags & cudaArrayCubemap) p.x -= 0.5f, p.y -= 0.5f, p.z = between(-1.7f, 1.7f);
  if (s.flags & cudaArrayCubemap && random_bits() % 8 == 0) (random_bits() % 2 ? p.x : p.y) = random_bits() % 2 ? p.z : -p.z;
  float scale = ldexpf(1, -int(random_bits() % 7));
  for (int axis = 0; axis < 3; axis++) p.dx[axis] = between(-scale, scale), p.dy[axis] = between(-scale, scale);
  p.layer = int(random_bits() % 6) - 1;
  return p;
}

template <Form form> void run(std::string name, Setup s) {
  if (getenv("ONLY") && name.rfind(getenv("ONLY"), 0)) return;
  state = 1;
  for (char letter : name) state = state * 31 + letter;
  const Format f = s.format;
  cudaChannelFormatDesc channels{f.bits, f.channels > 1 ? f.bits : 0, f.channels > 2 ? f.bits : 0, f.channels > 2 ? f.bits : 0, f.kind};
  size_t texel_bytes = f.bits / 8 * f.channels;
  cudaResourceDesc resource{};
  resource.resType = s.levels ? cudaResourceTypeMipmappedArray : s.type;
  cudaExtent extent = make_cudaExtent(s.width, s.height, s.depth);
  cudaArray_t array = nullptr;
  void* memory = nullptr;
  if (s.levels) { CHECK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &channels, extent, s.levels, s.flags)); }
  else if (s.type == cudaResourceTypeArray) { CHECK(cudaMalloc3DArray(&array, &channels, extent, s.flags)); resource.res.array.array = array; }
  std::vector<char> all;
  for (int level = 0; level < std::max(s.levels, 1); level++) {
    size_t width = std::max(s.width >> level, 1), height = std::max(s.height >> level, 1);
    size_t depth = std::max(s.flags & (cudaArrayLayered | cudaArrayCubemap) ? s.depth : s.depth >> level, 1);
    std::vector<char> bytes(width * height * depth * texel_bytes);
    Texels texels = s.texels ? s.texels : noise(f);
    for (size_t index = 0; index < bytes.size() * 8 / f.bits; index++) {
      uint32_t value = texels(level, index / f.channels, index % f.channels);
      memcpy(&bytes[index * f.bits / 8], &value, f.bits / 8);
    }
    all.insert(all.end(), bytes.begin(), bytes.end());
    size_t row = width * texel_bytes, pitch;
    if (s.type != cudaResourceTypeArray) {
      CHECK(cudaMallocPitch(&memory, &pitch, row, height));
      CHECK(cudaMemcpy2D(memory, pitch, bytes.data(), row, row, height, cudaMemcpyHostToDevice));
      if (s.type == cudaResourceTypeLinear) resource.res.linear = {memory, channels, row};
      else resource.res.pitch2D = {memory, channels, width, height, pitch};
      continue;
    }
    if (s.levels) CHECK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    cudaMemcpy3DParms copy{};
    copy.srcPtr = make_cudaPitchedPtr(bytes.data(), row, width, height);
    copy.dstArray = array, copy.extent = make_cudaExtent(width, height, depth), copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
  }
  s.how.readMode = f.normalized ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
  cudaTextureObject_t texture = 0;
  if (cudaError_t error = cudaCreateTextureObject(&texture, &resource, &s.how, nullptr)) {
    printf("%s: %s\n", name.c_str(), cudaGetErrorName(error));
    return;
  }
  static Point* points;
  static uint4* results;
  if (!points) cudaMallocManaged(&points, sizeof(Point) << 16), cudaMallocManaged(&results, 16 << 16);
  for (int index = 0; index < s.count; index++) points[index] = s.points ? s.points(index) : anywhere(s);
  sample<form><<<s.count / 128, 128>>>(texture, points, results);
  CHECK(cudaDeviceSynchronize());
  unsigned long long hash = 14695981039346656037ull;
  for (int index = 0; index < s.count * 16; index++) hash = (hash ^ ((unsigned char*)results)[index]) * 1099511628211ull;
  printf("%s: %012llx\n", name.c_str(), hash >> 16);
  keep(name.data(), name.size()), keep(all.data(), all.size()), keep(points, s.count * sizeof(Point)), keep(results, s.count * 16);
  CHECK(cudaDestroyTextureObject(texture));
  CHECK(s.levels ? cudaFreeMipmappedArray(resource.res.mipmap.mipmap) : memory ? cudaFree(memory) : cudaFreeArray(array));
}

static Setup setup(Format format, int width, int height, int depth, bool linear, int mode = cudaAddressModeClamp, bool normalized = false) {
  Setup s{format, width, height, depth};
  s.how.filterMode = linear ? cudaFilterModeLinear : cudaFilterModePoint;
  s.how.addressMode[0] = s.how.addressMode[1] = s.how.addressMode[2] = cudaTextureAddressMode(mode);
  s.how.normalizedCoords = normalized;
  return s;
}
static std::string text(int number) { return " " + std::to_string(number); }

// One texel is 1 in each channel, so the results are the weights themselves.
static void weights() {
  Setup s = setup(FLOAT4, 2, 2, 0, true);
  s.texels = [](int, int texel, int channel) { return bits_of(texel == channel); };
  s.count = 1 << 16, s.points = [](int index) { return Point{0.5f + index % 256 / 256.f, 0.5f + index / 256 / 256.f}; };
  run<PLANE>("weights in a plane", s);
  s.count = 8192, s.points = [](int index) { return Point{0.5f + index / 8192.f, 0.5f}; };
  run<PLANE>("weights in fine steps", s);
  s.depth = 2, s.points = [](int index) { state = index; return Point{between(.5, 1.5), between(.5, 1.5), between(.5, 1.5)}; };
  run<VOLUME>("weights in front", s);
  s.texels = [](int, int texel, int channel) { return bits_of(texel == channel + 4); };
  run<VOLUME>("weights behind", s);
  for (Format f : {FILTERABLE[5], Format{"snorm8", SIGNED, 8, 1, true}, Format{"snorm16", SIGNED, 16, 1, true}}) {
    s = setup(f, 16, 0, 0, true), s.count = 4096;
    s.texels = [](int, int texel, int) { const int values[] = {0, 1, 0, -1, 0, 127, -127, -128, 0, 32767, -32767, -32768, 100, 101, 64, 0}; return values[texel]; };
    s.points = [](int index) { return Point{0.5f + index / 256.f}; };
    run<LINE>(std::string("steps of ") + f.name, s);
  }
  for (int width : {3, 100, 1000, 4096, 10000, 50001})
    for (int mode = 0; mode < 4; mode++)
      for (int kind = 0; kind < 3; kind++) {
        s = setup({"float", FLOAT, 32, 1}, width, 0, 0, kind > 0, mode, kind < 2);
        s.texels = [](int, int texel, int) { return bits_of(texel); };
        s.count = 2048;
        if (kind < 2 || mode == 1) run<LINE>("ramp" + text(width) + text(mode) + text(kind), s);
      }
  for (int mode = 0; mode < 4; mode++)
    for (int kind = 0; kind < 4; kind++) {
      s = setup({"float", FLOAT, 32, 1}, 13, 0, 0, kind & 1, mode, kind & 2);
      s.texels = [](int, int texel, int) { return bits_of(texel + 1); };
      s.count = 128, s.points = [](int index) {
        const float odd[] = {NAN, INFINITY, 0, 1e-42f, 1e-30f, 1e-9f, 1e30f, 1, 2, 0.99999994f};
        return Point{(index % 2 ? -1 : 1) * (index < 20 ? odd[index / 2] : ldexpf(1.37f, index / 2 - 32))};
      };
      run<LINE>("odd coordinates" + text(mode) + text(kind), s);
    }
}

static void formats() {
  for (Format f : FILTERABLE) {
    Setup s = setup(f, 13, 7, 0, true);
    s.count = 2048, s.points = [](int) { return Point{between(0, 13), between(0, 7), between(0, 5)}; };
    run<PLANE>(std::string("blend ") + f.name, s);
    run<HALVES>(std::string("halves ") + f.name, s);
    s.depth = 5;
    run<VOLUME>(std::string("blend volume ") + f.name, s);
    s.height = s.depth = 0;
    run<LINE>(std::string("blend line ") + f.name, s);
    s = setup(f, 64, 16, 0, false, cudaAddressModeBorder);
    s.count = 2048;
    s.how.borderColor[0] = 0.3f, s.how.borderColor[1] = -0.7f, s.how.borderColor[2] = 1.9f, s.how.borderColor[3] = 0.123f;
    run<PLANE>(std::string("point ") + f.name, s);
    run<GATHER>(std::string("gather ") + f.name, s);
    s.how.filterMode = cudaFilterModeLinear;
    run<PLANE>(std::string("border ") + f.name, s);
    s = setup(f, 100, 0, 0, false), s.type = cudaResourceTypeLinear;
    run<FETCH>(std::string("fetch ") + f.name, s);
  }
  for (Format f : {FLOAT4, HALF4})
    for (int kind = 0; kind < 4; kind++) {
      Setup s = setup(f, 64, kind == 1 ? 0 : 16, 0, kind > 0);
      s.texels = kind < 3 ? extremes(f) : noise(f, 28), s.count = 2048;
      s.points = [](int index) { return Point{index % 4 ? between(0, 64) : index / 4 % 64 + 0.5f, between(0, 16)}; };
      run<PLANE>(std::string("extremes ") + f.name + text(kind), s);
    }
  for (Format f : WHOLE) {
    Setup s = setup(f, 13, 7, 0, false, cudaAddressModeBorder);
    s.how.borderColor[0] = 3.7f, s.how.borderColor[1] = -7, s.how.borderColor[2] = 1000, s.how.borderColor[3] = 1;
    run<PLANE>(std::string("point ") + f.name, s);
    run<GATHER>(std::string("gather ") + f.name, s);
    s.height = 0, s.type = cudaResourceTypeLinear;
    run<FETCH>(std::string("fetch ") + f.name, s);
  }
  for (int linear = 0; linear < 2; linear++) {
    Setup s = setup(UNORM8, 256, 0, 0, linear);
    s.how.sRGB = 1, s.texels = [](int, int texel, int channel) { return channel == 1 ? random_bits() : texel; };
    s.points = [](int index) { return Point{index / 2 + (index % 2 ? between(0, 1) : 0.5f)}; };
    run<LINE>("sRGB" + text(linear), s);
  }
  run<PAIRS>("pairs", setup(HALF4, 13, 7, 0, true));
  run<SPARSE>("residency", setup(FLOAT4, 13, 7, 0, false));
}

static void geometries() {
  for (int mode = 0; mode < 4; mode++)
    for (int kind = 0; kind < 4; kind++) {
      std::string suffix = text(mode) + text(kind);
      auto make = [&](int height, int depth, unsigned flags = 0) {
        Setup s = setup(FLOAT4, flags & cudaArrayCubemap ? height : 13, height, depth, kind & 1, mode, kind & 2);
        s.flags = flags;
        return s;
      };
      run<LINE>("line" + suffix, make(0, 0));
      run<PLANE>("plane" + suffix, make(7, 0));
      run<VOLUME>("volume" + suffix, make(7, 5));
      run<LINES>("lines" + suffix, make(0, 3, cudaArrayLayered));
      run<PLANES>("planes" + suffix, make(7, 3, cudaArrayLayered));
      run<GATHER>("gather" + suffix, make(7, 0, cudaArrayTextureGather));
      run<OFFSET>("offset" + suffix, make(7, 0));
      run<CUBE>("cube" + suffix, make(7, 6, cudaArrayCubemap));
      Setup s = make(7, 0);
      s.type = cudaResourceTypePitch2D;
      run<PLANE>("pitched" + suffix, s);
      s = make(7, 0), s.points = [](int) { return Point{between(-5, 20), between(-3, 10)}; };
      run<WHOLE_PLANE>("whole plane" + suffix, s);
      if (mode != 1) continue;
      run<LINE>("plane as line" + suffix, make(7, 0));
      run<PLANE>("line as plane" + suffix, make(0, 0));
      run<WHOLE_LINE>("whole line" + suffix, make(0, 0));
      run<WHOLE_VOLUME>("whole volume" + suffix, make(7, 5));
      run<GATHER_LAYER>("gather layer" + suffix, make(7, 3, cudaArrayLayered));
      run<GATHER_OFFSET>("gather offset" + suffix, make(7, 0));
      run<CUBES>("cubes" + suffix, make(8, 18, cudaArrayCubemap | cudaArrayLayered));
      s = make(4, 6, cudaArrayCubemap), s.count = 2048;
      run<GATHER_CUBE>("gather cube" + suffix, s);
      s.how.seamlessCubemap = 1;
      run<CUBE>("seamless cube" + suffix, s);
      s = make(0, 0), s.type = cudaResourceTypeLinear;
      run<LINE>("buffer as line" + suffix, s);
    }
  Setup s = setup(FLOAT4, 13, 7, 5, true, cudaAddressModeWrap, true);
  s.how.addressMode[1] = cudaAddressModeBorder, s.how.addressMode[2] = cudaAddressModeMirror;
  run<VOLUME>("a mode for each axis", s);
  s = setup(FLOAT4, 13, 7, 0, false);
  run<COMPARE>("depth comparison", s);
}

static void levels() {
  for (int kind = 0; kind < 8; kind++) {
    auto make = [&](int height, int depth, unsigned flags = 0) {
      Setup s = setup(kind == 7 ? UNORM8 : FLOAT4, flags & cudaArrayCubemap ? height : 40, height, depth, kind & 1, cudaAddressModeWrap, true);
      s.flags = flags, s.levels = 5, s.how.maxMipmapLevelClamp = 9;
      s.how.mipmapFilterMode = kind & 2 ? cudaFilterModeLinear : cudaFilterModePoint;
      if (kind == 4 || kind == 6) s.how.mipmapLevelBias = 0.3f, s.how.minMipmapLevelClamp = 0.7f, s.how.maxMipmapLevelClamp = 3.2f;
      if (kind == 5) s.how.maxMipmapLevelClamp = 0;
      return s;
    };
    run<LINE_LEVEL>("level line" + text(kind), make(0, 0));
    run<PLANE_LEVEL>("level plane" + text(kind), make(24, 0));
    run<PLANE>("no level" + text(kind), make(24, 0));
    run<VOLUME_LEVEL>("level volume" + text(kind), make(24, 6));
    run<PLANES_LEVEL>("level planes" + text(kind), make(24, 3, cudaArrayLayered));
    run<CUBE_LEVEL>("level cube" + text(kind), make(16, 6, cudaArrayCubemap));
    if (kind & 1) continue;
    auto numbered = [&](Setup s) { s.texels = [](int level, int, int) { return bits_of(level); }, s.count = 2048; return s; };
    Setup s = numbered(make(24, 0));
    s.count = 8192, s.points = [](int index) { return Point{0.5f, 0.5f, 0, index / 1024.f - 1}; };
    run<PLANE_LEVEL>("level weights" + text(kind), s);
    s.how.disableTrilinearOptimization = 1;
    run<PLANE_LEVEL>("level weights unoptimised" + text(kind), s);
    if (kind != 2) continue;
    for (int plain = 0; plain < 2; plain++) {
      auto graded = [&](Setup s) { s = numbered(s), s.how.disableTrilinearOptimization = plain; return s; };
      run<LINE_GRADIENT>("gradient line" + text(plain), graded(make(0, 0)));
      run<PLANE_GRADIENT>("gradient plane" + text(plain), graded(make(24, 0)));
      run<VOLUME_GRADIENT>("gradient volume" + text(plain), graded(make(24, 6)));
      run<CUBE_GRADIENT>("gradient cube" + text(plain), graded(make(16, 6, cudaArrayCubemap)));
      s = graded(make(32, 0)), s.width = 32;
      s.points = [](int index) { float step = ldexpf(1 + index % 512 / 512.f, index / 512 - 5); return Point{.5, .5, 0, 0, {step}, {0, step}}; };
      run<PLANE_GRADIENT>("gradient along axes" + text(plain), s);
      s.points = [](int index) { return Point{.5, .5, 0, 0, {0.125f, index / 2048.f * 0.25f}}; };
      run<PLANE_GRADIENT>("gradient at an angle" + text(plain), s);
      s.points = [](int index) { return Point{.5, .5, 0, 0, {0.125f}, {index / 2048.f * 0.25f}}; };
      run<PLANE_GRADIENT>("gradients in one direction" + text(plain), s);
    }
    s = make(24, 0), s.how.normalizedCoords = 0, s.how.addressMode[0] = s.how.addressMode[1] = cudaAddressModeClamp;
    run<PLANE_LEVEL>("levels without normalised coordinates", s);
  }
}

int main(int count, char** arguments) {
  if (count > 1) raw = fopen(arguments[1], "wb");
  weights(), formats(), geometries(), levels();
  if (raw) fclose(raw);
}
