#include "base/result.h"

#include <system_error>

namespace hotprobe {

Failure fail_with_fix(std::string message, std::string fix) {
  return Failure(Error{.message = std::move(message), .fix = std::move(fix)});
}

Failure fail_with_code(int error_number, std::string_view what) {
  return Failure(Error{.message = fmt::format("{}: {}", what, std::generic_category().message(error_number)),
                       .error_number = error_number});
}

Failure wrap(Error error, std::string_view context) {
  error.message = fmt::format("{}: {}", context, error.message);
  return Failure(std::move(error));
}

}  // namespace hotprobe
