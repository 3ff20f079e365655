hotprobe_include_root(root wire)
add_library(wire INTERFACE)
target_include_directories(wire INTERFACE ${root})
target_link_libraries(wire INTERFACE probe_arch)
