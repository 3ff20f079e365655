# Only so that the linter sees these files. `make php-extension` builds them, for one PHP at a time.

find_program(PHP_CONFIG php-config)
if(PHP_CONFIG)
  execute_process(COMMAND ${PHP_CONFIG} --include-dir OUTPUT_VARIABLE php OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(php_extension OBJECT EXCLUDE_FROM_ALL ${sources})
  set_target_properties(php_extension PROPERTIES CXX_STANDARD 17)
  target_include_directories(php_extension PRIVATE ..)
  target_include_directories(php_extension SYSTEM PRIVATE ${php} ${php}/main ${php}/Zend ${php}/TSRM)
  target_compile_definitions(php_extension PRIVATE HOTPROBE_VERSION="${PROJECT_VERSION}")
  target_compile_options(php_extension PRIVATE -fno-exceptions -fno-rtti -Wno-unused-parameter)
endif()
