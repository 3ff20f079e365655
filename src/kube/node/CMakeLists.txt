hotprobe_library(base capture kube runtime)
