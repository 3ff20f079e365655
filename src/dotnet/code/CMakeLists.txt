hotprobe_library(base profile dotnet_names)
