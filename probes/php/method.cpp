#include "method.h"

#include <initializer_list>

namespace hotprobe::extension {
namespace {

using wire::Method;

// OPcache may not have declared its settings yet, so this reads what php.ini and -d said.
const char* setting(std::string_view name, const char* by_default) {
  const zval* value = cfg_get_entry(name.data(), name.size());
  return value != nullptr && Z_TYPE_P(value) == IS_STRING ? Z_STRVAL_P(value) : by_default;
}

bool is_off(const char* value) {
  for (const char* word : {"", "0", "off", "no", "false", "none"}) {
    if (strcasecmp(value, word) == 0) return true;
  }
  return false;
}

// Any doubt counts as yes. A script can turn opcache.jit from "off" to on, but not from "disable".
bool jit_can_run() {
  if (PHP_VERSION_ID < 80000) return false;
  const bool built_in = PHP_VERSION_ID >= 80500;
  if (!built_in && zend_get_extension("Zend OPcache") == nullptr) return false;
  if (is_off(setting("opcache.enable", "1"))) return false;
  if (view(sapi_module.name) == "cli" && is_off(setting("opcache.enable_cli", "0"))) return false;
  const bool new_defaults = PHP_VERSION_ID >= 80400;
  return !is_off(setting("opcache.jit_buffer_size", new_defaults ? "64M" : "0")) &&
         strcasecmp(setting("opcache.jit", new_defaults ? "disable" : "tracing"), "disable") != 0;
}

}  // namespace

Method choose_method() {
  if (php_get_module_initialized() != 0) return Method::loaded_late;
  // The execute functions are those of all threads, but each has its own handlers of the observer.
  if (kThreadSafe) return PHP_VERSION_ID >= 80200 ? Method::observer : Method::threads_without_observer;
  if (!jit_can_run()) return Method::execute_hooks;
  return PHP_VERSION_ID >= 80200 ? Method::observer : Method::jit_without_observer;
}

const char* describe(Method method) {
  switch (method) {
    case Method::execute_hooks:
      return "ready, through the execute functions";
    case Method::observer:
      return kThreadSafe ? "ready, through the observer API because PHP is thread-safe"
                         : "ready, through the observer API because the JIT can run";
    case Method::jit_without_observer:
      return "refused: with the JIT it needs PHP 8.2 or later";
    case Method::threads_without_observer:
      return "refused: a thread-safe (ZTS) build needs PHP 8.2 or later";
    case Method::loaded_late:
      return "refused: the extension was loaded after start-up";
  }
  return "";
}

}  // namespace hotprobe::extension
