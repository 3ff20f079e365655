hotprobe_library(analysis base dotnet_heap dotnet_import dotnet_rules formats heap php_rules profile)
