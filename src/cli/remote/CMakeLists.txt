hotprobe_library(base cli_files cli_terminal cli_usage profile server_client)
