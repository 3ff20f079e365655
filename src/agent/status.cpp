#include "agent/status.h"

#include <fcntl.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <span>

#include "base/encoding.h"
#include "target/state_folder.h"

namespace hotprobe::agent {
namespace {

constexpr size_t kListedUnreadable = 20;

template <typename Items, typename Write>
std::string joined(const Items& items, Write write) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ",") + write(item);
  return text;
}

std::string state_folder() {
  return target::StateFolder::paths().front();
}

double seconds(uint64_t duration_ns) {
  return static_cast<double>(duration_ns) / kSecond;
}

std::string process_json(const ProcessStatus& process) {
  const Found& found = process.found;
  const auto label = [](const auto& pair) {
    return json_string(pair.first) + ":" + json_string(pair.second);
  };
  return fmt::format(
      R"({{"pid":{},"ns_pid":{},"uid":{},"runtime":{},"version":{},"command":{},"container":{},"service":{},)"
      R"("labels":{{{}}},"events":{},"engine":{},"state":"{}","reason":{},"note":{},"samples":{},"lost":{}}})",
      found.pid, found.ns_pid, found.uid, json_string(found.runtime), json_string(found.version),
      json_string(found.command), json_string(found.container_id), json_string(process.service),
      joined(process.labels, label), json_string(process.events), json_string(process.engine),
      kStateNames[std::to_underlying(process.state)], json_string(process.reason), json_string(process.note),
      process.samples, process.lost);
}

std::string destination_json(const DestinationStatus& to) {
  std::string reasons;
  for (size_t i = 0; i < kDropNames.size(); ++i)
    reasons += fmt::format(R"({}"{}":{})", i == 0 ? "" : ",", kDropNames[i], to.dropped[i]);
  return fmt::format(
      R"({{"name":"{}","url":{},"sent":{},"failures":{},"spooled":{},"spooled_bytes":{},"dropped":{},)"
      R"("dropped_by_reason":{{{}}},"error":{}}})",
      to.name, json_string(to.url), to.sent, to.failures, to.spooled, to.spooled_bytes,
      std::accumulate(to.dropped.begin(), to.dropped.end(), uint64_t{0}), reasons, json_string(to.error));
}

class Metrics {
 public:
  void begin(std::string_view name, std::string_view help) {
    name_ = fmt::format("hotprobe_agent_{}", name);
    fmt::format_to(std::back_inserter(text_), "# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                   name.ends_with("_total") ? "counter" : "gauge");
  }
  void row(std::string_view labels, uint64_t value) {
    fmt::format_to(std::back_inserter(text_), "{}{{{}}} {}\n", name_, labels, value);
  }
  template <typename Number>
  void single(std::string_view name, std::string_view help, Number value) {
    begin(name, help);
    fmt::format_to(std::back_inserter(text_), "{} {}\n", name_, value);
  }
  std::string take() { return std::move(text_); }

 private:
  std::string name_;
  std::string text_;
};

void add_destinations(Metrics& metrics, const std::vector<DestinationStatus>& destinations) {
  const auto each = [&](std::string_view name, std::string_view help, uint64_t DestinationStatus::* field) {
    metrics.begin(name, help);
    for (const DestinationStatus& to : destinations)
      metrics.row(fmt::format(R"(destination="{}")", to.name), to.*field);
  };
  each("uploads_total", "Uploads that were accepted.", &DestinationStatus::sent);
  each("upload_bytes_total", "Their size.", &DestinationStatus::sent_bytes);
  each("upload_failures_total", "Attempts that failed.", &DestinationStatus::failures);
  each("spool_uploads", "Uploads that wait in the spool.", &DestinationStatus::spooled);
  each("spool_bytes", "Their size on disk.", &DestinationStatus::spooled_bytes);
  metrics.begin("dropped_uploads_total", "Uploads that were given up.");
  for (const DestinationStatus& to : destinations) {
    for (size_t i = 0; i < kDropNames.size(); ++i)
      metrics.row(fmt::format(R"(destination="{}",reason="{}")", to.name, kDropNames[i]), to.dropped[i]);
  }
}

}  // namespace

