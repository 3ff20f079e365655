hotprobe_library(base)
