# Builds one page of web/ into `out`. Further arguments are the files that it gives.
function(hotprobe_build_page mode out sources)
  find_program(NPM npm REQUIRED)
  set(web ${CMAKE_SOURCE_DIR}/web)
  list(TRANSFORM ARGN PREPEND ${out}/ OUTPUT_VARIABLE outputs)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ${NPM} run --silent build -- --mode ${mode} --outDir ${out} --emptyOutDir --logLevel warn
    DEPENDS ${sources} ${web}/package-lock.json ${web}/tsconfig.json ${web}/vite.config.ts
    WORKING_DIRECTORY ${web}
    COMMENT "Building the ${mode} page"
    VERBATIM)
endfunction()

# Links the report's single-file page into `library` as embedded::report_page().
function(hotprobe_embed_viewer library)
  set(out ${CMAKE_BINARY_DIR}/viewer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/web/src/*)
  list(FILTER sources EXCLUDE REGEX "/web/src/server/")
  hotprobe_build_page(report ${out} "${sources};${CMAKE_SOURCE_DIR}/web/index.html" report.html)
  hotprobe_embed(${library} report_page ${out}/report.html)
endfunction()

# Links the server's page into `library` as embedded::server_page(), server_script() and server_styles().
function(hotprobe_embed_server_page library)
  set(out ${CMAKE_BINARY_DIR}/server-page)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/web/src/*)
  hotprobe_build_page(server ${out} "${sources};${CMAKE_SOURCE_DIR}/web/server.html" server.html server.js server.css)
  # After the report's page, so that the two never install the packages at the same time.
  add_dependencies(${library} formats)
  hotprobe_embed(${library} server_page ${out}/server.html)
  hotprobe_embed(${library} server_script ${out}/server.js)
  hotprobe_embed(${library} server_styles ${out}/server.css)
endfunction()
