hotprobe_library(base profile runtime session target)
