# find_package(hip), in the folder that home.py lays out.
get_filename_component(HIP_PACKAGE_PREFIX_DIR "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(HIP_PLATFORM amd)
set(HIP_COMPILER clang)
set(HIP_RUNTIME rocclr)
foreach(_prefix hip HIP)
  set(${_prefix}_INCLUDE_DIR "${HIP_PACKAGE_PREFIX_DIR}/include")
  set(${_prefix}_INCLUDE_DIRS "${HIP_PACKAGE_PREFIX_DIR}/include")
  set(${_prefix}_LIB_INSTALL_DIR "${HIP_PACKAGE_PREFIX_DIR}/lib")
  set(${_prefix}_BIN_INSTALL_DIR "${HIP_PACKAGE_PREFIX_DIR}/bin")
  set(${_prefix}_HIPCC_EXECUTABLE "${HIP_PACKAGE_PREFIX_DIR}/bin/hipcc")
  set(${_prefix}_HIPCONFIG_EXECUTABLE "${HIP_PACKAGE_PREFIX_DIR}/bin/hipconfig")
  set(${_prefix}_LIBRARIES hip::host hip::device)
endforeach()
if(TARGET hip::host)
  return()
endif()

add_library(hip::amdhip64 SHARED IMPORTED)
set_target_properties(hip::amdhip64 PROPERTIES
  IMPORTED_LOCATION "${hip_LIB_INSTALL_DIR}/libamdhip64.so"
  INTERFACE_INCLUDE_DIRECTORIES "${hip_INCLUDE_DIR}"
  INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1
  # The libraries were built on the host, whose C library may be newer than the compiler's.
  INTERFACE_LINK_OPTIONS LINKER:--allow-shlib-undefined)
add_library(hip::host INTERFACE IMPORTED)
target_link_libraries(hip::host INTERFACE hip::amdhip64)

# With this one, C++ sources are compiled as HIP.
add_library(hip::device INTERFACE IMPORTED)
target_link_libraries(hip::device INTERFACE hip::host)
if(NOT GPU_TARGETS)
  set(GPU_TARGETS "${AMDGPU_TARGETS}")
endif()
if(NOT GPU_TARGETS)
  execute_process(COMMAND "${hip_BIN_INSTALL_DIR}/rocm_agent_enumerator" -t GPU OUTPUT_VARIABLE _agents)
  string(REGEX MATCH "gfx[1-9][0-9a-f]+" GPU_TARGETS "${_agents}")
endif()
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE _targets)
target_compile_options(hip::device INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-xhip;${_targets}>")
target_link_options(hip::device INTERFACE "$<$<LINK_LANGUAGE:CXX>:--hip-link;${_targets}>")
