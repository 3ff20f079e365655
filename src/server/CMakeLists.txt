hotprobe_library(analysis base formats net profile)
