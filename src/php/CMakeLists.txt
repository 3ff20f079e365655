hotprobe_library(arch base php_names profile target unwind)
