// System calls without libc: they leave errno alone, which a signal handler must, and do not depend on which
// version of a libc symbol the loader would pick.
#pragma once

#include <sys/syscall.h>

#include <type_traits>

#include "probe_arch/trap.h"

namespace hotprobe::probe {

template <typename T>
long as_argument(T value) {
  if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Returns the result, or minus the error number.
template <typename A = long, typename B = long, typename C = long, typename D = long, typename E = long,
          typename F = long>
long system_call(long number, A a = 0, B b = 0, C c = 0, D d = 0, E e = 0, F f = 0) {
  return enter_kernel(number, {as_argument(a), as_argument(b), as_argument(c), as_argument(d), as_argument(e),
                               as_argument(f)});
}

}  // namespace hotprobe::probe
