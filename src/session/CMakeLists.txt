hotprobe_library(base profile runtime target)
