// The words and flags that name a command's target.
#pragma once

#include "cli/usage/command_line.h"
#include "reach/target.h"

namespace hotprobe::cli {

struct TargetFlags {
  std::string name;                  // TARGET
  std::vector<std::string> command;  // -- COMMAND
  std::string process_id;
  std::string process_name;
  std::string port;
  std::string router;
  bool resume = true;
  bool startup = false;
  reach::DeviceChoice device;
  std::string device_timeout;
  struct {
    std::string space, container, selector, process, context, image, agent_space, selinux_type;
    bool is_unconfined = false;
  } kube;

  // TARGET and `-- COMMAND`, with or without devices.
  void add_target_to(Command& to, bool has_devices);
  // -p and --name.
  void add_spellings_to(Command& to);
  void add_device_options_to(Command& to);
  // Both of those, --diagnostic-port and --resume-runtime.
  void add_options_to(Command& to);
  // Last, since it takes only the letters that are free. `row_hint` is for someone who meant another -n.
  void add_pod_options_to(Command& to, bool with_letters = true,
                          std::string row_hint = "; for a process write --name");

  bool names_any() const;
  bool names_pods() const;
  // For a command that takes a file too. One whose name is a number needs "./".
  bool names_file() const;
  // A name for its recording that replaces nothing.
  std::string default_output() const;
  // The words that name it again on a command line, with `pod` in place of several; empty for a command.
  std::vector<std::string> words(const std::string& pod = "") const;
  // Checks that exactly one target is named.
  Result<reach::Target> target(runtime::Drivers drivers, bool keeps_stdout_clean) const;

 private:
  Result<> choose_pods(reach::Target& target) const;
  std::optional<std::string> namespace_hint_;  // set if the command reaches pods
};

}  // namespace hotprobe::cli
