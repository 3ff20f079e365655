// Tells hotprobe the values that may be secrets, also those of calls that it is not shown, so that it can
// mask them wherever else they appear.
#pragma once

#include "zend.h"

namespace hotprobe::extension::secrets {

// For whenever an address may have come to mean something else.
void forget();

// True once the ring had no room for a secret. hotprobe cannot mask what it was not told, so the request
// must show no more values.
inline HOTPROBE_PER_THREAD bool any_lost = false;

// The names of the parameters of the function that has just been given this slot.
void announce_parameters(uint16_t slot, const zend_function* function);

// By the names and attributes of the parameters.
void report_arguments(zend_execute_data* frame);
// The same for the calls that began before tracing did.
void report_running_calls();
// By the keys of an array, and of the arrays in it. Other values are ignored.
void report_entries(const zval* value);

}  // namespace hotprobe::extension::secrets
