hotprobe_library(analysis profile)
