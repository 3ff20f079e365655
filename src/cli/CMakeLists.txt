hotprobe_library(
  agent
  analysis
  base
  capture
  device
  dotnet_counters
  dotnet_eventpipe
  dotnet_events
  dotnet_heap
  dotnet_mono
  formats
  kube
  kube_node
  php_trace
  profile
  server
  server_clickhouse
  server_client
  server_sqlite
)
include(${CMAKE_SOURCE_DIR}/cmake/Viewer.cmake)
hotprobe_embed_server_page(cli)
target_compile_definitions(cli PRIVATE HOTPROBE_VERSION="${PROJECT_VERSION}")

add_executable(hotprobe main.cpp)
target_link_libraries(hotprobe PRIVATE cli)
if(NOT HOTPROBE_SANITIZE)
  target_link_options(hotprobe PRIVATE -static -Wl,--gc-sections)
endif()
