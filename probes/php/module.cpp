// The extension's life: start-up, requests, forks, and following the switch.
#include <pthread.h>

#include <type_traits>

#include "execute_hooks.h"
#include "gate.h"
#include "method.h"
#include "monitor.h"
#include "names.h"
#include "observer.h"
#include "secrets.h"
#include "watcher.h"

namespace hotprobe::extension {
namespace {

using wire::Method;

Method method = Method::loaded_late;
HOTPROBE_PER_THREAD bool in_request = false;
HOTPROBE_PER_THREAD bool file_is_inherited = false;
HOTPROBE_PER_THREAD bool serving = false;  // this very process has run a request
bool compiler_wrapped = false;
decltype(zend_interrupt_function) next_interrupt = nullptr;

bool can_trace() {
  return method == Method::execute_hooks || method == Method::observer;
}

void start_serving() {
  serving = true;
  const bool is_child = file_is_inherited || (kThreadSafe && channel.header() == nullptr);
  if (is_child) channel.open(method);
  file_is_inherited = false;
  if (channel.header() == nullptr) return;
  wire::store(channel.header()->writer_pid, static_cast<uint32_t>(getpid()));
  if (is_child) wait_at_gate_after_fork();
  watcher::start();
}

void follow_switch(bool mid_request) {
  const bool after_fork = !serving;
  if (!serving) start_serving();
  if (channel.header() == nullptr) return;
  bool changed = after_fork;
  // Looks again after each change, because the watcher may have compared with the old value.
  for (uint64_t session = 0; (session = wire::live_session(*channel.header())) != watcher::applied_session;) {
    monitor::stop(true);
    if (session != 0) monitor::start(session, mid_request);
    __atomic_store_n(&watcher::applied_session, session, __ATOMIC_SEQ_CST);
    changed = true;
  }
  if (changed && method == Method::execute_hooks) execute_hooks::update();
  if (changed && method == Method::observer && mid_request) observer::update();
}

void on_interrupt(zend_execute_data* frame) {
  if (in_request) {
    const int saved_errno = errno;
    follow_switch(true);
    errno = saved_errno;
  }
  if (next_interrupt != nullptr) next_interrupt(frame);
}

// Most children only exec, so the new file and thread wait until PHP code runs.
void on_fork_in_child() {
  watcher::forget_after_fork();
  watcher::applied_session = 0;
  monitor::abandon_after_fork();
  file_is_inherited = true;
  serving = false;
  if (in_request) request_interrupt();
}

// Wraps zend_compile_file or zend_compile_string, whose parameters differ between versions.
template <auto& kHead, typename = std::remove_reference_t<decltype(kHead)>>
struct Compiler;

template <auto& kHead, typename... Arguments>
struct Compiler<kHead, zend_op_array* (*)(Arguments...)> {
  static inline zend_op_array* (*next)(Arguments...) = nullptr;

  static zend_op_array* compile(Arguments... arguments) {
    const bool hooked = method == Method::execute_hooks;
    zend_op_array* volatile code = nullptr;
    volatile bool bailed_out = true;
    if (hooked) execute_hooks::begin_compiling();
    zend_try {
      code = next(arguments...);
      bailed_out = false;
    }
    zend_end_try();
    if (hooked) execute_hooks::end_compiling();
    // Unless it lives in OPcache, the new code may lie where freed code did.
    if (code == nullptr || code->refcount != nullptr) {
      names.forget();
      secrets::forget();
    }
    if (bailed_out) zend_bailout();
    return code;
  }

  static void wrap() {
    next = kHead;
    kHead = compile;
  }

