hotprobe_library(arch base profile sampling target unwind wire dotnet_ipc dotnet_code dotnet_context dotnet_names dotnet_pdb dotnet_runtime)
hotprobe_embed(dotnet_clr clr_probe $<TARGET_FILE:clr_probe> clr_probe)
hotprobe_embed(dotnet_clr holder $<TARGET_FILE:holder> holder)
