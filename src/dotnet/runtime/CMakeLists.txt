hotprobe_library(base target dotnet_ipc dotnet_pdb)
