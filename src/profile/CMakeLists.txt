hotprobe_library(base ${ZSTD_LIBRARY})
