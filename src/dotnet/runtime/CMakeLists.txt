hotprobe_library(base profile target dotnet_ipc dotnet_pdb)
