# The headers here declare what the folder of each CPU defines. That folder's own are included as "host_arch/...".
hotprobe_library(base)
file(GLOB sources CONFIGURE_DEPENDS ${HOTPROBE_ARCH}/*.cpp)
target_sources(arch PRIVATE ${sources})
hotprobe_include_root(root host_arch ${HOTPROBE_ARCH})
target_include_directories(arch PUBLIC ${root})

# The decoders of each CPU by themselves, so that their tests run on any machine.
foreach(cpu x86_64 arm64)
  add_library(arch_${cpu} STATIC EXCLUDE_FROM_ALL snapshot.cpp ${cpu}/instructions.cpp ${cpu}/jit_frame.cpp)
  hotprobe_unity(arch_${cpu})
  set(root ${CMAKE_BINARY_DIR}/include/arch_${cpu})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${cpu} ${root}/host_arch SYMBOLIC)
  target_include_directories(arch_${cpu} PUBLIC ${root} ${CMAKE_BINARY_DIR}/include/arch)
  target_link_libraries(arch_${cpu} PUBLIC host_options base)
endforeach()
