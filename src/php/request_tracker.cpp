#include "php/request_tracker.h"

#include <algorithm>
#include <utility>

#include "profile/endpoint_path.h"
#include "profile/request_spans.h"

namespace hotprobe::php {
namespace {

using namespace profile;

constexpr int64_t kAwaitRoutesNs = kSecond;
constexpr int64_t kLookLagNs = kMillisecond;
constexpr int64_t kSlotSearchNs = kSecond;  // the master enters a worker just after it has forked it

}  // namespace

RequestTracker::RequestTracker(const Options& options, RecordingBuilder& builder)
    : options_(options), builder_(builder), routes_(options.routes) {}

bool RequestTracker::prepare(pid_t pid, ProcessSet::Member& member, Watched& thread, pid_t parent,
                             int64_t now_ns) {
  Interpreter& interpreter = thread.interpreter;
  const Layout& layout = member.reader->layout();
  const std::string& sapi = member.described.labels["sapi"];
  if (sapi != "cli") interpreter.mark_address = interpreter.globals.sapi + layout.sapi_request_time;
  if (sapi != "fpm-fcgi") return true;
  const auto process = target::Process::open(pid);
  if (!process) return true;
  snapshot_.begin(member.memory);
  const auto slot =
      find_fpm_slot(snapshot_, process->maps().value_or(std::vector<target::Mapping>()), process->ns_pid());
  if (!slot) return now_ns - member.met_ns > kSlotSearchNs;
  interpreter.mark_address = slot->requests.address;
  thread.is_logged = options_.makes_spans;
  if (!options_.makes_spans) return true;
  if (!log_) log_.emplace();
  // A master that runs as root is closed to the user of its workers.
  ProcessMemory master(parent);
  snapshot_.begin(master);
  const bool has_board = parent != 0 && snapshot_.word(slot->address);
  log_->watch({pid, process->ns_pid(), has_board ? parent : pid, slot->address, interpreter.globals,
               layout.sapi_status, FpmProgress::method_in(layout), process->start_unix_ns() >= began_ns_});
  return true;
}

Labels RequestTracker::labels_for(const Endpoint& asked, std::string route) {
  if (asked.method == kJobMethod) route = asked.path;
  if (options_.whole_paths) return {{kMethodLabel, asked.method}, {kPathLabel, asked.path}};
  if (!route.empty()) return labels_of_route(asked.method, std::move(route));
  return {{kMethodLabel, asked.method}, {kPathLabel, fold_path(asked.path)}};
}

std::shared_ptr<SampledRequest> RequestTracker::find_or_begin(const Key& key, const Work& work,
                                                              int64_t now_ns) {
  std::shared_ptr<SampledRequest>& request = recent_[key];
  // Only a time or a number is sure to mean the same request when it comes again.
  if (request && request->asked == work.endpoint && (work.start_ns || request->is_logged)) return request;
  if (request) add_sampled(*request, true);
  const Recording& chunk = builder_.chunk();
  return request = std::make_shared<SampledRequest>(SampledRequest{
             .asked = work.endpoint,
             .context =
                 context_without_trace(fmt::format("{} {} {}", std::get<0>(key), began_ns_, ++serial_)),
             .start_ns = std::min(work.start_ns.value_or(now_ns), now_ns),
             .chunk_start_ns = chunk.start_ns,
             .first_sample = chunk.samples.size()});
}

void RequestTracker::observe(const Stack& stack, bool is_idle, pid_t pid, ProcessSet::Member& member,
                             Watched& thread, int64_t now_ns) {
  const Layout& layout = member.reader->layout();
  const Globals& globals = thread.interpreter.globals;
  snapshot_.begin(member.memory);
  const std::optional<Work> work =
      is_idle ? std::nullopt : read_work(stack, snapshot_, layout, globals, member.is_under_roadrunner);
  // An idle script without calls is one that has not begun.
  const bool serves = work ? WorkLog::follows(*work)
                           : is_idle && (!stack.calls.empty() || member.described.labels["sapi"] != "cli");
  if (serves && options_.makes_spans && thread.is_prepared && !thread.is_logged && !thread.polled) {
    if (!work_log_) work_log_.emplace();
    thread.polled = std::make_shared<bool>();
    work_log_->watch({pid, thread.key, thread.interpreter, member.is_under_roadrunner, thread.polled},
                     member.reader);
  }
  std::shared_ptr<SampledRequest>& request = thread.request;
  // Since then it may have served others that no sample has met.
  const int64_t went_on_ns = std::exchange(thread.went_on_ns, std::nullopt).value_or(thread.moved_ns);
  if (request && (!work || work->mark != thread.request_mark || work->endpoint != request->asked)) {
    request->end_ns =
        std::max(request->end_ns, std::min(went_on_ns, work ? work->start_ns.value_or(now_ns) : now_ns));
    request.reset();
  }
  if (!work) return;
  if (!request) {
    request = find_or_begin({pid, thread.is_logged ? 0 : thread.key, work->mark}, *work, thread.moved_ns);
    request->is_logged = thread.is_logged;
    request->is_polled = thread.polled && WorkLog::follows(*work);
    request->is_marked = work->mark != 0;
    thread.request_mark = work->mark;
  }
  request->end_ns = now_ns;
  if (request->script.empty() && !stack.calls.empty()) request->script = stack.calls.front().function->file;
  const bool may_have_route = !options_.whole_paths && request->asked.method != kJobMethod;
  if (may_have_route && !request->has_read_route && !stack.calls.empty() &&
      stack.state != Stack::State::too_deep) {
    if (std::string route = routes_.read(stack, request->asked, member.memory, layout, thread.interpreter);
        !route.empty()) {
      request->has_read_route = true;
      change_labels(request, labels_for(request->asked, std::move(route)));
    }
  }
  if (request->labels.empty())
    request->labels =
        labels_for(request->asked, may_have_route ? routes_.guess(request->script, request->asked) : "");
}

void RequestTracker::change_labels(const std::shared_ptr<SampledRequest>& request, Labels labels) {
  if (!request->labels.empty() && request->labels != labels) changed_.push_back(request);
  request->labels = std::move(labels);
}

Tags RequestTracker::tags_of(const SampledRequest* request, Labels details) {
  if (request != nullptr) details.insert(request->labels.begin(), request->labels.end());
  Tags tags{options_.whole_paths || details.empty() ? std::move(details)
                                                    : dimensions_.admit(std::move(details))};
  if (request != nullptr) tags.contexts = {request->context};
  if (dimensions_.has_overflowed() && !std::exchange(has_told_of_overflow_, true)) {
    builder_.add_lasting_note(
        fmt::format("there are more than {} endpoints or queries, so later endpoints count as {}, and "
                    "later queries are left out",
                    Dimensions::kMaxLabelSets, kOtherPaths));
  }
  return tags;
}

void RequestTracker::mend_earlier_samples() {
  Recording& chunk = builder_.chunk();
  for (const std::shared_ptr<SampledRequest>& request : std::exchange(changed_, {})) {
    const ContextId context = builder_.intern_contexts({&request->context, 1});
    const auto mend = [&](LabelSetId& id) {
      Labels old = chunk.label_sets[id];
      id = builder_.intern_labels(tags_of(request.get(), take_details(old)).labels);
    };
    const size_t first =
        request->chunk_start_ns == chunk.start_ns ? std::min(request->first_sample, chunk.samples.size()) : 0;
    for (Sample& sample : std::span(chunk.samples).subspan(first)) {
      if (sample.context == context) mend(sample.labels);
    }
  }
}

void RequestTracker::add_span(Labels labels, const Context& context, int64_t start_ns, int64_t end_ns,
                              const std::string& status) {
  const std::string name = labels[kMethodLabel] + ' ' + labels[kPathLabel];
  labels[kActivity] = kRequestActivity;
  if (!status.empty()) labels[kStatus] = status;
  builder_.add_span(0, name, std::max<int64_t>(start_ns, 0), std::max<int64_t>({start_ns, end_ns, 0}), labels,
                    std::span(&context, context.span_id.empty() ? 0 : 1));
}

void RequestTracker::add_sampled(const SampledRequest& request, bool is_finished) {
  if (!options_.makes_spans || request.is_logged || request.is_polled) return;
  if (!request.is_marked) {
    return builder_.add_note(
        "some requests have no length, because PHP notes their start only with OPcache or once a script uses "
        "$_SERVER");
  }
  Labels labels = tags_of(&request, {}).labels;
  labels[kMetBySamples] = "true";
  add_span(std::move(labels), request.context, request.start_ns, request.end_ns,
           is_finished ? "" : std::string(kUnfinishedStatus));
}

void RequestTracker::add_unseen(uint64_t count, int64_t time_ns) {
  add_span({{kMethodLabel, "*"}, {kPathLabel, std::string(kUnseenPath)}, {kStandsFor, std::to_string(count)}},
           {}, time_ns, time_ns, "");
}

SampledRequest RequestTracker::never_sampled(pid_t pid, const Endpoint& asked) {
  return {.labels = labels_for(asked, asked.method != kJobMethod ? routes_.guess("", asked) : ""),
          .context = context_without_trace(fmt::format("{} {} {}", pid, began_ns_, ++serial_))};
}

void RequestTracker::add_polled(const WorkLog::Entry& entry) {
  if (entry.unseen > 0) add_unseen(entry.unseen, entry.end_ns);
  const auto found = recent_.find({entry.pid, entry.thread, entry.work.mark});
  // The mark of a job can come again.
  const bool is_sampled = found != recent_.end() && found->second->asked == entry.work.endpoint &&
                          found->second->start_ns <= entry.end_ns + kLookLagNs &&
                          found->second->end_ns >= entry.start_ns;
  const SampledRequest request = is_sampled ? *found->second : never_sampled(entry.pid, entry.work.endpoint);
  Labels labels = tags_of(&request, {}).labels;
  if (entry.is_brief) labels[kMetBySamples] = "true";
  add_span(std::move(labels), request.context, entry.start_ns, entry.end_ns,
           entry.is_unfinished ? std::string(kUnfinishedStatus) : "");
}

void RequestTracker::add_logged(const FpmLog::Entry& entry, bool can_count) {
  if (entry.unseen > 0) return can_count ? add_unseen(entry.unseen, entry.end_ns) : void();
  const auto sampled = recent_.find({entry.pid, 0, entry.number});
  const SampledRequest request =
      sampled != recent_.end() ? *sampled->second : never_sampled(entry.pid, entry.endpoint);
  Labels labels = tags_of(&request, {}).labels;
  if (!can_count) labels[kMetBySamples] = "true";
  add_span(std::move(labels), request.context, entry.start_ns, entry.end_ns, entry.status);
}

void RequestTracker::settle(int64_t now_ns, bool can_count) {
  // A request that no sample has met in its router may fit a route that has become known since.
  const auto is_over = [&](const std::shared_ptr<SampledRequest>& request, int64_t waits) {
    return request.use_count() == 1 && now_ns - request->end_ns > waits * kAwaitRoutesNs;
  };
  for (auto& [key, request] : recent_) {
    if (request->has_read_route || options_.whole_paths || request->labels.contains(kRoutedLabel)) continue;
    if (request.use_count() > 1 || (now_ns - request->end_ns < kAwaitRoutesNs / 2)) continue;
    request->has_read_route = true;
    change_labels(request, labels_for(request->asked, routes_.guess(request->script, request->asked)));
  }
  mend_earlier_samples();
  if (log_) std::ranges::move(log_->take(), std::back_inserter(logged_));
  for (; !logged_.empty() && now_ns - logged_.front().end_ns > kAwaitRoutesNs; logged_.pop_front())
    add_logged(logged_.front(), can_count);
  if (work_log_) std::ranges::move(work_log_->take(), std::back_inserter(polled_));
  for (; !polled_.empty() && now_ns - polled_.front().end_ns > kAwaitRoutesNs; polled_.pop_front())
    add_polled(polled_.front());
  // A logged one must outlast the wait of its entry, and may have been seen last long before its end.
  std::erase_if(recent_, [&](const auto& entry) {
    if (!is_over(entry.second, entry.second->is_logged || entry.second->is_polled ? 3 : 1)) return false;
    add_sampled(*entry.second, true);
    return true;
  });
}

void RequestTracker::stop(int64_t now_ns, bool can_count) {
  if (log_) log_->stop();
  if (work_log_) work_log_->stop();
  for (auto& [key, request] : recent_) {
    if (request.use_count() > 1) request->end_ns = now_ns;
    if (!request->has_read_route && !options_.whole_paths && !request->labels.contains(kRoutedLabel))
      change_labels(request, labels_for(request->asked, routes_.guess(request->script, request->asked)));
  }
  mend_earlier_samples();
  if (log_) std::ranges::move(log_->take(), std::back_inserter(logged_));
  for (const FpmLog::Entry& entry : logged_) add_logged(entry, can_count);
  if (work_log_) std::ranges::move(work_log_->take(), std::back_inserter(polled_));
  for (const WorkLog::Entry& entry : polled_) add_polled(entry);
  for (const auto& [key, request] : recent_) add_sampled(*request, request.use_count() == 1);
}

}  // namespace hotprobe::php
