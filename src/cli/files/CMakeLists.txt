hotprobe_library(analysis base cli_terminal cli_usage dotnet_heap formats heap profile)
