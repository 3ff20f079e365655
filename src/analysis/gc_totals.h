// Collections and their pauses, from the spans of profile/runtime_spans.h.
#pragma once

#include "profile/recording.h"

namespace hotprobe::analysis {

struct GcTally {
  uint64_t collections = 0;
  uint64_t pauses = 0;
  int64_t pause_ns = 0;
  int64_t longest_ns = 0;  // of one pause
};

struct Collection {
  std::optional<uint64_t> number;  // none for a pause whose collection is unknown
  std::optional<uint64_t> generation;
  std::string reason;
  std::string kind;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  GcTally tally;
  std::optional<uint64_t> heap_bytes;  // afterwards
  std::optional<uint64_t> promoted_bytes;
};

// Of a span's attributes; empty or none if it is missing.
std::string_view attribute_text(const profile::Labels& attributes, const char* key);
std::optional<uint64_t> attribute_number(const profile::Labels& attributes, const char* key);

class GcTotals {
 public:
  // Without `keep_each`, memory does not grow with time.
  explicit GcTotals(bool keep_each) : keep_each_(keep_each) {}
  void add(const profile::Recording& chunk);

  const GcTally& total() const { return total_; }
  // By "gen 0" and so on, or "unknown".
  const std::map<std::string, GcTally>& by_generation() const { return by_generation_; }
  const std::map<std::string, GcTally>& by_reason() const { return by_reason_; }
  // Whether there is more than the bare pauses that the probe sees.
  bool has_details() const { return total_.collections > 0; }

  // These need `keep_each`.
  std::vector<Collection> oldest_first() const;
  int64_t pause_at_quantile(double quantile) const;

 private:
  Collection& collection_for(const profile::Span& span, const profile::Labels& attributes);

  bool keep_each_;
  GcTally total_;
  std::map<std::string, GcTally> by_generation_;
  std::map<std::string, GcTally> by_reason_;
  std::vector<Collection> collections_;
  std::map<uint64_t, size_t> by_number_;
  std::vector<int64_t> pauses_ns_;
};

}  // namespace hotprobe::analysis
