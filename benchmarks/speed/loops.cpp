// The work of each kernel, as the plain OpenMP loop that one would write for a CPU.
#include <algorithm>
#include <cmath>
#include <numeric>
#define EACH(i, count) _Pragma("omp parallel for schedule(guided)") for (int i = 0; i < (count); i++)
using std::clamp;

template <class T> static void product(float* c, const T* a, const T* b, int n) {
  EACH(i, n) {
    std::fill_n(c + i * n, n, 0.f);
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i * n + j] += float(a[i * n + k]) * float(b[k * n + j]);
  }
}

static int boards(int start, int n, int row, unsigned columns, unsigned rising, unsigned falling) {
  if (row == n) return 1;
  unsigned untried = ~(columns | rising | falling) & (1u << n) - 1 & (row < 4 ? 1u << (start >> 4 * row & 15) : ~0u);
  int count = 0;
  for (unsigned place; (place = untried & -untried); untried ^= place)
    count += boards(start, n, row + 1, columns | place, (rising | place) << 1, (falling | place) >> 1);
  return count;
}

extern "C" {
void saxpy(float* out, float* x, float* y, int n) { EACH(i, n) out[i] = 2 * x[i] + y[i]; }
void stream4(float* out, float* in, int n) { EACH(i, n) out[i] = 3 * in[i]; }
void stencil(float* out, float* in, int n) {
  EACH(y, n - 2)
    for (int i = y * n + n + 1; i < y * n + 2 * n - 1; i++) out[i] = in[i - 1] + in[i + 1] + in[i - n] + in[i + n];
}
void blur(float* out, float* in, int n) {
  EACH(y, n) for (int x = 0; x < n; x++) {
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
      for (int dx = -2; dx <= 2; dx++) sum += in[clamp(y + dy, 0, n - 1) * n + clamp(x + dx, 0, n - 1)];
    out[y * n + x] = sum;
  }
}
void transpose(float* out, float* in, int n) {
  EACH(band, n / 32) for (int x = 0; x < n; x++)
    for (int y = band * 32; y < band * 32 + 32; y++) out[x * n + y] = in[y * n + x];
}
void product_naive(float* c, float* a, float* b, int n) { product(c, a, b, n); }
void product_tiled(float* c, float* a, float* b, int n) { product(c, a, b, n); }
void reduce_tree(int* out, int* in, int n) { EACH(b, n / 256) out[b] = std::accumulate(in + b * 256, in + b * 256 + 256, 0); }
void reduce_warp(int* out, int* in, int n) { reduce_tree(out, in, n); }
void scan(int* out, int* in, int n) { EACH(b, n / 256) std::partial_sum(in + b * 256, in + b * 256 + 256, out + b * 256); }
void sort_bitonic(int* out, int* in, int n) {
  EACH(b, n / 256) std::sort(out + b * 256, std::copy_n(in + b * 256, 256, out + b * 256));
}
void median_local(int* out, int* in, int n) {
  EACH(i, n) {
    int window[15];
    std::sort(window, std::copy_n(in + i, 15, window));
    out[i] = window[7];
  }
}
void histogram(int* out, int* in, int n) {
  EACH(b, n / 16384) {
    std::fill_n(out + b * 256, 256, 0);
    for (int i = 0; i < 16384; i++) out[b * 256 + (in[b * 16384 + i] & 255)]++;
  }
}
void sparse_rows(float* out, int* column, float* value, int n) {
  EACH(row, n) {
    float sum = 0;
    for (int k = row * 16; k < row * 16 + 8 + row % 9; k++) sum += value[k] * value[column[k]];
    out[row] = sum;
  }
}
void collatz(int* out, int n) {
  EACH(i, n) {
    int steps = 0;
    for (unsigned long v = i; v > 1; steps++) v = v & 1 ? 3 * v + 1 : v / 2;
    out[i] = steps;
  }
}
void mandelbrot(int* out, int n) {
  EACH(i, n * n) {
    float cx = i % n * (3.0f / 1024) - 2, cy = i / n * (3.0f / 1024) - 1.5f, x = 0, y = 0;
    int steps = 0;
    for (; steps < 256 && x * x + y * y < 4; steps++) {
      float next = x * x - y * y + cx;
      y = 2 * x * y + cy, x = next;
    }
    out[i] = steps;
  }
}
void transcendental(float* out, float* in, int n) {
  EACH(i, n) {
    float x = in[i] + 1;
    out[i] = expf(-0.1f * x) * logf(x) + sqrtf(x) / (1 + fabsf(x - 7));
  }
}
void nbody(float* out, float* x, float* y, int n) {
  EACH(i, n) {
    float force = 0;
    for (int j = 0; j < n; j++) {
      float dx = x[j] - x[i], dy = y[j] - y[i], inverse = 1 / sqrtf(dx * dx + dy * dy + 1);
      force += fabsf(dx) * inverse * inverse * inverse;
    }
    out[i] = force;
  }
}
void hash(unsigned* out, int n) {
  EACH(t, 1 << 18) {
    unsigned h = t;
    for (int i = 0; i < n; i++) h = (h ^ h >> 15) * 2246822519u + i, h = h << 13 | h >> 19;
    out[t] = h;
  }
}
void half_axpy(_Float16* out, _Float16* x, _Float16* y, int n) { EACH(i, n) out[i] = 2 * float(x[i]) + float(y[i]); }
void tensor_product(float* c, _Float16* a, _Float16* b, int n) { product(c, a, b, n); }
void queens(int* out, int n) { EACH(i, 1 << 16) out[i] = boards(i, n, 0, 0, 0, 0); }
void binary_search(int* out, int* sorted, int* keys, int n) {
  EACH(i, 1 << 20) out[i] = std::lower_bound(sorted, sorted + n, keys[i]) - sorted;
}
void crc_table(unsigned* out, unsigned char* in, int n) {
  unsigned table[256];
  for (int i = 0; i < 256; i++) {
    table[i] = i;
    for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320u : 0);
  }
  EACH(b, 1 << 10) {
    unsigned* crc = out + b * 256;
    std::fill_n(crc, 256, ~0u);
    for (int i = 0; i < n; i++)
      for (int t = 0; t < 256; t++) crc[t] = table[(crc[t] ^ in[(i << 18) + b * 256 + t]) & 255] ^ crc[t] >> 8;
    for (int t = 0; t < 256; t++) crc[t] = ~crc[t] >> 24;
  }
}
void options_double(double* out, double* price, double* months, int n) {
  EACH(i, n) {
    double spot = price[i] + 70, years = (months[i] + 6) / 12, spread = 0.3 * sqrt(years);
    double d = (log(spot / 100) + 0.065 * years) / spread;
    out[i] = (spot * erfc(-d / sqrt(2.0)) - 100 * exp(-0.02 * years) * erfc((spread - d) / sqrt(2.0))) / 2;
  }
}
void scatter_max(int* out, int* place, int* value, int n) {
  _Pragma("omp parallel for reduction(max : out[:1 << 16])") for (int i = 0; i < n; i++)
    out[place[i]] = std::max(out[place[i]], value[i]);
}
}
