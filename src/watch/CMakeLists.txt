hotprobe_library(analysis base profile runtime)
