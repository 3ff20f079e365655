hotprobe_library(base php_names php_trace profile runtime target unwind)
