# tests/unit/<library>/*.cpp is one test program for that library, and tests/fuzz/<library>/<name>.cpp is one
# libFuzzer target. Nothing here is part of the default build.

# Optimising the tests' own code would double the time to build them. Link it after host_options.
add_library(unoptimised INTERFACE)
target_compile_options(unoptimised INTERFACE -O0 -U_FORTIFY_SOURCE)

find_package(GTest QUIET)
if(GTest_FOUND)
  enable_testing()
  add_custom_target(unit_tests)
  file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
  foreach(library IN LISTS folders)
    if(NOT TARGET ${library})
      continue()
    endif()
    file(GLOB sources CONFIGURE_DEPENDS unit/${library}/*.cpp)
    add_executable(${library}_test EXCLUDE_FROM_ALL ${sources})
    set_target_properties(${library}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)
    hotprobe_unity(${library}_test)
    target_include_directories(${library}_test PRIVATE unit)
    target_compile_definitions(${library}_test PRIVATE HOTPROBE_SOURCE_DIR="${CMAKE_SOURCE_DIR}")
    target_link_libraries(${library}_test PRIVATE host_options unoptimised ${library} GTest::gmock GTest::gtest_main)
    add_test(NAME ${library} COMMAND ${library}_test --gtest_brief=1)
    add_dependencies(unit_tests ${library}_test)
  endforeach()
endif()

add_custom_target(fuzzers)
file(GLOB fuzz_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fuzz fuzz/*/*.cpp)
foreach(source IN LISTS fuzz_sources)
  cmake_path(GET source PARENT_PATH library)
  cmake_path(GET source STEM name)
  if(HOTPROBE_FUZZ)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz/${source})
    set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fuzzers)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    # Compiled but not linked, so that the linter sees it and it cannot rot.
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL fuzz/${source})
  endif()
  target_include_directories(fuzz_${name} PRIVATE unit)
  target_link_libraries(fuzz_${name} PRIVATE host_options ${library})
  add_dependencies(fuzzers fuzz_${name})
endforeach()

# These use tests/unit/support/runtime_tables.h.
foreach(target analysis_test formats_test fuzz_imported_profile fuzz_perf_script fuzz_server_request fuzz_speedscope
               fuzz_trace_file)
  if(TARGET ${target})
    target_link_libraries(${target} PRIVATE dotnet_import dotnet_rules php_rules)
  endif()
endforeach()

if(TARGET unwind_test)
  target_link_libraries(unwind_test PRIVATE probe_arch)
endif()

add_subdirectory(workloads/native)
add_subdirectory(page)
