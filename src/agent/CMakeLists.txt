hotprobe_library(base capture formats net profile server_client target)
