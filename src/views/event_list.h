// Prints events one by one, as lines or as the items of a JSON array.
#pragma once

#include <map>

#include "base/result.h"
#include "dotnet/nettrace/payload.h"

namespace hotprobe::views {

struct ListedEvent {
  int64_t time_ns = 0;  // since the start
  uint64_t thread = 0;
  std::string_view name;
  const dotnet::nettrace::Value* fields = nullptr;  // null if they are unknown
  std::string_view payload;                         // shown if so
};

// It holds events back until it knows that no older one follows, or until it holds very many.
class EventList {
 public:
  EventList(bool json, size_t limit) : json_(json), remaining_(limit) {}

  bool wants_more() const { return remaining_ > 0 && status_; }
  void add(const ListedEvent& event);
  void release_up_to(int64_t time_ns);
  Result<> finish();

 private:
  void write_out();

  bool json_;
  size_t remaining_;
  bool first_ = true;
  std::multimap<int64_t, std::string> held_;
  size_t held_bytes_ = 0;
  std::string out_;
  Result<> status_;
};

}  // namespace hotprobe::views
