hotprobe_library(arch base profile sampling unwind wire dotnet_names dotnet_objects)
