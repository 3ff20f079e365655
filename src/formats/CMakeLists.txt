hotprobe_library(base profile analysis ${ZLIB_LIBRARY})

include(${CMAKE_SOURCE_DIR}/cmake/Viewer.cmake)
hotprobe_embed_viewer(formats)
