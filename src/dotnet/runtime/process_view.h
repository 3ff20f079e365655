#pragma once

#include <memory>

#include "dotnet/ipc/local_view.h"
#include "target/process.h"

namespace hotprobe::dotnet::runtime {

// The view that /proc gives.
class ProcessView : public ipc::LocalView {
 public:
  explicit ProcessView(std::shared_ptr<const target::Process> process) : process_(std::move(process)) {}

  pid_t pid() const override { return process_->pid(); }
  pid_t own_pid() const override { return process_->ns_pid(); }
  int64_t age_ns() const override { return unix_ns() - process_->start_unix_ns(); }
  bool has_started() const override;
  size_t count_threads() const override;
  std::optional<int64_t> age_of_thread_ns(std::string_view prefix) const override;
  std::string find_caller_of(std::string_view method) const override;
  std::string find_user_of(std::span<const std::string_view> types) const override;

 private:
  std::shared_ptr<const target::Process> process_;
};

}  // namespace hotprobe::dotnet::runtime