std::string to_json(const Status& status) {
  const std::span listed(status.unreadable.data(), std::min(status.unreadable.size(), kListedUnreadable));
  const auto unreadable = [](const auto& entry) {
    return fmt::format(R"({{"pid":{},"reason":{}}})", entry.first, json_string(entry.second));
  };
  return fmt::format(
      R"({{"listen":{},"scan":{{"count":{},"processes":{},"unexamined":{},"unreadable":{},"seconds":{}}},)"
      R"("kubernetes":{{"state":"{}","pods":{},"lists":{},"error":{}}},)"
      R"("destinations":[{}],"processes":[{}],"unreadable":[{}]}})"
      "\n",
      json_string(status.listen), status.scans, status.scanned, status.unexamined, status.unreadable.size(),
      seconds(status.scan_ns), kApiStateNames[std::to_underlying(status.api.state)], status.api.pods,
      status.api.lists, json_string(status.api.error), joined(status.destinations, destination_json),
      joined(status.processes, process_json), joined(listed, unreadable));
}

std::string to_metrics(const Status& status) {
  Metrics metrics;
  metrics.begin("targets", ".NET and PHP processes, by state.");
  for (size_t i = 0; i < kStateNames.size(); ++i) {
    metrics.row(fmt::format(R"(state="{}")", kStateNames[i]),
                std::ranges::count(status.processes, static_cast<State>(i), &ProcessStatus::state));
  }
  metrics.single("processes", "Processes in the last scan.", status.scanned);
  metrics.single("unreadable_processes", "Those that could not be examined.", status.unreadable.size());
  metrics.single("scan_seconds", "How long the last scan took.", seconds(status.scan_ns));
  metrics.single("attaches_total", "Captures that began.", status.totals.attaches);
  metrics.single("capture_failures_total", "Captures that failed.", status.totals.failures);
  metrics.single("samples_total", "Samples taken.", status.totals.samples);
  metrics.single("lost_samples_total", "Samples lost before their upload.", status.totals.lost_samples);
  metrics.single("target_cost_seconds_total", "CPU time that sampling took from targets.",
                 seconds(status.totals.cost_ns));
  metrics.single("kubernetes_up", "1 while pods are being watched.",
                 status.api.state == ApiState::watching ? 1 : 0);
  metrics.single("kubernetes_lists_total", "How often all pods were listed.", status.api.lists);
  add_destinations(metrics, status.destinations);
  return metrics.take();
}

std::string status_path() {
  return state_folder() + "/agent.status";
}

std::string lock_path() {
  return state_folder() + "/agent.locks";
}

Result<Fd> lock_state_folder() {
  HP_TRY(const target::StateFolder folder, target::StateFolder::create());
  Fd file(folder.path() == state_folder()
              ? open(lock_path().c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)
              : -1);
  if (!file) {
    return fail_with_fix(fmt::format("cannot write in {}, or others can too", state_folder()),
                         "set HOTPROBE_STATE_DIR to a new folder in a writable place");
  }
  if (struct flock all{.l_type = F_WRLCK}; fcntl(file.get(), F_OFD_SETLK, &all) != 0)
    return fail_with_fix("another agent runs with the state folder " + state_folder(),
                         "see: hotprobe agent status");
  return file;
}

Result<> check_agent_runs() {
  const Fd file(open(lock_path().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (struct flock all{.l_type = F_WRLCK}; fcntl(file.get(), F_OFD_GETLK, &all) == 0 && all.l_type != F_UNLCK)
    return {};
  return fail_with_fix("no agent runs with the state folder " + state_folder(),
                       "run this as the agent's user, with its HOTPROBE_STATE_DIR if it has one");
}

}  // namespace hotprobe::agent
