// Lets report, convert and diff read from a server instead of a file.
#pragma once

#include "cli/flags/sample_choice.h"
#include "cli/flags/server_link.h"

namespace hotprobe::cli {

class ServerQuery {
 public:
  enum class Need : uint8_t { totals, timeline, timeline_if_cheap };

  // After the command's arguments, of which FILE then becomes optional.
  void add_to(Command& command);
  bool is_set() const { return link_.is_set(); }

  // The file; or with --server, the service, which --service may name instead.
  Result<files::Input> input(const std::string& argument, const TimeRange& range, Need need) const;

  // The file; or with --server, a list such as "version=2,3h..now" that narrows what the flags select. The
  // recording lasts as long as its profiles together, so that 3 replicas compare fairly with 30.
  Result<files::Input> side(const std::string& argument, const TimeRange& range) const;

  struct Replica {
    std::string name;
    files::Input input;
    std::vector<std::string> words;  // that select it on a command line
  };
  // Each process of the service by itself; of many, the latest.
  Result<std::vector<Replica>> replicas(const std::string& argument, const TimeRange& range) const;

 private:
  struct Selection {
    std::string service;
    profile::Labels labels;
    std::string from;
    std::string to;
  };
  Result<Selection> selection(const TimeRange& range) const;
  static Result<net::Fields> parameters_of(const Selection& selection);
  Result<files::Input> fetch(const Selection& selection, std::string name, net::Fields parameters) const;

  ServerLink link_;
};

}  // namespace hotprobe::cli
