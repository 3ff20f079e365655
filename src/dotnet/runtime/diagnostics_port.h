#pragma once

#include <optional>
#include <string>

#include "dotnet/ipc/endpoint.h"
#include "target/process.h"

namespace hotprobe::dotnet::runtime {

// The socket on which a runtime takes diagnostics commands.
class DiagnosticsPort : public ipc::Endpoint {
 public:
  // Connects once, to be sure that this process serves it. A failure names the cause and the fix.
  static Result<DiagnosticsPort> find(const target::Process& process, Deadline deadline);

  Result<Fd> connect(Deadline deadline) override;
  std::string name() const override { return fmt::format("process {}", process_->pid()); }
  ipc::Lifeline lifeline() const override;
  std::optional<ipc::MemoryRoom> memory() const override;
  Failure explain(const Error& error) const override;

  // Makes sure that the runtime is answering, by a question that changes nothing.
  Result<> ping(Deadline deadline);

  const std::string& folder_path() const { return folder_path_; }
  std::string path() const { return folder_path_ + "/" + name_; }

 private:
  explicit DiagnosticsPort(const target::Process& process) : process_(&process) {}
  const target::Process* process_;
  Fd folder_;
  std::string folder_path_;
  std::string name_;
  Fd first_connection_;
};

std::optional<ipc::MemoryRoom> memory_room(const target::Process& process);

// "DOTNET_NAME=0" or "COMPlus_NAME=0" if the environment switches `name` off.
std::optional<std::string> switched_off_by(const target::Environment& environment, std::string_view name);

// The runtime's temporary folder, absolute and without a final slash.
std::string temporary_folder(const target::Process& process, const target::Environment& environment);

}  // namespace hotprobe::dotnet::runtime
