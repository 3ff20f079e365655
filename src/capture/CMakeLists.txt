hotprobe_library(arch base profile runtime session target)
