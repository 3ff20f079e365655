// Which request each thread is in. It gives samples their endpoint and context, and each request a span.
#pragma once

#include <deque>

#include "php/fpm_log.h"
#include "php/process_set.h"
#include "php/route_finder.h"
#include "php/work_log.h"
#include "profile/dimensions.h"

namespace hotprobe::php {

struct SampledRequest {
  Endpoint asked;
  std::string script;
  profile::Labels labels;  // its endpoint
  bool has_read_route = false;
  profile::Context context;
  bool is_logged = false;  // FpmLog tells its span
  bool is_polled = false;  // WorkLog does
  bool is_marked = true;   // else it cannot be told from the next of its kind
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  // Where its samples begin, in the chunk of that start.
  int64_t chunk_start_ns = 0;
  size_t first_sample = 0;
};

class RequestTracker {
 public:
  struct Options {
    bool whole_paths = false;
    bool makes_spans = false;
    std::vector<std::string> routes;
  };

  RequestTracker(const Options& options, profile::RecordingBuilder& builder);

  // Before a thread's first stack is read, and again until it has returned true.
  bool prepare(pid_t pid, ProcessSet::Member& member, Watched& thread, pid_t parent, int64_t now_ns);
  // Sets thread.request.
  void observe(const Stack& stack, bool is_idle, pid_t pid, ProcessSet::Member& member, Watched& thread,
               int64_t now_ns);
  // `details` are such as the query.
  profile::Tags tags_of(const SampledRequest* request, profile::Labels details);
  // A route is known only some way into its request. This gives it to the samples from before.
  void mend_earlier_samples();

  // Adds the spans of the requests that ended some time ago, by when more routes are known.
  void settle(int64_t now_ns, bool can_count);
  void stop(int64_t now_ns, bool can_count);

 private:
  using Key =
      std::tuple<pid_t, uint64_t, uint64_t>;  // the process, the thread unless FPM numbers them, the mark

  std::shared_ptr<SampledRequest> find_or_begin(const Key& key, const Work& work, int64_t now_ns);
  profile::Labels labels_for(const Endpoint& asked, std::string route);
  void change_labels(const std::shared_ptr<SampledRequest>& request, profile::Labels labels);
  void add_logged(const FpmLog::Entry& entry, bool can_count);
  void add_polled(const WorkLog::Entry& entry);
  void add_unseen(uint64_t count, int64_t time_ns);
  SampledRequest never_sampled(pid_t pid, const Endpoint& asked);
  void add_span(profile::Labels labels, const profile::Context& context, int64_t start_ns, int64_t end_ns,
                const std::string& status);
  void add_sampled(const SampledRequest& request, bool is_finished);

  Options options_;
  profile::RecordingBuilder& builder_;
  const int64_t began_ns_ = unix_ns();
  RouteFinder routes_;
  profile::Dimensions dimensions_;
  bool has_told_of_overflow_ = false;
  Snapshot snapshot_;
  uint64_t serial_ = 0;
  std::map<Key, std::shared_ptr<SampledRequest>> recent_;
  std::vector<std::shared_ptr<SampledRequest>> changed_;
  std::deque<FpmLog::Entry> logged_;
  std::optional<FpmLog> log_;
  std::deque<WorkLog::Entry> polled_;
  std::optional<WorkLog> work_log_;
};

}  // namespace hotprobe::php
