#include "server/query_memory.h"

#include <cerrno>

#include "base/text.h"
#include "server/store.h"

namespace hotprobe::server {

Result<> QueryMemory::spend(uint64_t bytes) {
  if (bytes > pool_.bytes - used_)
    return too_costly(fmt::format("it needs more than the {} of --query-memory", format_bytes(pool_.bytes)));
  used_ += bytes;
  if (pool_.used.fetch_add(bytes) + bytes <= pool_.bytes) return {};
  give_back(bytes);
  return Failure(
      Error{.message = fmt::format("the server is overloaded: other queries hold too much of the {} "
                                   "of --query-memory",
                                   format_bytes(pool_.bytes)),
            .error_number = ENOBUFS});
}

void QueryMemory::give_back(uint64_t bytes) {
  used_ -= bytes;
  pool_.used -= bytes;
}

}  // namespace hotprobe::server
