#include "cli/pods/pod_request.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/environment.h"
#include "base/file.h"
#include "cli/terminal/messages.h"

namespace hotprobe::cli {
namespace {

kube::Words words_where(const std::vector<GivenOption>& options, const OptionNames& names, bool named) {
  kube::Words words;
  for (const GivenOption& option : options) {
    if ((std::ranges::count(names, option.name) > 0) != named) continue;
    if (option.values.empty()) words.push_back(option.name);
    for (const std::string& value : option.values) {
      if (!value.empty()) words.push_back(option.name.starts_with('-') ? option.name + "=" + value : value);
    }
  }
  return words;
}

}  // namespace

bool PodRequest::has(std::string_view option) const {
  return std::ranges::count(options, option, &GivenOption::name) > 0;
}

kube::Words PodRequest::values(std::string_view option) const {
  const auto found = std::ranges::find(options, option, &GivenOption::name);
  return found == options.end() ? kube::Words() : found->values;
}

std::string PodRequest::value(std::string_view option, std::string otherwise) const {
  const kube::Words given = values(option);
  return given.empty() ? std::move(otherwise) : std::string(given.back());
}

kube::Words PodRequest::words_except(const OptionNames& names) const {
  return words_where(options, names, false);
}

kube::Words PodRequest::words_of(const OptionNames& names) const {
  return words_where(options, names, true);
}

Result<std::vector<kube::Pod>> PodRequest::select() const {
  return kube::select_pods(kubectl, selection, print_warning);
}

void print_messages(const PodRequest& request, kube::Remote& remote) {
  constexpr std::string_view kWarning = "hotprobe: warning: ";
  const std::string prefix = request.is_merged() ? remote.pod.name + ": " : "";
  for (const std::string& line : std::exchange(remote.messages, {})) {
    if (line.starts_with(kWarning)) {
      print_warning(prefix + line.substr(kWarning.size()));
    } else {
      print_notice(prefix + line);
    }
  }
}

void PodFailures::add(const kube::Remote& remote) {
  ++pods_;
  const std::optional<Result<>>& outcome = remote.outcome();
  if (outcome && !*outcome) errors_.push_back(wrap(outcome->error(), "pod " + remote.pod.name).error());
}

Result<> PodFailures::verdict() const {
  if (errors_.empty()) return {};
  if (!request_.is_merged() || errors_.front().kind == ErrorKind::usage) return Failure(errors_.front());
  for (const Error& error : errors_) print_error(error);
  return fail("{} failed on {} of {} pods", request_.command, errors_.size(), pods_);
}

TemporaryPath::TemporaryPath(std::string_view name) {
  folder_ = fmt::format("{}/hotprobe-{}", temporary_folder(), random_hex(16));
  // If this fails, so does writing the path, with the cause.
  mkdir(folder_.c_str(), 0700);
  path_ = fmt::format("{}/{}", folder_, name);
}

TemporaryPath::~TemporaryPath() {
  unlink(path_.c_str());
  rmdir(folder_.c_str());
}

}  // namespace hotprobe::cli
