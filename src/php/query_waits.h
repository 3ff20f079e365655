#pragma once

#include <algorithm>
#include <utility>

#include "php/core_watch.h"
#include "profile/builder.h"
#include "profile/request_spans.h"

namespace hotprobe::php {

// Tells one slow query from many fast ones, by how often the kernel has woken the thread. A wait that
// outlasts two looks is timed by those. A shorter one lasts as long as the thread's sleeps have around it.
class QueryWait {
 public:
  // A wall sample has found it asleep in a query. It has not moved since `moved_ns`.
  void begin(profile::Tags tags, const CoreWatch& watch, int64_t moved_ns, int64_t now_ns) {
    tags_ = std::move(tags);
    since_ns_ = moved_ns;
    still_until_ns_ = now_ns;
    awake_ns_ = watch.cpu_ns() + watch.waited_ns();
    turns_ = watch.turns();
  }

  // After each look. A wait gives a span when it ends, which stands for those that wall samples miss.
  void follow(const CoreWatch& watch, bool ends, int64_t wall_period_ns, int64_t now_ns,
              profile::RecordingBuilder& builder) {
    if (tags_.labels.empty()) return;
    if (!ends) {
      still_until_ns_ = now_ns;
      return;
    }
    int64_t length_ns = now_ns - since_ns_;
    if (still_until_ns_ == since_ns_) {
      const int64_t asleep_ns = length_ns - (watch.cpu_ns() + watch.waited_ns() - awake_ns_);
      length_ns = std::max(asleep_ns, length_ns / 10) / std::max<int64_t>(1, watch.turns() - turns_);
    }
    profile::Tags tags = std::exchange(tags_, {});
    const std::string query = tags.labels.extract(profile::kQueryLabel).mapped();
    tags.labels.erase(profile::kHolderLabel);
    tags.labels[profile::kActivity] = profile::kQueryWaitActivity;
    tags.labels[profile::kStandsFor] = std::to_string(
        std::max<int64_t>(1, (wall_period_ns + length_ns / 2) / std::max<int64_t>(length_ns, 1)));
    builder.add_span(0, query, since_ns_, since_ns_ + length_ns, tags.labels, tags.contexts);
  }

 private:
  profile::Tags tags_;
  int64_t since_ns_ = 0;
  int64_t still_until_ns_ = 0;
  int64_t awake_ns_ = 0;
  int64_t turns_ = 0;
};

}  // namespace hotprobe::php
