hotprobe_library(base net target)
