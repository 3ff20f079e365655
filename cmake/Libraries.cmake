# How a folder becomes a library, and the options that all host-side code shares.

find_library(ZSTD_LIBRARY libzstd.a REQUIRED)
find_library(ZLIB_LIBRARY NAMES libz.a z REQUIRED) # macOS has no static one
find_package(Boost 1.81 CONFIG REQUIRED)

add_library(host_options INTERFACE)
target_compile_definitions(host_options INTERFACE _GLIBCXX_ASSERTIONS)
target_link_libraries(host_options INTERFACE pthread)
target_include_directories(host_options SYSTEM INTERFACE ${Boost_INCLUDE_DIRS})
if(HOTPROBE_SANITIZE)
  # The unit tests take far longer to optimise than to run.
  target_compile_options(host_options INTERFACE -O$<BOOL:${HOTPROBE_FUZZ}> -g1 -fsanitize=${HOTPROBE_SANITIZE}
                                                -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(host_options INTERFACE -fsanitize=${HOTPROBE_SANITIZE})
else()
  target_compile_options(host_options INTERFACE -O2 -g1 -ffunction-sections -fdata-sections
                                                -fstack-protector-strong)
  target_compile_definitions(host_options INTERFACE _FORTIFY_SOURCE=2)
endif()
if(HOTPROBE_FUZZ)
  target_compile_options(host_options INTERFACE -fsanitize=fuzzer-no-link)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports these inside std::string and std::variant for correct code.
  target_compile_options(host_options INTERFACE -Wno-restrict -Wno-maybe-uninitialized)
  # It takes a source file that a unit includes for a header.
  target_compile_options(host_options INTERFACE -Wno-subobject-linkage)
else()
  # clang reports this inside the std::stable_sort of libstdc++ 12.
  target_compile_options(host_options INTERFACE -Wno-deprecated-declarations)
endif()

# Adds every folder below `root` that has a CMakeLists.txt.
function(hotprobe_add_folders root)
  file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${root}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Sets `out` to an include root that holds nothing but the current folder, or the given subfolder of it, as
# `prefix`. A library that does not declare a dependency then cannot include its headers either.
function(hotprobe_include_root out prefix)
  string(REPLACE "/" "_" name ${prefix})
  set(root ${CMAKE_BINARY_DIR}/include/${name})
  cmake_path(GET prefix PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${ARGN} ${root}/${prefix} SYMBOLIC)
  set(${out} ${root} PARENT_SCOPE)
endfunction()

# Most of the time for a source file goes to its headers, which one unit for the whole target reads once.
function(hotprobe_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${HOTPROBE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# hotprobe_library(DEPENDENCY...): the .cpp files of src/a/b become the library a_b.
function(hotprobe_library)
  file(RELATIVE_PATH prefix ${CMAKE_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" name ${prefix})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  hotprobe_include_root(root ${prefix})
  add_library(${name} STATIC ${sources})
  hotprobe_unity(${name})
  target_include_directories(${name} PUBLIC ${root})
  target_link_libraries(${name} PUBLIC host_options ${ARGN})
endfunction()

# Links `file` into `library`, where `std::string_view hotprobe::embedded::<function>()` returns it.
# Further arguments are the targets that make the file.
function(hotprobe_embed library function file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${function}.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DINPUT=${file} -DOUTPUT=${source} -P
            ${CMAKE_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${file} ${ARGN} ${CMAKE_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  target_sources(${library} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
