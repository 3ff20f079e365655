#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "dotnet/ipc/process.h"

namespace hotprobe::dotnet::ipc {

// What can be seen of a runtime on this machine without asking it.
class LocalView {
 public:
  virtual ~LocalView() = default;

  virtual pid_t pid() const = 0;
  virtual pid_t own_pid() const = 0;  // in its namespace
  virtual int64_t age_ns() const = 0;
  // Whether it is past the point at which it waits for diagnostic ports.
  virtual bool has_started() const = 0;

  virtual size_t count_threads() const = 0;
  // Of the oldest thread whose name starts like this. The kernel keeps 15 bytes of a name.
  virtual std::optional<int64_t> age_of_thread_ns(std::string_view prefix) const = 0;

  // The file name of one of the application's assemblies that refers to a method of this name; empty if none
  // does.
  virtual std::string find_caller_of(std::string_view method) const = 0;
  // The same for one of these types.
  virtual std::string find_user_of(std::span<const std::string_view> types) const = 0;
};

// A runtime, and all that is known of it.
struct Peer {
  Endpoint& endpoint;
  const ProcessInfo& info;
  const LocalView* view = nullptr;  // null if it is out of sight

  bool may_be_suspended() const {
    return info.may_be_suspended() && (view == nullptr || !view->has_started());
  }
  // Phones and browsers may run MonoVM. .NET Core 3.1 names no system.
  bool is_desktop() const {
    return info.os.empty() || info.os == "Linux" || info.os == "macOS" || info.os == "Windows";
  }
};

}  // namespace hotprobe::dotnet::ipc
