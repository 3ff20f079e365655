hotprobe_library(base php_names profile target wire)
