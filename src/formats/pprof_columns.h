// What the sample types of a pprof file mean. The format leaves their names to each writer.
#pragma once

#include <span>

#include "profile/recording.h"

namespace hotprobe::formats::pprof {

struct Quantity {
  std::string_view type;
  std::string_view unit;
};

struct Header {
  std::vector<Quantity> sample_types;  // at least one
  std::string_view default_type;
  Quantity period_type;
  int64_t period = 0;
};

// A column of values that becomes an event.
struct Column {
  size_t index = 0;
  profile::Event event = profile::Event::cpu;
  int64_t scale = 1;
  std::optional<size_t> count_index;
  int64_t period = 0;           // as the file states it, in the event's unit
  bool counts_objects = false;  // the counts are of all objects, scaled up from one sample in `period` bytes

  // Of samples. `values` are those of one record, and none is negative.
  uint32_t count(std::span<const uint64_t> values) const;
};

struct Columns {
  std::vector<Column> read;
  bool plain_counts = false;  // the weights have no unit
  std::vector<profile::Note> notes;
};

Columns choose_columns(const Header& header);

}  // namespace hotprobe::formats::pprof
