hotprobe_library(base net profile)
