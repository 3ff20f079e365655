hotprobe_library(base ${ZSTD_LIBRARY} ${ZLIB_LIBRARY})
