hotprobe_library(arch base target dotnet_code dotnet_pdb dotnet_runtime)
