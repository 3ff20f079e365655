hotprobe_library(arch base net php_names php_trace profile runtime target unwind)
