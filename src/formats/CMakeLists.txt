hotprobe_library(base profile analysis dotnet_events dotnet_mono dotnet_nettrace ${ZLIB_LIBRARY})

include(${CMAKE_SOURCE_DIR}/cmake/Viewer.cmake)
hotprobe_embed_viewer(formats)
