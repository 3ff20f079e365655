# The build of HOTPROBE_PORTABLE: the commands that need only POSIX, linked dynamically.

add_compile_definitions(HOTPROBE_PORTABLE)
set(folders analysis base device formats heap profile dotnet/counters dotnet/eventpipe
            dotnet/events dotnet/heap dotnet/import dotnet/ipc dotnet/mono dotnet/names dotnet/nettrace dotnet/providers
            dotnet/rules php/rules)
foreach(folder IN LISTS folders)
  add_subdirectory(src/${folder})
endforeach()
list(TRANSFORM folders REPLACE "/" "_" OUTPUT_VARIABLE libraries)

# The files of those commands, and of each header of cli/ that they reach. One in cli/portable takes the place
# of its namesake, and a header there that of both files.
set(cli ${CMAKE_SOURCE_DIR}/src/cli)
set(commands route collect counters heap report convert)
list(TRANSFORM commands REPLACE "(.+)" "${cli}/commands/\\1*.cpp")
file(GLOB pending CONFIGURE_DEPENDS ${commands})
set(sources)
while(pending)
  list(POP_FRONT pending path)
  file(RELATIVE_PATH name ${cli} ${path})
  cmake_path(REMOVE_EXTENSION name OUTPUT_VARIABLE stem)
  if(EXISTS ${cli}/portable/${name} OR EXISTS ${cli}/portable/${stem}.h)
    set(path ${cli}/portable/${name})
  endif()
  if(EXISTS ${path} AND NOT path IN_LIST sources)
    list(APPEND sources ${path})
    file(STRINGS ${path} reached REGEX "^#include \"cli/")
    list(TRANSFORM reached REPLACE ".*\"cli/(.+)\\.h\".*" "${cli}/\\1.h;${cli}/\\1.cpp")
    list(APPEND pending ${reached})
  endif()
endwhile()

add_executable(hotprobe ${cli}/main.cpp ${sources})
set(replacements ${CMAKE_BINARY_DIR}/include/portable)
file(MAKE_DIRECTORY ${replacements})
file(CREATE_LINK ${cli}/portable ${replacements}/cli SYMBOLIC)
target_include_directories(hotprobe PRIVATE ${replacements} src)
target_compile_definitions(hotprobe PRIVATE HOTPROBE_VERSION="${PROJECT_VERSION}")
target_link_libraries(hotprobe PRIVATE ${libraries})
