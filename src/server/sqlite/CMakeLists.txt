find_library(SQLITE_LIBRARY libsqlite3.a REQUIRED)
hotprobe_library(base profile server ${SQLITE_LIBRARY} ${CMAKE_DL_LIBS} m)
