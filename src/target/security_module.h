// AppArmor, SELinux and Yama, which can refuse what users and capabilities would allow.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/result.h"

namespace hotprobe::target {

// Its AppArmor profile or SELinux context; empty without such a module. Anyone may read it, but a module that
// keeps us from the process logs a refusal.
std::string security_label(pid_t pid);

// Equal for the processes of one program in one cgroup, which have one label. No module logs this look.
std::string kind_of_process(pid_t pid);

// For a refusal that users and capabilities do not explain. Nothing if our label confines us to nothing.
std::optional<Error> blame_label(std::string_view ours, std::string_view theirs);

// For a refusal to read memory, where the rest of /proc/PID was readable.
std::optional<Error> blame_yama();

}  // namespace hotprobe::target
