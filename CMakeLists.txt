cmake_minimum_required(VERSION 3.25)
# It lies there because the PHP extension's source is shipped, and built, without the rest.
file(STRINGS probes/VERSION version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS probes/VERSION)
project(hotprobe VERSION ${version} LANGUAGES CXX)

set(HOTPROBE_SANITIZE "" CACHE STRING "Value for -fsanitize=; the binary is then not static")
option(HOTPROBE_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(HOTPROBE_UNITY "Compile each library as one unit: quicker from cold, slower after a small edit" ON)
option(HOTPROBE_PORTABLE "Build only the commands that need nothing of Linux" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers)

include(cmake/Libraries.cmake)
if(HOTPROBE_PORTABLE)
  include(cmake/Portable.cmake)
  return()
endif()

# The folder of src/arch and of probes/arch that this build uses.
string(REPLACE aarch64 arm64 HOTPROBE_ARCH ${CMAKE_SYSTEM_PROCESSOR})
if(NOT IS_DIRECTORY ${CMAKE_SOURCE_DIR}/src/arch/${HOTPROBE_ARCH})
  message(FATAL_ERROR "hotprobe has no code for ${HOTPROBE_ARCH}; make portable builds the commands that need none")
endif()
if(HOTPROBE_ARCH STREQUAL arm64)
  # As on x86-64 and on a Mac.
  add_compile_options(-fsigned-char -Wno-psabi)
endif()

add_subdirectory(probes)
hotprobe_add_folders(src)
add_subdirectory(tests)
add_subdirectory(bench)
