#include "reach/logbook.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/messages.h"
#include "base/text.h"

namespace hotprobe::reach {

Logbook::Logbook(const WatchRequest& request, const watch::EventFolder& folder, bool is_several)
    : request_(request), folder_(folder), is_several_(is_several), length_(request.length) {
  for (const watch::Rule& rule : request.flight.rules) {
    if (const auto time_ns = folder.last_firing_ns(rule.name())) fired_before_ns_[rule.kind] = *time_ns;
  }
}

FlightRequest Logbook::request_for(const std::string& pod) {
  const std::scoped_lock lock(mutex_);
  FlightRequest flight = request_.flight;
  flight.fired_ns = watched_[pod].fired_ns;
  flight.fired_ns.insert(fired_before_ns_.begin(), fired_before_ns_.end());
  return flight;
}

Listener<FlightRequest> Logbook::listener() {
  return {.take =
              [this](const Origin& origin, FlightRequest::Answer answer) {
                const std::scoped_lock lock(mutex_);
                std::visit([&](auto& each) { take(origin.pod, std::move(each)); }, answer);
                return Result<>();
              },
          .wants_more = [this] { return !is_over(); },
          .parted = [this](const Origin& origin, const Result<>&) { part_from(origin.pod); }};
}

bool Logbook::is_over() {
  const std::scoped_lock lock(mutex_);
  return stop_requested() || has_met_harm_ || (has_begun_ && length_.is_over());
}

bool Logbook::has_begun() {
  const std::scoped_lock lock(mutex_);
  return has_begun_;
}

bool Logbook::was_troubled(const std::string& pod) {
  const std::scoped_lock lock(mutex_);
  return watched_[pod].was_troubled;
}

Result<> Logbook::outcome() {
  const std::scoped_lock lock(mutex_);
  return has_met_harm_ ? fail("the watch has ended, so as not to harm the target") : saved_;
}

void Logbook::take(const std::string& pod, const Reached& reached) {
  if (!std::exchange(has_begun_, true)) length_.begin();
  watched_[pod].was_troubled = false;
  std::vector<std::string_view> texts(request_.flight.rules.size());
  std::ranges::transform(request_.flight.rules, texts.begin(), &watch::Rule::text);
  print_notice(fmt::format("Watching {}{} for {}; events go to {}, and Ctrl-C stops.", about(pod),
                           printable(reached.description), fmt::join(texts, ", "), request_.folder));
}

void Logbook::take(const std::string& pod, FlightRequest::Fired fired) {
  std::erase_if(fired.firings,
                [](const watch::Firing& firing) { return firing.rule.kind > watch::Rule::Kind::oom; });
  Watched& watched = watched_[pod];
  for (const watch::Firing& firing : fired.firings) {
    watched.fired_ns[firing.rule.kind] = firing.time_ns;
    print_notice(fmt::format("{} {}{}: {}", format_time(firing.time_ns, "%H:%M:%S"), about(pod),
                             firing.rule.text, firing.cause));
  }
  if (fired.firings.empty() || watched.event) return;
  trim_folder();  // a watch before this one may have been killed first
  Result<std::unique_ptr<SavedEvent>> event = SavedEvent::begin(folder_, fired.firings);
  if (!event) return keep_going(Failure(event.error()));
  watched.event = std::move(*event);
}

void Logbook::take(const std::string& pod, profile::Recording chunk) {
  if (const auto& event = watched_[pod].event) keep_going(event->add(std::move(chunk)));
}

void Logbook::take(const std::string& pod, const FlightRequest::Dumped& dumped) {
  if (const auto& event = watched_[pod].event) keep_going(event->add_dump(dumped.text));
}

void Logbook::take(const std::string& pod, FlightRequest::EventOver over) {
  const std::unique_ptr<SavedEvent> event = std::move(watched_[pod].event);
  if (!event) return;
  const bool goes_by_pid = over.running_pid != 0 && pod.empty();
  keep_going(
      event->finish(goes_by_pid ? std::vector{std::to_string(over.running_pid)} : request_.target_words(pod),
                    pod, request_.json));
  trim_folder();
}

void Logbook::take(const std::string& pod, FlightRequest::Landed landed) {
  has_met_harm_ = has_met_harm_ || landed.reason == profile::EndReason::harmful;
  watched_[pod].was_troubled = !landed.has_ended && landed.reason != profile::EndReason::program_replaced;
}

// Its node may have gone without a word.
void Logbook::part_from(const std::string& pod) {
  const std::scoped_lock lock(mutex_);
  if (const auto& event = watched_[pod].event)
    keep_going(event->break_off("the end of the event did not arrive from the node"));
  take(pod, FlightRequest::EventOver());
}

// A full disk must not end the watch.
void Logbook::keep_going(const Result<>& outcome) {
  if (outcome) return;
  print_error(outcome.error());
  saved_ = fail("an event could not be saved whole");
}

void Logbook::trim_folder() const {
  std::vector<std::filesystem::path> open;
  for (const auto& [pod, watched] : watched_) {
    if (watched.event) open.push_back(watched.event->path());
  }
  for (const std::filesystem::path& path : folder_.trim(open))
    print_notice(fmt::format("Removed {}, to stay within --max-events and --max-size.", path.string()));
}

}  // namespace hotprobe::reach
