#include "reach/pods.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "base/codec.h"
#include "base/messages.h"
#include "kube/node/session.h"
#include "kube/remote.h"
#include "kube/replicas.h"
#include "profile/file_format.h"
#include "reach/checkup.h"
#include "reach/counters.h"
#include "reach/dump.h"
#include "reach/heap.h"
#include "reach/inquiry.h"
#include "reach/trace.h"

template <>
struct hotprobe::codec::Custom<hotprobe::profile::Recording> {
  static std::string encode(const profile::Recording& chunk) {
    return profile::encode_file(chunk).value_or("");
  }
  static Result<profile::Recording> decode(std::string_view bytes) { return profile::decode_file(bytes); }
};

namespace hotprobe::reach {
namespace {

constexpr std::string_view kSampling = "record";
constexpr int64_t kCutCheckNs = 50 * kMillisecond;

// The node's first answer has no chunk, and says that it samples. The client then asks for each chunk, and so
// cuts all replicas at the same moments.
struct SampleAnswer {
  std::optional<profile::Recording> chunk;
  bool is_last = false;
};

Result<> verdict_on(const Pods& pods, std::string_view command, size_t count,
                    const std::vector<Error>& errors) {
  if (errors.empty()) return {};
  if (!pods.is_several() || errors.front().kind == ErrorKind::usage) return Failure(errors.front());
  for (const Error& error : errors) print_error(error);
  return fail("{} failed on {} of {} pods", command, errors.size(), count);
}

void print_messages(const Pods& pods, kube::Remote& remote) {
  for (const auto& [kind, text] : std::exchange(remote.messages, {}))
    print_message(kind, pods.is_several() ? remote.pod.name + ": " + text : text);
}

class PodSampling : public Sampling {
 public:
  explicit PodSampling(const Pods& pods)
      : pods_(pods), remotes_(pods.kubectl, pods.hosts), merger_(pods.is_several()) {}

  Result<> start(const SampleRequest& request) {
    HP_TRY(const auto chosen, kube::select_pods(pods_.kubectl, pods_.selection, print_warning));
    HP_CHECK(remotes_.start(
        chosen, {.process = pods_.process, .name = std::string(kSampling), .bytes = codec::encode(request)}));
    for (kube::Remote& remote : remotes_) {
      while (remote.answers.empty() && !remote.outcome()) {
        if (stop_requested()) return fail("interrupted before the sampling had begun");
        exchange();
      }
      if (remote.answers.empty()) {
        merger_.add_loss(remote.pod, "it could not be sampled");
      } else {
        remote.answers.pop_front();
        sampled_.push_back(&remote);
      }
    }
    started_ = sampled_.size();
    if (started_ > 0) return {};
    HP_CHECK(verdict());
    return fail("the node sent no recording");
  }

  bool run_until(Deadline deadline, const std::function<bool()>& cancelled) override {
    while (!remotes_.finished() && !deadline.passed() && !cancelled()) exchange();
    return !remotes_.finished();
  }

  profile::Recording cut() override {
    remotes_.send(kube::FrameKind::cut);
    take_chunks();
    return merger_.take();
  }

  profile::Recording stop() override {
    remotes_.send(kube::FrameKind::stop);
    while (!sampled_.empty()) take_chunks();
    while (!remotes_.finished()) exchange();
    return merger_.take();
  }

  // Only the nodes know these.
  std::string_view engine() const override { return ""; }
  uint64_t samples_so_far() const override { return 0; }
  // They are printed as messages, with the name of their pod.
  std::vector<std::string> take_new_notes() override { return {}; }

  std::string description() override {
    const std::string target = pods_.selection.describe();
    if (!pods_.is_several()) return fmt::format("{}, container {}", target, remotes_.begin()->container);
    return fmt::format("{} ({}{} pod{})", target,
                       started_ == remotes_.size() ? "" : fmt::format("{} of ", started_), remotes_.size(),
                       remotes_.size() == 1 ? "" : "s");
  }

  Result<> verdict() override { return verdict_on(pods_, "sampling", remotes_.size(), remotes_.errors()); }

 private:
  void exchange() {
    remotes_.pump();
    for (kube::Remote& remote : remotes_) print_messages(pods_, remote);
  }

  // The next one of each pod.
  void take_chunks() {
    std::erase_if(sampled_, [&](kube::Remote* remote) {
      while (remote->answers.empty() && !remote->outcome()) exchange();
      Result<SampleAnswer> answer = codec::decode<SampleAnswer>(remote->take_answer());
      if (!answer || !answer->chunk) {
        if (remote->outcome().value_or(Result<>())) remote->finish(fail("its recording is malformed"));
        merger_.add_loss(remote->pod, "the end of the recording did not arrive from the node");
        return true;
      }
      merger_.add(remote->pod, remote->container, std::move(*answer->chunk));
      return answer->is_last;
    });
  }

