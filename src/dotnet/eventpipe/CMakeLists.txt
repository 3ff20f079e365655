hotprobe_library(base dotnet_ipc)
