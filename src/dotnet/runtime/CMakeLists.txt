hotprobe_library(base target)