  static void unwrap() {
    if (kHead == compile) kHead = next;
  }
};

#if PHP_VERSION_ID >= 80100
int fiber_slot = -1;

void on_fiber_switch(zend_fiber_context* from, zend_fiber_context* to) {
  if (monitor::active) monitor::switch_fiber(from, to);
  if (method != Method::execute_hooks) return;
  constexpr size_t kStackBytesPerCall = 2048;  // ten times the need, to leave most of it to the program
  const size_t fitting = EG(fiber_stack_size) / kStackBytesPerCall;
  const bool is_small = to != EG(main_fiber_context) && fitting < wire::kMaxDepth;
  const uint32_t limit = is_small ? fitting : wire::kMaxDepth;
  if (fiber_slot < 0) {  // with nowhere to keep the count, the calls in fibers go unseen
    execute_hooks::exchange_nesting(0, to == EG(main_fiber_context) ? limit : 0);
    return;
  }
  const bool is_new = to->status == ZEND_FIBER_STATUS_INIT;
  const uint32_t nesting = is_new ? 0 : reinterpret_cast<uintptr_t>(to->reserved[fiber_slot]);
  from->reserved[fiber_slot] =
      reinterpret_cast<void*>(uintptr_t{execute_hooks::exchange_nesting(nesting, limit)});
}
#endif

bool is_preloading() {
#if PHP_VERSION_ID >= 80000
  return php_during_module_startup() != 0;
#else
  // OPcache takes this callback away while it preloads.
  return sapi_module.register_server_variables == nullptr;
#endif
}

PHP_MINIT_FUNCTION(hotprobe) {
  method = choose_method();
  // Also a refusal is told through the file. In a pool's master it holds the switch for workers yet to come.
  channel.open(method);
  wait_at_gate();
  if (!can_trace()) return SUCCESS;
  file_is_inherited = serving = false;
  pthread_atfork(nullptr, nullptr, on_fork_in_child);
  next_interrupt = zend_interrupt_function;
  zend_interrupt_function = on_interrupt;
#if PHP_VERSION_ID >= 80100
  if (method == Method::execute_hooks) fiber_slot = zend_get_resource_handle("hotprobe");
  zend_observer_fiber_switch_register(on_fiber_switch);
#endif
  if (method == Method::observer) observer::install();
  // Until the first request: this covers preloading, and keeps OPcache from using files cached without us.
  if (method == Method::execute_hooks) execute_hooks::begin_compiling();
  return SUCCESS;
}

PHP_MSHUTDOWN_FUNCTION(hotprobe) {
  watcher::stop();
  // Other threads may still be starting, and copy its switch.
  if (!kThreadSafe) channel.close();
  if (!can_trace()) return SUCCESS;
  if (method == Method::execute_hooks) execute_hooks::begin_request();
  if (zend_interrupt_function == on_interrupt) zend_interrupt_function = next_interrupt;
  Compiler<zend_compile_file>::unwrap();
  Compiler<zend_compile_string>::unwrap();
  compiler_wrapped = false;
  return SUCCESS;
}

PHP_RINIT_FUNCTION(hotprobe) {
  if (!can_trace() || is_preloading()) return SUCCESS;
  // Only now are we outside OPcache, whose optimizer would otherwise bring the direct calls back.
  if (!__atomic_exchange_n(&compiler_wrapped, true, __ATOMIC_SEQ_CST)) {
    Compiler<zend_compile_file>::wrap();
    Compiler<zend_compile_string>::wrap();
  }
  if (method == Method::execute_hooks) execute_hooks::begin_request();
  in_request = true;
  watcher::set_in_request(true);
  follow_switch(false);
  return SUCCESS;
}

// Later than RSHUTDOWN, because other extensions still run PHP code in theirs: session handlers, for one.
ZEND_MODULE_POST_ZEND_DEACTIVATE_D(hotprobe) {
  if (!in_request) return SUCCESS;
  in_request = false;
  watcher::set_in_request(false);
  monitor::stop(false);
  wire::store(watcher::applied_session, uint64_t{0});
  if (method == Method::execute_hooks) execute_hooks::update();
  return SUCCESS;
}

PHP_MINFO_FUNCTION(hotprobe) {
  php_info_print_table_start();
  php_info_print_table_row(
      2, "Call tracing",
      channel.header() != nullptr ? describe(method) : "unavailable: no shared memory file");
  php_info_print_table_row(2, "Switch", watcher::applied_session != 0 ? "on" : "off");
  php_info_print_table_end();
}

zend_module_entry module_entry = {
    STANDARD_MODULE_HEADER,
    "hotprobe",
    nullptr,
    PHP_MINIT(hotprobe),
    PHP_MSHUTDOWN(hotprobe),
    PHP_RINIT(hotprobe),
    nullptr,
    PHP_MINFO(hotprobe),
    HOTPROBE_VERSION,
    NO_MODULE_GLOBALS,
    ZEND_MODULE_POST_ZEND_DEACTIVATE_N(hotprobe),
    STANDARD_MODULE_PROPERTIES_EX,
};

}  // namespace
}  // namespace hotprobe::extension

extern "C" [[gnu::visibility("default")]] zend_module_entry* get_module() {
  return &hotprobe::extension::module_entry;
}
