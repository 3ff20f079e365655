hotprobe_library(arch base ${ZLIB_LIBRARY})
