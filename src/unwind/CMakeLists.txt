hotprobe_library(arch base profile target)
