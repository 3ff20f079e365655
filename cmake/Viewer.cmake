# Builds the viewer in web/, and links its single-file page into `library` as embedded::report_page().
function(hotprobe_embed_viewer library)
  find_program(NPM npm REQUIRED)
  set(web ${CMAKE_SOURCE_DIR}/web)
  set(out ${CMAKE_BINARY_DIR}/viewer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${web}/src/*)
  add_custom_command(
    OUTPUT ${out}/report.html
    COMMAND ${NPM} run --silent build -- --outDir ${out} --emptyOutDir --logLevel warn
    DEPENDS ${sources} ${web}/index.html ${web}/package-lock.json ${web}/tsconfig.json ${web}/vite.config.ts
    WORKING_DIRECTORY ${web}
    COMMENT "Building the viewer"
    VERBATIM)
  hotprobe_embed(${library} report_page ${out}/report.html)
endfunction()
