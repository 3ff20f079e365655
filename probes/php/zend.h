// PHP's headers, and what differs between its versions.
#pragma once

#include <string_view>

#include "wire/php_filter.h"
#include "wire/php_trace.h"

// clang-format off: php.h comes first
#include <php.h>
// clang-format on

#if PHP_VERSION_ID < 70300
#error "hotprobe's extension needs PHP 7.3 or later"
#endif

extern "C" {
#include <SAPI.h>
#include <php_main.h>
#include <zend_closures.h>
#include <zend_exceptions.h>
#include <zend_extensions.h>
#include <zend_generators.h>
#include <ext/standard/info.h>
#if PHP_VERSION_ID >= 80000
#include <zend_attributes.h>
#include <zend_observer.h>
#endif
#if PHP_VERSION_ID >= 80100
#include <zend_fibers.h>
#endif
}

// What each interpreter has for itself.
#ifdef ZTS
#define HOTPROBE_PER_THREAD thread_local
#else
#define HOTPROBE_PER_THREAD
#endif

namespace hotprobe::extension {

#ifdef ZTS
constexpr bool kThreadSafe = true;
#else
constexpr bool kThreadSafe = false;
#endif

namespace wire = hotprobe::wire::php;

inline std::string_view view(const zend_string* text) {
  return text != nullptr ? std::string_view(ZSTR_VAL(text), ZSTR_LEN(text)) : "";
}

inline std::string_view view(const char* text) {
  return text != nullptr ? text : "";
}

// The name of an anonymous class goes on after a zero byte.
inline std::string_view name_of(const zend_class_entry* type) {
  if (type == nullptr) return "";
  return (type->ce_flags & ZEND_ACC_ANON_CLASS) != 0 ? view(ZSTR_VAL(type->name)) : view(type->name);
}

inline bool is_user_code(const zend_function* function) {
  return function != nullptr && ZEND_USER_CODE(function->type);
}

inline bool is_trampoline(const zend_function* function) {
  return (function->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE) != 0;
}

inline bool is_generator_frame(const zend_execute_data* frame) {
  return (ZEND_CALL_INFO(frame) & ZEND_CALL_GENERATOR) != 0;
}

inline volatile bool* interrupt_flag() {
  return reinterpret_cast<volatile bool*>(&EG(vm_interrupt));
}

// Makes an interpreter call zend_interrupt_function at its next safe point. Any thread may do this.
inline void request_interrupt(
    volatile bool* flag = interrupt_flag()) {  // NOLINT(readability-non-const-parameter)
  __atomic_store_n(flag, true, __ATOMIC_SEQ_CST);
}

}  // namespace hotprobe::extension
