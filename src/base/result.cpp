#include "base/result.h"

#include <system_error>

namespace hotprobe {

ErrorKind kind_of_errno(int error_number) {
  switch (error_number) {
    case EACCES:
    case EPERM:
      return ErrorKind::denied;
    case ESRCH:
      return ErrorKind::gone;
    case EBUSY:
      return ErrorKind::busy;
    case ETIMEDOUT:
      return ErrorKind::timed_out;
    case ENOMEM:
      return ErrorKind::no_memory;
    default:
      return ErrorKind::other;
  }
}

Failure fail_with_fix(std::string message, std::string fix, ErrorKind kind) {
  return Failure(Error{.message = std::move(message), .fix = std::move(fix), .kind = kind});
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
