hotprobe_library(arch base heap net php_names php_trace profile runtime target unwind wire)