  const Pods& pods_;
  kube::Remotes remotes_;
  std::vector<kube::Remote*> sampled_;  // until their last chunk
  size_t started_ = 0;
  kube::ReplicaMerger merger_;
};

Result<> serve_sampling(const Target& target, std::string_view bytes, kube::node::Client& client) {
  HP_TRY(const auto request, codec::decode<SampleRequest>(bytes));
  HP_TRY(const auto sampling, start_sampling(target, request));
  Result<> sent = client.answer(codec::encode(SampleAnswer{}));
  while (sent && !stop_requested() && sampling->run_until(Deadline::after(kCutCheckNs), stop_requested)) {
    for (const std::string& note : sampling->take_new_notes()) print_warning(note);
    if (client.wants_cut()) sent = client.answer(codec::encode(SampleAnswer{sampling->cut()}));
  }
  HP_CHECK(client.answer(codec::encode(SampleAnswer{sampling->stop(), true})));
  return sampling->verdict();
}

template <typename Request>
Result<> serve_request(const Target& target, std::string_view bytes, kube::node::Client& client) {
  HP_TRY(const auto request, codec::decode<Request>(bytes));
  const auto send = [&](const Origin&, const typename Request::Answer& answer) {
    return client.answer(codec::encode(answer));
  };
  Listener<Request> listener{send};
  // The client passes its SIGUSR1 on as a cut.
  if constexpr (std::is_same_v<Request, FlightRequest>) {
    watch::catch_trigger_signal();
    listener.wants_more = [&] { return !client.wants_cut() || raise(SIGUSR1) == 0; };
  }
  return serve(target, request, listener);
}

template <typename Request>
using Answers = std::vector<std::pair<Origin, typename Request::Answer>>;

// The next answer of each pod that has one. The calls of all pods go into one file, so their chunks are
// merged.
template <typename Request>
Answers<Request> take_round(kube::Remotes& remotes, kube::ReplicaMerger& merger) {
  Answers<Request> round;
  bool has_chunk = false;
  for (kube::Remote& remote : remotes) {
    if (remote.answers.empty()) continue;
    auto answer = codec::decode<typename Request::Answer>(remote.take_answer());
    if (!answer) {
      remote.finish(Failure(answer.error()));
      continue;
    }
    if constexpr (std::is_same_v<Request, TraceRequest>) {
      if (auto* chunk = std::get_if<profile::Recording>(&*answer)) {
        merger.add(remote.pod, remote.container, std::move(*chunk));
        has_chunk = true;
        continue;
      }
    }
    if constexpr (std::is_same_v<Request, FlightRequest>) {
      if (auto* chunk = std::get_if<profile::Recording>(&*answer))
        kube::label_with_pod(*chunk, remote.pod, remote.container);
    }
    round.emplace_back(Origin{remote.pod.name, remote.container}, std::move(*answer));
  }
  if constexpr (std::is_same_v<Request, TraceRequest>) {
    if (has_chunk) round.emplace(round.begin(), Origin(), merger.take());
  }
  return round;
}

// Passes the answers on as they come. A failure of the listener stops the pods.
template <typename Request>
Result<> relay(const Pods& pods, const Request& request, kube::Remotes& remotes, kube::ReplicaMerger& merger,
               const Listener<Request>& listener) {
  const auto has_answer = [](const kube::Remote& remote) { return !remote.answers.empty(); };
  const auto is_silent = [&](const kube::Remote& remote) { return !has_answer(remote) && !remote.outcome(); };
  Result<> taken;
  std::set<const kube::Remote*> parted;
  for (bool stopping = false; !remotes.finished();) {
    if ((stop_requested() || !taken || !listener.wants_more()) && !std::exchange(stopping, true))
      remotes.send(kube::FrameKind::stop);
    if (listener.takes_trigger()) remotes.send(kube::FrameKind::cut);
    remotes.pump();
    for (kube::Remote& remote : remotes) print_messages(pods, remote);
    // A file's time begins with its first chunk, which must therefore hold the first of every pod.
    if constexpr (std::is_same_v<Request, TraceRequest>) {
      if (request.saves && !merger.has_seen_any() && std::ranges::any_of(remotes, is_silent)) continue;
    }
    while (std::ranges::any_of(remotes, has_answer)) {
      for (auto& [origin, answer] : take_round<Request>(remotes, merger)) {
        if (taken) taken = listener.take(origin, std::move(answer));
      }
    }
    for (const kube::Remote& remote : remotes) {
      if (remote.outcome() && parted.insert(&remote).second)
        listener.parted({remote.pod.name, remote.container}, *remote.outcome());
    }
  }
  return taken;
}

}  // namespace

template <typename Request>
Result<> run_on_pods(const Pods& pods, const Request& request, const Listener<Request>& listener) {
  HP_TRY(const auto chosen, kube::select_pods(pods.kubectl, pods.selection, print_warning));
  // A dump pauses its process, so never two replicas at once.
  const size_t at_once = std::is_same_v<Request, HeapRequest> ? 1 : chosen.size();
  kube::ReplicaMerger merger(pods.is_several());
  std::vector<Error> errors;
  for (size_t first = 0; first < chosen.size(); first += at_once) {
    if (stop_requested()) return fail("interrupted before pod {}", chosen[first].name);
    kube::Remotes remotes(pods.kubectl, pods.hosts);
    HP_CHECK(remotes.start(
        std::span(chosen).subspan(first, at_once),
        {.process = pods.process, .name = std::string(Request::kName), .bytes = codec::encode(request)}));
    HP_CHECK(relay(pods, request, remotes, merger, listener));
    std::ranges::copy(remotes.errors(), std::back_inserter(errors));
    if constexpr (std::is_same_v<Request, TraceRequest>) {
      for (const kube::Remote& remote : remotes) {
        if (*remote.outcome() || !merger.has_seen_any()) continue;
        merger.add_loss(remote.pod, "not all of its calls arrived");
        HP_CHECK(listener(merger.take()));
      }
    }
  }
  return verdict_on(pods, Request::kName, chosen.size(), errors);
}

template Result<> run_on_pods(const Pods&, const CheckupRequest&, const Listener<CheckupRequest>&);
template Result<> run_on_pods(const Pods&, const CountersRequest&, const Listener<CountersRequest>&);
template Result<> run_on_pods(const Pods&, const DumpRequest&, const Listener<DumpRequest>&);
template Result<> run_on_pods(const Pods&, const HeapRequest&, const Listener<HeapRequest>&);
template Result<> run_on_pods(const Pods&, const InquiryRequest&, const Listener<InquiryRequest>&);
template Result<> run_on_pods(const Pods&, const TraceRequest&, const Listener<TraceRequest>&);

Result<> fly_on_pods(const Pods& pods, std::span<const kube::Pod> chosen, const FlightRequest& request,
                     const Listener<FlightRequest>& listener) {
  kube::Remotes remotes(pods.kubectl, pods.hosts);
  HP_CHECK(remotes.start(
      chosen,
      {.process = pods.process, .name = std::string(FlightRequest::kName), .bytes = codec::encode(request)}));
  kube::ReplicaMerger unused(false);
  HP_CHECK(relay(pods, request, remotes, unused, listener));
  const std::vector<Error> errors = remotes.errors();
  return errors.empty() ? Result<>() : Failure(errors.front());
}

Result<std::unique_ptr<Sampling>> sample_pods(const Pods& pods, const SampleRequest& request) {
  auto sampling = std::make_unique<PodSampling>(pods);
  HP_CHECK(sampling->start(request));
  return sampling;
}

Result<> serve_client(runtime::Drivers drivers, int protocol) {
  return kube::node::run_session(
      drivers, protocol,
      [&](pid_t pid, const kube::Request& request, kube::node::Client& client) -> Result<> {
        const Target target{.name = std::to_string(pid), .drivers = drivers};
        if (request.name == kSampling) return serve_sampling(target, request.bytes, client);
        if (request.name == CheckupRequest::kName)
          return serve_request<CheckupRequest>(target, request.bytes, client);
        if (request.name == CountersRequest::kName)
          return serve_request<CountersRequest>(target, request.bytes, client);
        if (request.name == DumpRequest::kName)
          return serve_request<DumpRequest>(target, request.bytes, client);
        if (request.name == FlightRequest::kName)
          return serve_request<FlightRequest>(target, request.bytes, client);
        if (request.name == HeapRequest::kName)
          return serve_request<HeapRequest>(target, request.bytes, client);
        if (request.name == InquiryRequest::kName)
          return serve_request<InquiryRequest>(target, request.bytes, client);
        if (request.name == TraceRequest::kName)
          return serve_request<TraceRequest>(target, request.bytes, client);
        return fail("the node's hotprobe has no request '{}'", request.name);
      });
}

}  // namespace hotprobe::reach
