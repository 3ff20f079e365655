hotprobe_library(base profile target wire)
