hotprobe_library(base profile analysis ${ZLIB_LIBRARY})
