// The driver API's arrays and objects, views, queries, and levels of detail from gradients.
#include <cuda.h>
#include <cstdio>

#define CHECK(call) \
  if (int error = (call)) printf("line %d: error %d\n", __LINE__, error)

__managed__ float results[8];
__global__ void look(CUtexObject promoted, CUtexObject whole, CUsurfObject surface) {
  results[0] = tex2D<float>(promoted, 2, 1) * 255, results[1] = tex2D<unsigned char>(whole, 3, 2);
  surf2Dwrite<unsigned char>(99, surface, 1, 0);
}
__global__ void viewed(cudaTextureObject_t texture) {
  int width, layers, levels;
  asm("txq.level.width.b32 %0, [%3], 1; txq.array_size.b32 %1, [%3]; txq.num_mipmap_levels.b32 %2, [%3];"
      : "=r"(width), "=r"(layers), "=r"(levels) : "l"(texture));
  printf("%d %d %d: %.0f %.0f\n", width, layers, levels, tex2DLayeredLod<float>(texture, .5f, .5f, 0, 0),
         tex2DLayeredLod<float>(texture, .5f, .5f, 1, 1));
}
__global__ void graded(cudaTextureObject_t texture) {
  for (float step : {0.0f, 0.0625f, 0.125f, 0.1875f})
    printf("%.0f %.0f\n", 256 * tex2DLayeredGrad<float>(texture, .5f, .5f, 0, {0.125f, step}, {0, 0}),
           256 * tex2DLayeredGrad<float>(texture, .5f, .5f, 0, {0.125f, 0}, {step, 0}));
}

static void through_the_driver() {
  unsigned char bytes[32];
  for (int index = 0; index < 32; index++) bytes[index] = index;
  CUDA_ARRAY3D_DESCRIPTOR shape{8, 4, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  CUarray& array = resource.res.array.hArray;
  CHECK(cuArray3DCreate(&array, &shape));
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = bytes, copy.srcPitch = copy.WidthInBytes = 8;
  copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = array, copy.Height = 4;
  CHECK(cuMemcpy2D(&copy));
  CUDA_TEXTURE_DESC how{};
  CUtexObject promoted, whole;
  CUsurfObject surface;
  CHECK(cuTexObjectCreate(&promoted, &resource, &how, nullptr));
  how.flags = CU_TRSF_READ_AS_INTEGER;
  CHECK(cuTexObjectCreate(&whole, &resource, &how, nullptr));
  CHECK(cuSurfObjectCreate(&surface, &resource));
  look<<<1, 1>>>(promoted, whole, surface);
  CHECK(cuMemcpyAtoH(bytes, array, 0, 3));
  CUDA_ARRAY_DESCRIPTOR plain;
  CHECK(cuArrayGetDescriptor(&plain, array));
  CHECK(cuTexObjectGetTextureDesc(&how, promoted));
  printf("%.0f %.0f, %d %d %d, %zu %d, %u\n", results[0], results[1], bytes[0], bytes[1], bytes[2], plain.Height, plain.Format, how.flags);
  CHECK(cuTexObjectDestroy(promoted)); CHECK(cuTexObjectDestroy(whole)); CHECK(cuSurfObjectDestroy(surface));
  CHECK(cuArrayDestroy(array));
}

// Each texel is its level, plus ten times its layer.
static void with_levels(int anisotropy) {
  auto format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  CHECK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {32, 32, 3}, 5, cudaArrayLayered));
  for (size_t level = 0, side = 32; level < 5; level++, side /= 2) {
    static float texels[3 * 32 * 32];
    for (size_t index = 0; index < 3 * side * side; index++) texels[index] = level + index / (side * side) * 10;
    cudaMemcpy3DParms copy{nullptr, {}, {texels, side * 4, side, side}, nullptr, {}, {}, {side, side, 3}, cudaMemcpyDefault};
    CHECK(cudaGetMipmappedArrayLevel(&copy.dstArray, resource.res.mipmap.mipmap, level));
    CHECK(cudaMemcpy3D(&copy));
  }
  cudaTextureDesc how{};
  how.normalizedCoords = 1, how.mipmapFilterMode = cudaFilterModeLinear, how.maxMipmapLevelClamp = 9, how.maxAnisotropy = anisotropy;
  cudaResourceViewDesc view{cudaResViewFormatFloat1, 32, 32, 3, 1, 3, 1, 2};
  cudaTextureObject_t all, part;
  CHECK(cudaCreateTextureObject(&all, &resource, &how, nullptr));
  CHECK(cudaCreateTextureObject(&part, &resource, &how, &view));
  viewed<<<1, 1>>>(part), graded<<<1, 1>>>(all);
  CHECK(cudaDestroyTextureObject(all)); CHECK(cudaDestroyTextureObject(part));
  CHECK(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));
}

int main(int count, char**) {
  cudaFree(nullptr);
  through_the_driver(), with_levels(count > 1 ? 8 : 0);
}
