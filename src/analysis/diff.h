// Compares two profiles method by method, for the terminal, the server and the pages.
#pragma once

#include "analysis/comparand.h"
#include "analysis/diff_basis.h"
#include "analysis/noise.h"

namespace hotprobe::analysis {

struct Change {
  double before = 0;  // scaled
  double after = 0;
  bool noise = true;
  double limit = 0;  // of surprise, up to which it is noise
  double delta() const { return after - before; }
};

enum class Presence : uint8_t { both, appeared, vanished };

struct MethodDiff {
  profile::Frame frame;
  Presence presence = Presence::both;
  Change self;
  Change total;
  Change as_user_leaf;  // see HotMethod
  bool noise() const { return self.noise && total.noise && as_user_leaf.noise; }
};

// A method with this share of the weight must change by about this part of itself not to be noise.
struct SmallestChange {
  double share = 0;
  double change = 0;
};

struct Diff {
  Basis basis = Basis::share;
  Scaling scaling;
  std::array<int64_t, 2> requests{};     // of each side, if that is the basis
  bool has_unit = false;                 // else the weights mean something only as shares
  bool scaled_by_cpu = false;            // by share: the factor is that of the cpu samples
  std::optional<double> change_by_time;  // of the total in a second, load included; 0.5 is 50% more
  bool without_idle = false;             // idle time falls as load rises
  Change overall;
  std::array<SmallestChange, 2> smallest;
  // Real changes of a method's own weight, then those of its total, then the noise; the largest first.
  std::vector<MethodDiff> rows;
};

// The basis comes from choose_basis().
Diff diff(const Comparand& before, const Comparand& after, profile::Event event, Basis basis);

// One sentence each, with no capital and no full stop.
std::string describe_basis(const Diff& diff);
std::string describe_smallest_change(const Diff& diff);

}  // namespace hotprobe::analysis
