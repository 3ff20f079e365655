hotprobe_library(base profile target dotnet_clr dotnet_ipc dotnet_runtime dotnet_tracing perf php)
