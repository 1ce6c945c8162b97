cmake_minimum_required(VERSION 3.18)
project(small_tests NONE)
enable_testing()

# UNITS is the program that units.cu was built into.
foreach(number RANGE 199)
  add_test(NAME unit_${number} COMMAND ${UNITS} ${number})
endforeach()
