hotprobe_library(arch base profile runtime target dotnet_clr dotnet_context dotnet_counters dotnet_eventpipe dotnet_events
                 dotnet_ipc dotnet_mono dotnet_names dotnet_nettrace dotnet_pdb dotnet_requests dotnet_runtime
                 dotnet_tracing perf sampling unwind)
