// A command whose target is in a cluster, and what its kinds share.
#pragma once

#include "cli/usage/command_line.h"
#include "kube/remote.h"

namespace hotprobe::cli {

// Runs another command line of hotprobe, in this process.
using RunCommand = std::function<Result<>(std::vector<std::string>)>;
using OptionNames = std::vector<std::string_view>;

struct PodRequest {
  std::string command;
  std::vector<GivenOption> options;  // the command's own
  kube::Kubectl kubectl;
  kube::Selection selection;
  kube::HostOptions hosts;
  std::string process;
  RunCommand run_locally;

  // By the kind of target rather than by the number of replicas, so that scripts can rely on the output.
  bool is_merged() const { return selection.target.kind != kube::Target::Kind::pod; }
  bool has(std::string_view option) const;
  kube::Words values(std::string_view option) const;
  std::string value(std::string_view option, std::string otherwise = {}) const;
  // The options as words again.
  kube::Words words_except(const OptionNames& names) const;
  kube::Words words_of(const OptionNames& names) const;

  Result<std::vector<kube::Pod>> select() const;
};

// Prints what the node has said on stderr.
void print_messages(const PodRequest& request, kube::Remote& remote);

// The failures among the pods of one command.
class PodFailures {
 public:
  explicit PodFailures(const PodRequest& request) : request_(request) {}
  void add(const kube::Remote& remote);
  Result<> verdict() const;

 private:
  const PodRequest& request_;
  size_t pods_ = 0;
  std::vector<Error> errors_;
};

// A path for a file that goes with this object.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::string_view name);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();
  const std::string& get() const { return path_; }

 private:
  std::string folder_;
  std::string path_;
};

}  // namespace hotprobe::cli
