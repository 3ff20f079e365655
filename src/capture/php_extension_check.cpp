#include "capture/php_extension_check.h"

#include "php/trace/extension.h"

namespace hotprobe::capture {

Check check_php_extension(const target::Process& process) {
  constexpr const char* kName = "tracing extension";
  const Result<> usable = php::trace::check_extension(process);
  if (usable) return {kName, Check::Status::ok, "it is loaded, so hotprobe trace shows every call"};
  return {kName, Check::Status::warning, usable.error().message + "; hotprobe trace shows only slow calls",
          usable.error().fix};
}

}  // namespace hotprobe::capture
