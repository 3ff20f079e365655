# The headers here declare what the folder of each CPU defines. That folder's own are included as "host_arch/...".
hotprobe_library(base)
file(GLOB sources CONFIGURE_DEPENDS ${HOTPROBE_ARCH}/*.cpp)
target_sources(arch PRIVATE ${sources})
hotprobe_include_root(root host_arch ${HOTPROBE_ARCH})
target_include_directories(arch PUBLIC ${root})
