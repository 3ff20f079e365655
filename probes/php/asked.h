// The statement or URL that a built-in is called with. Unlike its arguments, hotprobe gets that whole.
#pragma once

#include "wire/php_queries.h"
#include "zend.h"

namespace hotprobe::extension {

// Empty if there is none. It runs no user code.
std::string_view asked_by(zend_execute_data* frame, wire::Asker asker);

// For Ask::executed, where a caller has prepared it too. `name` is what asked_by() has given.
std::string_view prepared_text(zend_execute_data* frame, std::string_view name);

}  // namespace hotprobe::extension
