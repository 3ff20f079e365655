// Saves what the flights of one watch tell, each replica's by itself. Any thread may use it.
#pragma once

#include <map>
#include <mutex>

#include "reach/flight_recorder.h"
#include "reach/saved_event.h"

namespace hotprobe::reach {

// A target is named by its pod, and outside a cluster by the empty text.
class Logbook {
 public:
  Logbook(const WatchRequest& request, const watch::EventFolder& folder, bool is_several);

  FlightRequest request_for(const std::string& pod);
  Listener<FlightRequest> listener();

  bool is_over();
  bool has_begun();
  // Whether its process was still there when its last flight ended.
  bool was_troubled(const std::string& pod);
  // Fails if an event was not saved whole, or if a target was about to be harmed.
  Result<> outcome();

 private:
  struct Watched {
    watch::LastFirings fired_ns;
    std::unique_ptr<SavedEvent> event;
    bool was_troubled = false;
  };

  std::string about(const std::string& pod) const { return is_several_ ? pod + ": " : ""; }
  void take(const std::string& pod, const Reached& reached);
  void take(const std::string& pod, FlightRequest::Fired fired);
  void take(const std::string& pod, profile::Recording chunk);
  void take(const std::string& pod, const FlightRequest::Dumped& dumped);
  void take(const std::string& pod, FlightRequest::EventOver over);
  void take(const std::string& pod, FlightRequest::Landed landed);
  void part_from(const std::string& pod);
  void keep_going(const Result<>& outcome);
  void trim_folder() const;

  const WatchRequest& request_;
  const watch::EventFolder& folder_;
  const bool is_several_;
  watch::LastFirings fired_before_ns_;  // this watch began
  std::mutex mutex_;
  RunLength length_;
  std::map<std::string, Watched> watched_;
  bool has_begun_ = false;
  bool has_met_harm_ = false;
  Result<> saved_;
};

}  // namespace hotprobe::reach
