# Libraries that tests load into a workload. They link against nothing, so either C library can load them.

add_custom_target(workload_libraries)
foreach(name musl_shim other_profiler)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${name}.cpp)
  target_compile_options(${name} PRIVATE -O1 -fno-exceptions -fno-stack-protector)
  target_link_options(${name} PRIVATE -nostdlib)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/workloads/native)
  add_dependencies(workload_libraries ${name})
endforeach()

# Only so that the linter sees it. scripts/setup-guest.sh builds it.
add_library(launcher OBJECT EXCLUDE_FROM_ALL launcher.cpp)

# These are ordinary libraries. The first goes into usbmuxd.
foreach(name usb_stand_in small_thread busy_thread)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${name}.cpp)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/workloads/native)
  add_dependencies(workload_libraries ${name})
endforeach()
