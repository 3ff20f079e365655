// Runs a script as one request after another on threads of a thread-safe PHP, as FrankenPHP and Apache's
// threaded modules do: serve_on_threads($script, $threads, $requests) returns when all those threads have
// ended.
#include <php.h>

#include <string>
#include <thread>
#include <vector>

extern "C" {
#include <php_main.h>
}

#ifdef ZTS
namespace {

void serve(const std::string& script, zend_long requests) {
  ts_resource(0);
  for (; requests > 0 && php_request_startup() == SUCCESS; --requests) {
    zend_file_handle file;
    zend_stream_init_filename(&file, script.c_str());
    php_execute_script(&file);
    zend_destroy_file_handle(&file);
    php_request_shutdown(nullptr);
  }
  ts_free_thread();
}

ZEND_FUNCTION(serve_on_threads) {
  std::vector<std::jthread> threads;
  for (zend_long left = Z_LVAL_P(ZEND_CALL_ARG(execute_data, 2)); left > 0; --left)
    threads.emplace_back(serve, std::string(Z_STRVAL_P(ZEND_CALL_ARG(execute_data, 1))),
                         Z_LVAL_P(ZEND_CALL_ARG(execute_data, 3)));
}

ZEND_BEGIN_ARG_INFO(no_names, 0)
ZEND_END_ARG_INFO()

const zend_function_entry kFunctions[] = {ZEND_FE(serve_on_threads, no_names) ZEND_FE_END};
zend_module_entry threads_module_entry = {
    STANDARD_MODULE_HEADER,    "threads", kFunctions, nullptr, nullptr, nullptr, nullptr, nullptr, "1",
    STANDARD_MODULE_PROPERTIES};

}  // namespace

ZEND_GET_MODULE(threads)
#endif
