#include "dotnet/clr/probe_link.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include <algorithm>

#include <filesystem>

#include "dotnet/clr/memfd_holder.h"
#include "dotnet/clr/preflight.h"
#include "target/unix_socket.h"

namespace hotprobe::dotnet::clr {
namespace {

std::string_view bytes_of(const wire::Command& command) {
  return {reinterpret_cast<const char*>(&command),
          offsetof(wire::Command, lookups) + command.lookup_count * sizeof(wire::Lookup)};
}

}  // namespace

void ProbeLink::Unmap::operator()(char* memory) const {
  munmap(memory, size);
}

ProbeLink::ProbeLink(Fd connection, std::unique_ptr<char, Unmap> memory)
    : connection_(std::move(connection)),
      memory_(std::move(memory)),
      ring_({&reinterpret_cast<wire::SharedPage*>(memory_.get())->read_position,
             memory_.get() + wire::kRingOffset, ring_bytes()}) {}

// The target could send a file that never answers a read.
Fd ProbeLink::take_greeting(const Fd& connection, Deadline deadline) {
  if (!wait_readable(connection.get(), deadline)) return {};
  Fd memory = target::receive_descriptor(connection.get());
  std::error_code error;
  const std::string path = std::filesystem::read_symlink(target::path_of(memory), error);
  struct statfs system{};
  const bool is_memory = path.starts_with("/proc/") && path.ends_with("/mem") &&
                         fstatfs(memory.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
  return is_memory ? std::move(memory) : Fd();
}

// The rules come first, so that no type is ever seen without its own.
void ProbeLink::publish(const wire::CopyPlan& plan) {
  char* shared = memory_.get() + wire::kCopyPlanOffset;
  std::memcpy(shared, &plan.rules, sizeof plan.rules);
  std::atomic_thread_fence(std::memory_order_release);
  std::memcpy(shared, &plan, sizeof plan);
}

Result<ProbeLink> ProbeLink::start(Fd connection, const wire::Command& start_command,
                                   const wire::CopyPlan* plan) {
  const size_t size = wire::kRingOffset + start_command.ring_bytes;
  HP_TRY(const Fd shared, make_sealed_memfd(std::string(kRingName), size));
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, shared.get(), 0);
  if (address == MAP_FAILED) return fail_errno("cannot map shared memory");
  ProbeLink link(std::move(connection), {static_cast<char*>(address), Unmap{size}});

  if (plan != nullptr) link.publish(*plan);
  for (size_t count = 0; plan != nullptr && count < wire::kCopiers; ++count) {
    HP_TRY(const Fd file, make_sealed_memfd(std::string(kRingName), wire::kMaxBatchBytes));
    target::send_with_descriptor(link.connection_.get(), bytes_of({.type = wire::CommandType::add_copier}),
                                 file.get());
  }
  if (!target::send_with_descriptor(link.connection_.get(), bytes_of(start_command), shared.get())) {
    return fail("the probe could not start its thread; the process may be at its limit of threads");
  }
  return link;
}

bool ProbeLink::send(const wire::Command& command) {
  const std::string_view bytes = bytes_of(command);
  return ::send(connection_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool ProbeLink::send(wire::CommandType type, std::span<const wire::Lookup> lookups) {
  do {
    wire::Command command{.type = type, .lookup_count = std::min<size_t>(lookups.size(), wire::kMaxLookups)};
    std::copy_n(lookups.begin(), command.lookup_count, command.lookups.begin());
    if (!send(command)) return false;
    lookups = lookups.subspan(command.lookup_count);
  } while (!lookups.empty());
  return true;
}

bool ProbeLink::watch_thread(uint32_t thread) {
  return send({.type = wire::CommandType::watch_thread, .thread = thread});
}

bool ProbeLink::set_rates(wire::Rates rates) {
  return send({.type = wire::CommandType::set_rates, .rates = rates});
}

void ProbeLink::ask_to_leave() {
  shutdown(connection_.get(), SHUT_WR);
}

// After its greeting the probe never writes to the socket, so there is something to read only at its end.
bool ProbeLink::is_closed() const {
  return wait_readable(connection_.get(), Deadline::after(0));
}

}  // namespace hotprobe::dotnet::clr
