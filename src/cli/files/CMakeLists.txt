hotprobe_library(analysis base cli_terminal cli_usage dotnet_heap dotnet_import dotnet_rules formats heap php_rules profile)
