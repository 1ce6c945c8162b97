// Arrays, their copies, and the objects made from them: what each call answers, good arguments and bad.
#include <cstdio>
#include <cstring>

#define SHOW(...) printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(__VA_ARGS__))

static cudaArray_t array;
static cudaMipmappedArray_t mipmap;
static cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
static int host[4096], back[4096];

static cudaError_t shaped(size_t width, size_t height, size_t depth, unsigned flags = 0) {
  cudaError_t error = cudaMalloc3DArray(&array, &format, {width, height, depth}, flags);
  if (!error) cudaFreeArray(array);
  return error;
}
static cudaError_t formatted(int x, int y, int z, int w, int kind) {
  cudaChannelFormatDesc channels{x, y, z, w, cudaChannelFormatKind(kind)};
  return cudaMallocArray(&array, &channels, 4, 4);
}
static void describe(cudaArray_t array) {
  cudaChannelFormatDesc f{};
  cudaExtent e{};
  unsigned flags = 0;
  SHOW(cudaArrayGetInfo(&f, &e, &flags, array));
  printf("  %d %d %d %d kind %d, %zu x %zu x %zu, flags %u\n", f.x, f.y, f.z, f.w, f.f, e.width, e.height, e.depth, flags);
}
static void contents(cudaArray_t array) {
  cudaMemcpy2DFromArray(back, 32, array, 0, 0, 32, 4, cudaMemcpyDeviceToHost);
  for (int index = 0; index < 32; index++) printf(" %d", back[index]);
  printf("\n");
}

static void allocation() {
  SHOW(shaped(0, 0, 0)); SHOW(shaped(0, 4, 0)); SHOW(shaped(4, 0, 4)); SHOW(shaped(4, 4, 0, cudaArrayLayered));
  SHOW(shaped(131072, 0, 0)); SHOW(shaped(131073, 0, 0)); SHOW(shaped(4, 65536, 0)); SHOW(shaped(4, 65537, 0));
  SHOW(shaped(16384, 2, 2)); SHOW(shaped(16385, 2, 2)); SHOW(shaped(2, 2, 32768)); SHOW(shaped(2, 2, 32769));
  SHOW(shaped(4, 4, 2048, cudaArrayLayered)); SHOW(shaped(4, 4, 2049, cudaArrayLayered));
  SHOW(shaped(4, 5, 6, cudaArrayCubemap)); SHOW(shaped(4, 4, 12, cudaArrayCubemap));
  SHOW(shaped(4, 4, 7, cudaArrayCubemap | cudaArrayLayered)); SHOW(shaped(4, 4, 4, cudaArrayTextureGather));
  SHOW(shaped(4, 0, 0, cudaArrayTextureGather)); SHOW(shaped(32769, 0, 0, cudaArraySurfaceLoadStore));
  SHOW(shaped(4, 4, 0, 0x1000)); SHOW(shaped(16384, 16384, 16384));
  SHOW(formatted(8, 8, 8, 0, 1)); SHOW(formatted(8, 16, 0, 0, 1)); SHOW(formatted(8, 0, 0, 0, 2)); SHOW(formatted(0, 0, 0, 0, 1));
  SHOW(formatted(64, 0, 0, 0, 2)); SHOW(formatted(8, 0, 8, 0, 1)); SHOW(formatted(8, 0, 0, 0, 3)); SHOW(formatted(8, 0, 0, 0, 99));
  SHOW(formatted(16, 0, 0, 0, cudaChannelFormatKindUnsignedNormalized8X1));
  SHOW(formatted(8, 8, 0, 0, cudaChannelFormatKindSignedNormalized8X2)); describe(array);
  SHOW(formatted(16, 16, 0, 0, 2)); describe(array);
  SHOW(cudaMallocArray(&array, nullptr, 4, 4)); SHOW(cudaMallocArray(&array, &format, 4, 4, cudaArrayLayered));
  SHOW(cudaMallocArray(&array, &format, 9, 0, cudaArraySurfaceLoadStore)); describe(array);
  SHOW(cudaFreeArray(nullptr)); SHOW(cudaFreeMipmappedArray(nullptr)); SHOW(cudaGetChannelDesc(&format, nullptr));
  SHOW(cudaMallocMipmappedArray(&mipmap, &format, {20, 6, 3}, 99, cudaArrayLayered));
  SHOW(cudaGetMipmappedArrayLevel(&array, mipmap, 5)); SHOW(cudaGetMipmappedArrayLevel(&array, mipmap, 4)); describe(array);
  SHOW(cudaFreeMipmappedArray(mipmap));
  SHOW(cudaMallocMipmappedArray(&mipmap, &format, {20, 6, 3}, 0));
  SHOW(cudaGetMipmappedArrayLevel(&array, mipmap, 1)); SHOW(cudaGetMipmappedArrayLevel(&array, mipmap, 0)); describe(array);
  size_t widest = 0;
  SHOW(cudaDeviceGetTexture1DLinearMaxWidth(&widest, &format, 0)); printf("  %zu\n", widest);
}

