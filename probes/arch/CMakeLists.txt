# The folder of this CPU is included as "probe_arch/...".
hotprobe_include_root(root probe_arch ${HOTPROBE_ARCH})
add_library(probe_arch INTERFACE)
target_include_directories(probe_arch INTERFACE ${root})
