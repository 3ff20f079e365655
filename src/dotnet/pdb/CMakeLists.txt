hotprobe_library(base ${ZLIB_LIBRARY})
