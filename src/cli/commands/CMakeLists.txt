hotprobe_library(
  agent
  analysis
  base
  capture
  cli_flags
  cli_usage
  files
  formats
  reach
  server
  server_clickhouse
  server_client
  server_sqlite
  views
)
include(${CMAKE_SOURCE_DIR}/cmake/Viewer.cmake)
hotprobe_embed_server_page(cli_commands)
foreach(shell bash zsh fish)
  hotprobe_embed(cli_commands ${shell}_completion ${CMAKE_CURRENT_SOURCE_DIR}/shells/hotprobe.${shell})
endforeach()

set(probes ${CMAKE_SOURCE_DIR}/probes)
file(GLOB extension CONFIGURE_DEPENDS RELATIVE ${probes} ${probes}/VERSION ${probes}/php/build.sh ${probes}/php/*.cpp
     ${probes}/php/*.h ${probes}/wire/php_*.h ${probes}/arch/cycle_counter.h ${probes}/arch/*/cycle_counter.h)
list(TRANSFORM extension PREPEND ${probes}/ OUTPUT_VARIABLE extension_paths)
set(archive ${CMAKE_CURRENT_BINARY_DIR}/php-extension.tar)
add_custom_command(
  OUTPUT ${archive}
  COMMAND tar --create --file=${archive} --directory=${probes} --transform=s,^,hotprobe-php/, --owner=0 --group=0
          --mode=a+rX,go-w --mtime=@1000000000 ${extension}
  DEPENDS ${extension_paths}
  VERBATIM)
hotprobe_embed(cli_commands php_extension_source ${archive})
