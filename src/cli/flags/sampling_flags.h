// The flags that `record`, `top` and `watch` share.
#pragma once

#include "cli/usage/command_line.h"
#include "reach/sampling.h"

namespace hotprobe::cli {

void add_route_option(Command& command, std::vector<std::string>& routes);
Result<> check_routes(std::span<const std::string> routes);

class SamplingFlags {
 public:
  void add_events_to(Command& command);
  // The rates, the engine and the rest.
  void add_to(Command& command, profile::Rates usual = runtime::Options().rates);

  Result<reach::SampleRequest> request(profile::Rates usual = runtime::Options().rates) const;
  std::optional<profile::Event> first_event() const;

 private:
  std::vector<std::string> events_;
  std::string cpu_rate_;
  std::string wall_rate_;
  std::string engine_;
  std::string max_overhead_;
  std::vector<std::string> routes_;
  std::vector<std::string> own_;
  std::vector<std::string> symbol_servers_;
  bool messages_ = false;
  bool force_ = false;
};

}  // namespace hotprobe::cli
