# The build of HOTPROBE_PORTABLE: the commands that need only POSIX, linked dynamically.

add_compile_definitions(HOTPROBE_PORTABLE)
set(folders analysis base device formats heap profile dotnet/code dotnet/counters dotnet/eventpipe
            dotnet/events dotnet/heap dotnet/import dotnet/ipc dotnet/mono dotnet/names dotnet/nettrace dotnet/providers
            dotnet/rules php/rules)
foreach(folder IN LISTS folders)
  add_subdirectory(src/${folder})
endforeach()
list(TRANSFORM folders REPLACE "/" "_" OUTPUT_VARIABLE libraries)

# The files of those commands, and of each header above the libraries that they reach. One in src/portable takes
# the place of its namesake, and a header there that of both files.
set(src ${CMAKE_SOURCE_DIR}/src)
set(pending route collect counters heap report convert)
list(TRANSFORM pending REPLACE "(.+)" "cli/commands/\\1.cpp")
set(sources)
while(pending)
  list(POP_FRONT pending name)
  cmake_path(REMOVE_EXTENSION name OUTPUT_VARIABLE stem)
  set(path ${src}/${name})
  if(EXISTS ${src}/portable/${name} OR EXISTS ${src}/portable/${stem}.h)
    set(path ${src}/portable/${name})
  endif()
  if(EXISTS ${path} AND NOT path IN_LIST sources AND NOT stem STREQUAL reach/pods)
    list(APPEND sources ${path})
    file(STRINGS ${path} reached REGEX "^#include \"(cli|files|reach|views)/")
    list(TRANSFORM reached REPLACE ".*\"(.+)\\.h\".*" "\\1.h;\\1.cpp")
    list(APPEND pending ${reached})
  endif()
endwhile()

add_executable(hotprobe ${src}/cli/main.cpp ${sources})
target_include_directories(hotprobe PRIVATE ${src}/portable ${src})
target_compile_definitions(hotprobe PRIVATE HOTPROBE_VERSION="${PROJECT_VERSION}")
target_link_libraries(hotprobe PRIVATE ${libraries})
