#include "clr/session.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "clr/cpu_signal.h"
#include "clr/fault_shield.h"
#include "clr/managed_thread.h"
#include "clr/method_lookup.h"
#include "clr/object_copy.h"
#include "clr/os.h"
#include "clr/output.h"
#include "clr/schedule.h"
#include "clr/thread_names.h"
#include "clr/thread_table.h"
#include "clr/unload_guard.h"

namespace hotprobe::probe::session {
namespace {

using Reason = wire::Goodbye::Reason;

// The runtime's shortest wait; asking for less often makes it sleep for 5 s.
constexpr uint32_t kDetachMs = 300;
constexpr size_t kThreadStackBytes = 512 << 10;
constexpr int64_t kForeverNs = 86400 * kSecond;

// Under musl these outlive the attachment, so open() sets each of them again.
constinit std::atomic<bool> attached = false;
constinit std::atomic<bool> process_exits = false;
constinit std::atomic<bool> joinable = false;
constinit Runtime* info = nullptr;
constinit long connection = -1;
constinit long owner_pid = 0;
constinit pthread_t thread{};
constinit wire::Command command{};

enum class Received { a_command, nothing_yet, closed };

Received receive(int64_t until_ns, int& descriptor) {
  pollfd entry{static_cast<int>(connection), POLLIN, 0};
  // ppoll allows itself a thousandth more.
  const int64_t wait_ns = (until_ns - now_ns()) * 1000 / 1001;
  timespec timeout = to_timespec(wait_ns > 0 ? wait_ns : 0);
  if (system_call(SYS_ppoll, &entry, 1, &timeout, nullptr) <= 0) return Received::nothing_yet;

  iovec data{&command, sizeof command};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const long size = system_call(SYS_recvmsg, connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size == -EAGAIN) return Received::nothing_yet;
  if (size < static_cast<long>(offsetof(wire::Command, lookups)) ||
      command.lookup_count > wire::kMaxLookups) {
    return Received::closed;
  }
  if (message.msg_controllen > 0)
    std::memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof descriptor);
  return Received::a_command;
}

void learn_thread_layout() {
  for (const thread_table::Entry& entry : thread_table::entries()) {
    const thread_table::Hold hold(entry);
    if (hold.id() != 0 && managed_thread::learn_layout(hold.id())) return;
  }
}

bool begin_sampling() {
  int memory_fd = -1;
  const int64_t deadline_ns = now_ns() + wire::kLeaseNs;
  bool told = false;
  while ((told = receive(deadline_ns, memory_fd) == Received::a_command) &&
         command.type == wire::CommandType::add_copier) {
    ObjectCopy::add_copier(memory_fd);
    memory_fd = -1;
  }
  const bool mapped =
      told && command.type == wire::CommandType::start && output::open(memory_fd, command.ring_bytes);
  if (memory_fd >= 0) system_call(SYS_close, memory_fd);
  if (!mapped) return false;

  cpu_signal::set_period(command.rates.cpu_period_ns);
  const bool has_signal = command.may_use_signal && cpu_signal::install();
  const bool signal_taken = command.may_use_signal && !has_signal;
  output::write(wire::Hello{now_ns(), unix_now_ns(), current_thread(), signal_taken});
  if (signal_taken) return false;

  thread_table::open(command.rates.cpu_period_ns, command.main_stack_end);
  unload_guard::reset();
  constexpr uint32_t kEvents =
      Runtime::kMonitorThreads | Runtime::kMonitorModuleLoads | Runtime::kMonitorSuspends;
  const uint32_t events =
      kEvents | (has_signal && command.may_monitor_exceptions ? Runtime::kMonitorExceptions : 0);
  if (info->set_event_mask(events, Runtime::kHighMonitorDynamicUnloads) != kOk) return false;
  if (has_signal && !command.may_monitor_exceptions) fault_shield::begin_nudges();
  if (has_signal) fault_shield::raise();
  thread_table::add_existing_managed(*info);
  learn_thread_layout();
  thread_names::prepare(*info);
  thread_names::report_existing();
  schedule::start(command.rates);
  schedule::charge_to_naming();
  output::page().is_sampling = 1;
  return true;
}

void obey() {
  const std::span lookups(command.lookups.data(), command.lookup_count);
  switch (command.type) {
    case wire::CommandType::set_rates:
      // The handler divides by the period, and a timer without our handler would kill the process.
      if (!cpu_signal::is_installed()) command.rates.cpu_period_ns = 0;
      if (command.rates.cpu_period_ns != 0) {
        cpu_signal::set_period(command.rates.cpu_period_ns);
        thread_table::set_cpu_period(command.rates.cpu_period_ns);
      }
      return schedule::set_rates(command.rates);
    case wire::CommandType::watch_thread:
      return thread_table::add_native(command.thread);
    case wire::CommandType::find_methods:
      return method_lookup::find_methods(*info, lookups);
    case wire::CommandType::map_il:
      return method_lookup::map_il(*info, lookups);
    case wire::CommandType::read_calls:
      return method_lookup::read_calls(lookups);
    case wire::CommandType::renew_lease:
      return thread_table::remove_ended_native();
    case wire::CommandType::add_copier:
    case wire::CommandType::start:
      return;
  }
}

Reason serve() {
  int64_t lease_end_ns = now_ns() + wire::kLeaseNs;
  for (int unused = -1; !process_exits;) {
    const Received received = receive(std::min(schedule::run_due(), lease_end_ns), unused);
    if (received == Received::closed) break;
    if (received == Received::a_command) {
      lease_end_ns = now_ns() + wire::kLeaseNs;
      obey();
      schedule::charge_to_naming();
      if (command.type == wire::CommandType::renew_lease && cpu_signal::was_replaced()) break;
    } else if (now_ns() >= lease_end_ns) {
      return Reason::lease_ended;
    }
  }
  return process_exits ? Reason::process_exits : Reason::told_to;
}

void* run(void* /*unused*/) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  sigdelset(&all, SIGBUS);
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, nullptr, 8);
  system_call(SYS_prctl, PR_SET_NAME, wire::kProbeThreadName);
  info->initialize_current_thread();

  const bool sampling = begin_sampling();
  Reason reason = sampling ? serve() : Reason::told_to;
  schedule::stop();
  thread_table::close();
  if ((cpu_signal::was_replaced() || fault_shield::was_replaced()) && !process_exits)
    reason = Reason::signal_replaced;
  cpu_signal::remove();
  fault_shield::lower();
  if (sampling) output::write(wire::Goodbye{now_ns(), reason});
  system_call(SYS_shutdown, connection, SHUT_RDWR);
  if (!process_exits) info->set_event_mask(0, 0);
  if (output::close_to_visits(process_exits ? kSecond : kForeverNs)) ObjectCopy::close();
  if (reason == Reason::signal_replaced) {
    output::unmap();
    return nullptr;
  }
  // A runtime that is still starting refuses.
  wait_until(10 * kSecond, [] { return process_exits || info->request_detach(kDetachMs) == kOk; });
  return nullptr;
}

