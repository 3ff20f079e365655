hotprobe_library(base profile)
