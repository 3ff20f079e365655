hotprobe_library(base profile analysis ${ZLIB_LIBRARY})

# libarchive, and the codecs that its zip reader calls.
foreach(name archive bz2 lzma nettle)
  find_library(${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
  target_link_libraries(formats PRIVATE ${${name}_LIBRARY})
endforeach()
target_link_libraries(formats PRIVATE ${ZSTD_LIBRARY} ${ZLIB_LIBRARY})

include(${CMAKE_SOURCE_DIR}/cmake/Viewer.cmake)
hotprobe_embed_viewer(formats)
