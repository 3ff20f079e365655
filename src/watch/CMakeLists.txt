hotprobe_library(analysis base capture profile runtime)
