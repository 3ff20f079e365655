// Compares two profiles method by method.
#pragma once

#include "analysis/summary.h"
#include "profile/units.h"

namespace hotprobe::analysis {

// One side of a comparison, as far as scaling needs it.
struct Extent {
  int64_t duration_ns = 0;
  int64_t total_weight = 0;
  profile::Unit unit = profile::Unit::nanoseconds;
};

struct DiffScale {
  // By duration where both sides have one and share a unit. Otherwise only shares can be compared, and the
  // totals are made equal.
  bool by_duration = false;
  double before_factor = 1;  // brings BEFORE's weights to AFTER's scale
};
DiffScale diff_scale(const Extent& before, const Extent& after);

// True if sampling alone could well give the difference: it is within three standard deviations.
bool within_noise(const Tally& before, const Tally& after, double before_factor);

struct Change {
  double before = 0;  // scaled
  double after = 0;
  bool noise = true;
  double delta() const { return after - before; }
};

enum class Presence : uint8_t { both, appeared, vanished };

struct MethodDiff {
  profile::Frame frame;
  Presence presence = Presence::both;
  Change self;
  Change total;
  Change as_user_leaf;  // see HotMethod
  bool noise() const { return self.noise && total.noise; }
};

struct Diff {
  DiffScale scale;
  Change overall;
  // Real changes of self weight, then real changes of total weight, then the noise; the largest first.
  std::vector<MethodDiff> rows;
};

Diff diff(const Summary& before, const Summary& after, profile::Event event);

}  // namespace hotprobe::analysis
