hotprobe_library(arch base php_names php_trace profile runtime target unwind)
