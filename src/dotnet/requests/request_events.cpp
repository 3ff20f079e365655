#include "dotnet/requests/request_events.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/requests/happenings.h"
#include "profile/dimensions.h"
#include "profile/endpoint_path.h"
#include "profile/request_spans.h"

namespace hotprobe::dotnet::requests {
namespace {

using Kind = Happening::Kind;
using namespace profile;

constexpr size_t kMaxWaitingHappenings = 500'000;
constexpr size_t kMaxOpen = 100'000;
constexpr size_t kMaxHeldQueries = 200'000;

struct Query {
  std::string name;
  std::string status;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

struct OpenCall {
  nettrace::Guid request{};
  Query query;
};

struct OpenRequest {
  Happening start;
  std::optional<Happening> answer;
  std::vector<Query> queries;
};

// Where the route is unknown, what has given a parameter its value is at least no literal.
std::string without_values(std::string_view path, std::span<const std::string> values) {
  std::string route = std::string(path) + '/';
  for (const std::string& value : values) {
    const size_t whole = route.rfind('/' + value + '/');
    const size_t at = whole != npos ? whole + 1 : route.rfind(value);
    if (at != npos && !value.empty()) route.replace(at, value.size(), "\x01");
  }
  if (route.ends_with('/')) route.pop_back();
  for (size_t at = 0; (at = route.find('\x01', at)) != npos;) route.replace(at, 1, "{id}");
  return fold_path(route);
}

class RequestEvents : public events::Extension {
 public:
  explicit RequestEvents(Routes routes) : routes_(std::move(routes)) {}

  void on_stream(bool is_window) override { is_thinned_ = is_window; }

  void on_event(const nettrace::Event& event, int64_t time_ns, events::Destination& destination) override {
    auto happening = read_happening(event, time_ns);
    if (!happening) return;
    if (waiting_.size() < kMaxWaitingHappenings) return waiting_.push_back(std::move(*happening));
    destination.builder().add_note(
        "some requests are missing: more came than hotprobe holds between two chunks");
    has_gaps_ = true;
  }

  void on_loss() override { has_gaps_ = true; }

  // Each thread has its own order, and a request moves from thread to thread.
  void flush(int64_t settled_ns, bool last, events::Destination& destination) override {
    builder_ = &destination.builder();
    std::ranges::stable_sort(waiting_, {}, &Happening::time_ns);
    const auto end =
        last ? waiting_.end() : std::ranges::upper_bound(waiting_, settled_ns, {}, &Happening::time_ns);
    std::for_each(waiting_.begin(), end, [&](Happening& happening) { take(happening); });
    waiting_.erase(waiting_.begin(), end);
    if (last) end_all(settled_ns);

    std::optional<int64_t>& counted = builder_->chunk().usage.requests;
    counted = is_thinned_ || has_gaps_ ? std::nullopt : std::optional(counted.value_or(0) + begun_);
    begun_ = 0;
  }

 private:
  void take(Happening& happening) {
    const auto open = requests_.find(happening.activity);
    const bool is_open = open != requests_.end();
    switch (happening.kind) {
      case Kind::request_start:
        ++begun_;
        if (happening.activity == nettrace::Guid{})
          return builder_->add_note("some requests are missing: the runtime gave them no id");
        if (requests_.size() < kMaxOpen) requests_[happening.activity].start = happening;
        return;
      case Kind::request_answer:
        if (is_open) open->second.answer = std::move(happening);
        return;
      case Kind::request_stop:
        if (is_open) end_request(requests_.extract(open).mapped(), happening.time_ns, true);
        return;
      case Kind::call_start:
        if (calls_.size() < kMaxOpen)
          calls_[happening.call] = {happening.activity, {std::move(happening.name), "", happening.time_ns}};
        return;
      case Kind::call_stop:
        if (auto call = calls_.extract(happening.call))
          end_call(call.mapped(), happening.status, happening.time_ns);
        return;
      case Kind::query:
        return add_query(happening.activity, {std::move(happening.name), happening.status,
                                              happening.time_ns - happening.duration_ns, happening.time_ns});
    }
  }

  void end_call(OpenCall& call, std::string_view status, int64_t end_ns) {
    call.query.status = status;
    call.query.end_ns = std::max(end_ns, call.query.start_ns);
    add_query(call.request, std::move(call.query));
  }

  // It waits for its request, whose route is told only at the end.
  void add_query(const nettrace::Guid& request, Query query) {
    const auto open = requests_.find(request);
    if (open == requests_.end() || held_queries_ >= kMaxHeldQueries) return write_query(query, {}, {});
    open->second.queries.push_back(std::move(query));
    ++held_queries_;
  }

  // After a gap, an end may only have been missed.
  void end_all(int64_t end_ns) {
    if (!is_thinned_ && !has_gaps_) {
      for (auto& [id, call] : calls_) end_call(call, kUnfinishedStatus, end_ns);
      for (auto& [id, request] : requests_) end_request(request, end_ns, false);
    }
    calls_.clear();
    requests_.clear();
    held_queries_ = 0;
  }

  Labels endpoint_of(const OpenRequest& request) {
    const std::string& method = request.start.method;
    const std::string& path = request.start.name;
    const std::set<std::string>* parameters = request.answer ? &request.answer->parameters : nullptr;
    if (const auto route = routes_.route_for(path, parameters)) return labels_of_route(method, *route);
    return {{kMethodLabel, method},
            {kPathLabel, request.answer ? without_values(path, request.answer->values) : fold_path(path)}};
  }

  void end_request(const OpenRequest& request, int64_t end_ns, bool is_finished) {
    const Labels endpoint = dimensions_.admit(endpoint_of(request));
    const nettrace::Guid& guid = request.start.activity;
    const bool has_trace = request.answer && !request.answer->context.trace_id.empty();
    const std::vector contexts{
        has_trace ? request.answer->context
                  : context_without_trace({reinterpret_cast<const char*>(guid.data()), guid.size()})};
    const std::string_view status = !is_finished     ? kUnfinishedStatus
                                    : request.answer ? std::string_view(request.answer->status)
                                                     : "";
    builder_->add_span(0, endpoint.at(kMethodLabel) + ' ' + endpoint.at(kPathLabel), request.start.time_ns,
                       std::max(end_ns, request.start.time_ns),
                       attributes(endpoint, kRequestActivity, status), contexts);
    for (const Query& query : request.queries) write_query(query, endpoint, contexts);
    held_queries_ -= request.queries.size();
  }

  void write_query(const Query& query, const Labels& endpoint, std::span<const Context> contexts) {
    builder_->add_span(0, query.name, std::max<int64_t>(query.start_ns, 0), query.end_ns,
                       attributes(endpoint, kQueryActivity, query.status), contexts);
  }

  Labels attributes(Labels labels, std::string_view activity, std::string_view status) const {
    labels[kActivity] = activity;
    if (!status.empty()) labels[kStatus] = status;
    if (is_thinned_ || has_gaps_) labels[kThinned] = "true";
    return labels;
  }

  Routes routes_;
  Dimensions dimensions_;
  RecordingBuilder* builder_ = nullptr;
  std::vector<Happening> waiting_;
  std::map<nettrace::Guid, OpenRequest> requests_;
  std::map<std::string, OpenCall> calls_;
  size_t held_queries_ = 0;
  int64_t begun_ = 0;
  bool is_thinned_ = false;
  bool has_gaps_ = false;
};

}  // namespace

std::unique_ptr<events::Extension> make_request_events(Routes routes) {
  return std::make_unique<RequestEvents>(std::move(routes));
}

}  // namespace hotprobe::dotnet::requests
