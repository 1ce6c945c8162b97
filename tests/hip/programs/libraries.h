// What the programs that call ROCm's libraries share. They have no kernels, so the host's compiler builds them.
#pragma once
#include <cmath>
#include <initializer_list>

#include "check.h"

#define SUCCEEDS(...) EXPECT((__VA_ARGS__) == 0)

template <class T>
T* holding(std::initializer_list<T> values) {
  T* data = managed<T>(values.size());
  memcpy(data, values.begin(), values.size() * sizeof(T));
  return data;
}

// Waits for the device first.
template <class T>
bool holds(const T* data, std::initializer_list<double> values, double tolerance = 0) {
  OK(hipDeviceSynchronize());
  for (double value : values)
    if (!(fabs(*data++ - value) <= tolerance)) return false;
  return true;
}