static void copies() {
  cudaArray_t a, b;
  cudaMallocArray(&a, &format, 8, 4), cudaMallocArray(&b, &format, 8, 4);
  for (int index = 0; index < 4096; index++) host[index] = index;
  const auto in = cudaMemcpyHostToDevice, out = cudaMemcpyDeviceToHost, across = cudaMemcpyDeviceToDevice;
  SHOW(cudaMemcpyToArray(a, 0, 0, host, 128, in)); SHOW(cudaMemcpyToArray(b, 0, 0, host + 900, 128, in));
  SHOW(cudaMemcpyToArray(a, 20, 0, host + 100, 60, in)); contents(a);
  SHOW(cudaMemcpyToArrayAsync(a, 4, 3, host + 200, 8, in)); contents(a);
  SHOW(cudaMemcpyFromArray(back, a, 24, 1, 48, out)); printf("  %d %d %d\n", back[0], back[2], back[11]);
  SHOW(cudaMemcpyArrayToArray(b, 8, 0, a, 20, 1, 56)); contents(b);
  SHOW(cudaMemcpy2DToArrayAsync(a, 8, 1, host + 300, 40, 12, 2, in)); contents(a);
  SHOW(cudaMemcpy2DArrayToArray(b, 16, 2, a, 4, 1, 16, 2)); contents(b);
  SHOW(cudaMemcpyToArray(a, 4, 0, host, 128, in)); SHOW(cudaMemcpyToArray(a, 0, 0, host, 8, out));
  SHOW(cudaMemcpy2DToArray(a, 4, 0, host, 32, 32, 1, in)); SHOW(cudaMemcpy2DToArray(a, 0, 1, host, 32, 32, 4, in));
  SHOW(cudaMemcpy2DToArray(a, 0, 0, host, 16, 32, 2, in)); SHOW(cudaMemcpy2DToArray(a, 2, 0, host, 32, 4, 1, in));
  SHOW(cudaMemcpy2DToArray(a, 0, 0, host, 32, 6, 1, in)); SHOW(cudaMemcpy2DToArray(a, 0, 0, host, 32, 0, 1, in));
  SHOW(cudaMemcpy2DToArray(a, 0, 0, host, 32, 32, 1, out)); SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, host, 32, 32, 1, in));
  SHOW(cudaMemcpy2DFromArray(back, 32, a, 0, 0, 32, 1, in)); SHOW(cudaMemcpy2DArrayToArray(a, 0, 0, b, 0, 0, 4, 1, in));
  cudaMemcpy3DParms box{a, {1, 1, 0}, {}, b, {4, 0, 0}, {}, {3, 2, 1}, across};
  SHOW(cudaMemcpy3D(&box));
  box.extent.width = 5; SHOW(cudaMemcpy3D(&box));
  box.extent = {3, 2, 2}; SHOW(cudaMemcpy3D(&box));
  box.extent = {3, 2, 1}, box.srcPtr = {host, 32, 8, 4}; SHOW(cudaMemcpy3D(&box));
  formatted(8, 0, 0, 0, 1), box = {a, {}, {}, array, {}, {}, {1, 1, 1}, across}; SHOW(cudaMemcpy3D(&box));
}

