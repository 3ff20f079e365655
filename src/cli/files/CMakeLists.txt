hotprobe_library(analysis base cli_terminal dotnet_heap formats profile)
