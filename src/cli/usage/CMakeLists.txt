hotprobe_library(base)
target_compile_definitions(cli_usage PUBLIC HOTPROBE_VERSION="${PROJECT_VERSION}")