long connect_to(const std::array<char, 108>& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::memcpy(address.sun_path, path.data(), path.size() - 1);
  const long fd = system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0 || system_call(SYS_connect, fd, &address, sizeof address) == 0) return fd;
  system_call(SYS_close, fd);
  return -1;
}

// With a descriptor of our memory, which a security module may keep hotprobe from opening itself. Whoever has
// loaded the probe could read that anyway.
void greet() {
  const auto memory =
      static_cast<int>(system_call(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC));
  char greeting = 0;
  iovec data{&greeting, sizeof greeting};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof memory)> control{};
  const cmsghdr rights{
      .cmsg_len = CMSG_LEN(sizeof memory), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(control.data(), &rights, sizeof rights);
  std::memcpy(control.data() + CMSG_LEN(0), &memory, sizeof memory);
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  if (system_call(SYS_sendmsg, connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
    message.msg_controllen = 0;
    system_call(SYS_sendmsg, connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  if (memory >= 0) system_call(SYS_close, memory);
}

bool join(int64_t limit_ns) {
  const timespec deadline = to_timespec(unix_now_ns() + limit_ns);
  return !joinable.exchange(false) || pthread_timedjoin_np(thread, nullptr, &deadline) == 0;
}

}  // namespace

HResult open(ComObject& runtime_object, const wire::AttachData& data) {
  if (attached.exchange(true)) return static_cast<HResult>(wire::kAlreadyAttached);
  process_exits = false;
  owner_pid = system_call(SYS_getpid);
  connection = connect_to(data.socket_path);
  if (data.keep_library_open)
    system_call(SYS_openat, AT_FDCWD, data.library_path.data(), O_RDONLY | O_CLOEXEC);
  // hotprobe removes both as well, unless it has been killed.
  system_call(SYS_unlinkat, AT_FDCWD, data.socket_path.data(), 0);
  if (data.remove_library) system_call(SYS_unlinkat, AT_FDCWD, data.library_path.data(), 0);

  if (connection >= 0 && runtime_object.query_interface(Runtime::kId, static_cast<void*>(&info)) == kOk) {
    greet();
    return kOk;
  }
  const uint32_t refusal = connection < 0 ? wire::kCannotConnect : wire::kRuntimeTooOld;
  if (connection >= 0) system_call(SYS_close, connection);
  attached = false;
  return static_cast<HResult>(refusal);
}

void start_thread() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  joinable = pthread_create(&thread, &attributes, run, nullptr) == 0;
  pthread_attr_destroy(&attributes);
  if (joinable) return;
  system_call(SYS_shutdown, connection, SHUT_RDWR);
  info->set_event_mask(0, 0);
  info->request_detach(kDetachMs);
}

void finish_after_detach() {
  join(kForeverNs);
  // A thread that is starved of CPU could still stand on the handler's first or last instruction.
  for (const thread_table::Entry& entry : thread_table::entries()) {
    if (entry.thread != 0) wait_until(10 * kSecond, [&] { return !cpu_signal::is_in_handler(entry.thread); });
  }
  system_call(SYS_close, connection);
  connection = -1;
  attached = false;
  output::unmap();  // last: where the library stays mapped, this is how hotprobe sees that we are done
}

void finish_at_exit() {
  if (system_call(SYS_getpid) != owner_pid) return;  // a forked child has neither our thread nor our timers
  process_exits = true;
  system_call(SYS_shutdown, connection, SHUT_RD);
  join(3 * kSecond);
}

Runtime& runtime() {
  return *info;
}

}  // namespace hotprobe::probe::session
