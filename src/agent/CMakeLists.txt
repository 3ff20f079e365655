hotprobe_library(base capture formats net profile runtime server_client target watch)
