// The labels by which samples are grouped, such as their endpoint. Clients choose the values and a store
// keeps totals for each, so their number is capped. What differs for every request belongs in a Context.
#pragma once

#include <set>

#include "profile/recording.h"

namespace hotprobe::profile {

// Stands for the paths beyond a cap on their number.
constexpr std::string_view kOtherPaths = "/{other}";

// What labels count as when there is no room for them.
Labels overflow_of(Labels labels);

// Takes those out that say more than the endpoint does, such as the query.
Labels take_details(Labels& labels);

// Routes, other paths, holders of locks and other details each have a cap, so that a scanner's paths crowd
// out no route.
class Dimensions {
 public:
  static constexpr size_t kMaxLabelSets = 1000;

  // They stay as they are if they have come before or there is room.
  Labels admit(Labels labels);
  bool has_overflowed() const { return has_overflowed_; }

 private:
  bool has_room(std::set<Labels>& known, const Labels& labels);

  std::set<Labels> routes_, paths_, details_, holders_;
  bool has_overflowed_ = false;
};

}  // namespace hotprobe::profile
