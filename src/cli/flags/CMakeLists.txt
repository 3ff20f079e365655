hotprobe_library(base capture cli_usage files profile reach server_client)