static void objects() {
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaResourceDesc resource{}, found{};
  cudaTextureDesc how{}, asked{};
  cudaResourceViewDesc view{};
  auto create = [&] { return cudaCreateTextureObject(&texture, &resource, &how, nullptr); };
  SHOW(create());
  cudaMallocArray(&resource.res.array.array, &format, 8, 4);
  SHOW(cudaCreateSurfaceObject(&surface, &resource));
  SHOW(cudaCreateTextureObject(&texture, &resource, nullptr, nullptr));
  how.filterMode = cudaFilterModeLinear; SHOW(create());
  how = {}, how.readMode = cudaReadModeNormalizedFloat; SHOW(create());
  how = {}, how.addressMode[1] = cudaTextureAddressMode(7); SHOW(create());
  how = {}, how.addressMode[1] = cudaAddressModeBorder, how.borderColor[2] = 2, how.maxAnisotropy = 4; SHOW(create());
  SHOW(cudaGetTextureObjectResourceDesc(&found, texture)); SHOW(cudaGetTextureObjectTextureDesc(&asked, texture));
  printf("  %d\n", found.res.array.array == resource.res.array.array);
  SHOW(cudaGetTextureObjectResourceViewDesc(&view, texture));
  SHOW(cudaDestroyTextureObject(texture)); SHOW(cudaDestroyTextureObject(0)); SHOW(cudaDestroySurfaceObject(0));
  view = {cudaResViewFormatUnsignedChar4, 8, 4}; SHOW(cudaCreateTextureObject(&texture, &resource, &how, &view));
  SHOW(cudaGetTextureObjectResourceViewDesc(&view, texture)); printf("  %d %zu\n", view.format, view.width);
  view = {cudaResViewFormatUnsignedChar2, 8, 4}; SHOW(cudaCreateTextureObject(&texture, &resource, &how, &view));
  view = {cudaResViewFormatFloat1, 7, 4}; SHOW(cudaCreateTextureObject(&texture, &resource, &how, &view));
  auto floats = cudaCreateChannelDesc<float>();
  cudaMallocArray(&resource.res.array.array, &floats, 8, 4, cudaArraySurfaceLoadStore);
  how = {}, how.readMode = cudaReadModeNormalizedFloat; SHOW(create());
  SHOW(cudaCreateSurfaceObject(&surface, &resource)); SHOW(cudaGetSurfaceObjectResourceDesc(&found, surface));
  printf("  %d\n", found.res.array.array == resource.res.array.array);
  SHOW(cudaDestroySurfaceObject(surface));
  char* memory;
  cudaMalloc(&memory, 4096);
  how = {}, resource.resType = cudaResourceTypeLinear, resource.res.linear = {memory, format, 4096}; SHOW(create());
  SHOW(cudaCreateSurfaceObject(&surface, &resource));
  resource.res.linear = {memory + 16, format, 64}; SHOW(create());
  resource.res.linear = {memory + 256, format, 64}; SHOW(create());
  resource.res.linear = {memory, format, 0}; SHOW(create());
  resource.res.linear = {memory, format, 66}; SHOW(create());
  resource.res.linear = {memory, format, 8192}; SHOW(create());
  resource.res.linear = {nullptr, format, 64}; SHOW(create());
  resource.resType = cudaResourceTypePitch2D, resource.res.pitch2D = {memory, format, 8, 4, 32}; SHOW(create());
  resource.res.pitch2D = {memory, format, 8, 4, 48}; SHOW(create());
  resource.res.pitch2D = {memory, format, 9, 4, 32}; SHOW(create());
  resource.res.pitch2D = {memory, format, 8, 0, 32}; SHOW(create());
  resource.res.pitch2D = {memory + 32, format, 8, 4, 32}; SHOW(create());
  resource.resType = cudaResourceType(9); SHOW(create());
}

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  allocation(), copies(), objects();
}
