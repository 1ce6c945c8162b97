#include <hip/hiprtc.h>

#include <string>

#include "libraries.h"

std::string log_of(hiprtcProgram program) {
  size_t size;
  SUCCEEDS(hiprtcGetProgramLogSize(program, &size));
  std::string log(size, 0);
  SUCCEEDS(hiprtcGetProgramLog(program, log.data()));
  return log;
}

int main() {
  const char* source = "#include \"sub/scale.h\"\n__device__ int extra = 100;\n"
                       "template <class T> __global__ void fill(T* x) { x[threadIdx.x] = threadIdx.x * SCALE + extra; }";
  const char *header = "#define SCALE (BASE + 1)", *header_name = "sub/scale.h", *option = "-DBASE=2", *kernel, *variable;
  hiprtcProgram program;
  SUCCEEDS(hiprtcCreateProgram(&program, source, "fill.cu", 1, &header, &header_name));
  SUCCEEDS(hiprtcAddNameExpression(program, "fill<float>"));
  SUCCEEDS(hiprtcAddNameExpression(program, "&extra"));
  EXPECT(hiprtcCompileProgram(program, 0, nullptr) == HIPRTC_ERROR_COMPILATION);
  EXPECT(log_of(program).find("fill.cu:3:") != std::string::npos);
  SUCCEEDS(hiprtcCompileProgram(program, 1, &option));
  printf("%s", log_of(program).c_str());
  SUCCEEDS(hiprtcGetLoweredName(program, "fill<float>", &kernel));
  SUCCEEDS(hiprtcGetLoweredName(program, "&extra", &variable));
  EXPECT(!strcmp(kernel, "_Z4fillIfEvPT_") && !strcmp(variable, "extra"));

  size_t size;
  SUCCEEDS(hiprtcGetCodeSize(program, &size));
  std::string code(size, 0);
  SUCCEEDS(hiprtcGetCode(program, code.data()));
  hipModule_t module;
  hipFunction_t function;
  float* x = managed<float>(3);
  void* arguments[] = {&x};
  OK(hipModuleLoadData(&module, code.data()));
  OK(hipModuleGetFunction(&function, module, kernel));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 3, 1, 1, 0, nullptr, arguments, nullptr));
  EXPECT(holds(x, {100, 103, 106}));
  SUCCEEDS(hiprtcDestroyProgram(&program));
  EXPECT(hiprtcGetCodeSize(program, &size) == HIPRTC_ERROR_INVALID_PROGRAM);
  puts("done");
}
