hotprobe_library(base profile target)
