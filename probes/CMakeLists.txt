# Code that runs inside a target. It links against nothing, so one build loads under glibc and under musl.

add_subdirectory(arch)
add_subdirectory(wire)
add_subdirectory(php)

add_library(probe_options INTERFACE)
target_compile_options(probe_options INTERFACE -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics
                                               -fno-stack-protector -fvisibility=hidden -U_FORTIFY_SOURCE)
if(HOTPROBE_ARCH STREQUAL arm64)
  # Otherwise each atomic operation is a call into libgcc.
  target_compile_options(probe_options INTERFACE -mno-outline-atomics)
endif()
target_include_directories(probe_options INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(probe_options INTERFACE probe_arch)
target_link_options(probe_options INTERFACE -nostdlib -s -Wl,-z,noexecstack)

file(GLOB clr_sources CONFIGURE_DEPENDS clr/*.cpp arch/${HOTPROBE_ARCH}/*.cpp)
add_library(clr_probe MODULE ${clr_sources})
target_link_libraries(clr_probe PRIVATE probe_options)
# Any other exported symbol could pin the library, and lazy binding is not safe in a signal handler.
target_link_options(clr_probe PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/clr/exports.map
                                      -Wl,-z,now -Wl,-z,relro)
set_target_properties(clr_probe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/probes)

add_executable(holder holder/holder.cpp)
target_link_libraries(holder PRIVATE probe_options)
target_link_options(holder PRIVATE -static)
set_target_properties(holder PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/probes)
