#include "analysis/diff.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "analysis/activity.h"
#include "base/text.h"
#include "profile/shared_names.h"
#include "profile/units.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

// The probability that chance alone makes any row a change, for each of the three measures. Rows share it by
// their weight, so a thousand tiny ones do not hide a change in a large one.
constexpr double kFalseAlarms = 0.012;
constexpr double kLargestDrift = 1.1;
constexpr double kLargestShare = 0.9;
// Unevenness is itself only estimated, from a few dozen slices.
constexpr double kCautionOfUnevenness = 1.5;
constexpr uint64_t kSamplesOfDoubt = 15;
constexpr uint64_t kFewestSamplesForLoad = 100;

enum Measure : uint8_t { kSelf, kTotal, kUserLeaf, kMeasures };

struct Amount {
  Tally sum;
  Tally sliced;  // the part that the unevenness is of
  Unevenness unevenness;

  void end_slice(int64_t weight_of_all) {
    unevenness.add_slice(static_cast<double>(in_slice()), static_cast<double>(weight_of_all));
    sliced = sum;
  }
  void add(const Tally& tally) { sum += tally; }
  int64_t in_slice() const { return sum.weight - sliced.weight; }
};
using Amounts = std::array<Amount, 2>;  // before and after

struct Method {
  Frame frame;
  std::array<Amounts, kMeasures> measures;
  // A sample is in one part: that of the user's deepest method, else that of its leaf.
  std::array<Tally, 2> part;
};

bool names_modules(const Comparand& side) {
  return std::ranges::any_of(side.tree().frames(), [](const Frame& frame) { return !frame.module.empty(); });
}

double ratio(auto dividend, auto divisor) {
  return dividend > 0 && divisor > 0 ? static_cast<double>(dividend) / static_cast<double>(divisor) : 1;
}

// The methods of both sides, matched by name.
class MethodTable {
 public:
  MethodTable(const std::array<const Comparand*, 2>& sides, Event event, bool without_idle) {
    // Folded stacks name no modules, and must still match a recording.
    const bool by_module = names_modules(*sides[0]) && names_modules(*sides[1]);
    std::map<std::pair<std::string, std::string>, size_t> places;
    methods.push_back({{.function = "[no stack]"}});
    std::array<std::vector<size_t>, 2> method_of_frame;
    for (const size_t side : {1, 0}) {
      for (const Frame& frame : sides[side]->tree().frames()) {
        const auto [entry, added] =
            places.try_emplace({frame.name(), by_module ? frame.module : ""}, methods.size());
        if (added) methods.push_back({frame});
        // One verdict serves both sides, also if only one of them knew the owner.
        Frame& known = methods[entry->second].frame;
        if (known.owner == Owner::unknown) known.owner = frame.owner;
        method_of_frame[side].push_back(entry->second);
      }
    }
    for (const size_t side : {0, 1}) weigh(*sides[side], side, event, without_idle, method_of_frame[side]);
  }

  std::vector<Method> methods;
  Amounts all;
  bool has_left_out_idle = false;

 private:
  void weigh(const Comparand& comparand, size_t side, Event event, bool without_idle,
             const std::vector<size_t>& method_of_frame) {
    const std::vector<Stack>& nodes = comparand.tree().nodes();
    ActivityClassifier classifier;
    if (without_idle) classifier.update(comparand.tree());
    std::vector<bool> is_users;
    is_users.reserve(methods.size());
    for (const Method& method : methods)
      is_users.push_back(is_user_frame(method.frame, comparand.tree().rules()));
    std::vector<size_t> counted_for(methods.size());
    size_t entry = 0;
    size_t slices = 0;
    for (const Comparand::Slice* slice : comparand.slices(event)) {
      for (const auto& [node, tally] : *slice) {
        if (without_idle && node != kEmptyStack &&
            (event == Event::wall ? classifier.is_idle_fragment(node) : classifier.seeks_work(node))) {
          has_left_out_idle = true;
          continue;
        }
        ++entry;
        all[side].add(tally);
        const size_t leaf = node == kEmptyStack ? 0 : method_of_frame[nodes[node].frame];
        methods[leaf].measures[kSelf][side].add(tally);
        if (node == kEmptyStack) methods[leaf].measures[kTotal][side].add(tally);
        std::optional<size_t> user;
        for (StackId at = node; at != kEmptyStack; at = nodes[at].caller) {
          const size_t method = method_of_frame[nodes[at].frame];
          if (std::exchange(counted_for[method], entry) != entry)
            methods[method].measures[kTotal][side].add(tally);
          if (!user && is_users[method]) user = method;
        }
        if (user) methods[*user].measures[kUserLeaf][side].add(tally);
        methods[user.value_or(leaf)].part[side] += tally;
      }
      if (++slices <= comparand.even_slices(event)) end_slice(side);
    }
  }

  void end_slice(size_t side) {
    for (Method& method : methods) {
      for (Amounts& amounts : method.measures) amounts[side].end_slice(all[side].in_slice());
    }
    all[side].end_slice(all[side].in_slice());
  }
};

class Judge {
 public:
  Judge(const MethodTable& table, Basis basis, const Scaling& scaling)
      : all_(table.all), basis_(basis), scaling_(scaling) {
    for (const Method& method : table.methods) {
      for (size_t measure = 0; measure < kMeasures; ++measure)
        all_shares_[measure] += share_of(method.measures[measure]);
      mean_unevenness_ += share_of(method.measures[kSelf]) * (unevenness_of(method.measures[kSelf]) - 1);
    }
  }

  Change overall() const {
    return verdict(all_, {scaling_.factor, scaling_.factor, scaling_.sample_ratio},
                   surprise_limit(kFalseAlarms) * unevenness_of(all_));
  }

  Change change_of(const Method& method, Measure measure) const {
    const Amounts& amounts = method.measures[measure];
    // A sampler has this until it has seen inside a call, so the amount tells nothing of the process.
    if (method.frame.kind == FrameKind::synthetic && method.frame.function == kNativeCodeName)
      return verdict(amounts, scaling_, std::numeric_limits<double>::max());
    const double share = share_of(amounts);
    // Few of its samples may have a time, as on a server.
    const bool is_known =
        amounts[0].sliced.samples + amounts[1].sliced.samples >=
        std::min<uint64_t>(kFewestSamplesForLoad, (amounts[0].sum.samples + amounts[1].sum.samples) / 2);
    return verdict(amounts, scaling_,
                   limit_for(share, share / std::max(1.0, all_shares_[measure]),
                             std::max(unevenness_of(amounts), is_known ? 1 : mean_unevenness_)));
  }

  SmallestChange smallest_change(double share) const {
    const double variance = (ratio(1, all_[0].sum.samples) + ratio(1, all_[1].sum.samples)) / share;
    const double deviations = std::sqrt(limit_for(share, share, mean_unevenness_) * variance);
    // A method that grows also raises the total that it is held against.
    const double change = std::max(kLeastChange, std::expm1(std::min(deviations / (1 - share), 10.0)));
    return {share, std::round(change * 1000) / 1000};
  }

 private:
  double share_of(const Amounts& amounts) const {
    const auto on = [&](size_t side) {
      return amounts[side].sum.weight > 0 ? ratio(amounts[side].sum.weight, all_[side].sum.weight) : 0;
    };
    return (on(0) + on(1)) / 2;
  }

  // By how much the variance is larger than that of independent samples; at least 1.
  double unevenness_of(const Amounts& amounts) const {
    double weighted = 0, samples = 0;
    for (const size_t side : {0, 1}) {
      const Tally& sum = amounts[side].sliced;
      const Unevenness& unevenness = amounts[side].unevenness;
      if (sum.weight == 0) continue;
      const auto weight = static_cast<double>(sum.weight);
      const auto count = static_cast<double>(std::max<uint64_t>(sum.samples, 1));
      const double share = ratio(sum.weight, all_[side].sliced.weight);
      double variance = unevenness.variance(share) / (1 - std::min(share, kLargestShare));
      // Where the load comes and goes, that counts too, unless it is divided out.
      if (basis_ == Basis::duration || share > kLargestShare)
        variance = std::max(variance, unevenness.variance(0));
      weighted += count * variance / (weight * weight / count);
      samples += count;
    }
    return 1 + kCautionOfUnevenness * std::max(0.0, samples > 0 ? weighted / samples - 1 : 0);
  }

  double limit_for(double share, double share_of_alarms, double unevenness) const {
    // Where the totals are made equal, a large row can hardly differ by chance.
    const double equal_totals = ratio(all_[1].sum.weight, all_[0].sum.weight);
    const double rest = scaling_.drifted_factor == equal_totals ? 1 - std::min(share, kLargestShare) : 1;
    // With a few dozen samples, all of this is only roughly known.
    const double caution = 1 + ratio(kSamplesOfDoubt, std::min(all_[0].sum.samples, all_[1].sum.samples));
    return surprise_limit(kFalseAlarms * share_of_alarms) * unevenness * rest * caution;
  }

  static Change verdict(const Amounts& amounts, const Scaling& scaling, double limit) {
    const Tally &before = amounts[0].sum, &after = amounts[1].sum;
    return {static_cast<double>(before.weight) * scaling.factor, static_cast<double>(after.weight),
            within_noise(before, after, scaling, limit), limit};
  }

  const Amounts& all_;
  Basis basis_;
  Scaling scaling_;
  std::array<double, kMeasures> all_shares_{};
  double mean_unevenness_ = 1;
};

double sample_ratio_of(const MethodTable& table) {
  const Tally &earlier = table.all[0].sum, &later = table.all[1].sum;
  return ratio(earlier.weight, earlier.samples) / ratio(later.weight, later.samples);
}

double common_factor_of(const MethodTable& table) {
  std::vector<std::array<Tally, 2>> parts;
  parts.reserve(table.methods.size());
  for (const Method& method : table.methods) parts.push_back(method.part);
  return common_factor(parts, sample_ratio_of(table));
}

struct Load {
  double factor = 1;
  double largest_drift = kLargestDrift;
};

// Locks, exceptions and allocations often have one place that is most of the total, and a share cannot show
// that it grew.
std::optional<Load> load_by_cpu(const Comparand& before, const Comparand& after, Event event) {
  if (event <= Event::wall || unit_of(before.facts(), event) != unit_of(after.facts(), event) ||
      unit_of(before.facts(), Event::cpu) != unit_of(after.facts(), Event::cpu))
    return std::nullopt;
  const MethodTable cpu({&before, &after}, Event::cpu, /*without_idle=*/true);
  const uint64_t earlier = cpu.all[0].sum.samples, later = cpu.all[1].sum.samples;
  if (std::min(earlier, later) < kFewestSamplesForLoad) return std::nullopt;
  return Load{common_factor_of(cpu), kLargestDrift + 3 * std::sqrt(ratio(1, earlier) + ratio(1, later))};
}

Scaling scaling_of(const MethodTable& table, const Load& load) {
  const double equal_totals = ratio(table.all[1].sum.weight, table.all[0].sum.weight);
  return {load.factor,
          std::clamp(equal_totals, load.factor / load.largest_drift, load.factor * load.largest_drift),
          sample_ratio_of(table)};
}

// The user's method goes before a library's method that it calls, whose change is much the same.
std::tuple<bool, bool, double> rank_of(const MethodDiff& row) {
  constexpr double kUsersLead = 1.25;
  const bool is_own = !row.self.noise || !row.as_user_leaf.noise;
  if (!is_own && !row.total.noise) return {false, true, std::abs(row.total.delta())};
  const auto size = [&](const Change& change) {
    return is_own && change.noise ? 0 : std::abs(change.delta());
  };
  const double rise = row.self.delta() + row.as_user_leaf.delta() > 0 ? 1 + 1e-6 : 1;  // breaks a tie
  return {is_own, is_own, std::max(size(row.self), kUsersLead * size(row.as_user_leaf)) * rise};
}

}  // namespace

Diff diff(const Comparand& before, const Comparand& after, Event event, Basis basis) {
  const bool has_common_time =
      choose_basis(before.facts(), after.facts(), event, Basis::duration).has_value();
  Diff result{.basis = basis, .has_unit = basis != Basis::share || has_common_time};
  if (basis == Basis::request)
    result.requests = {before.facts().usage.requests.value_or(0), after.facts().usage.requests.value_or(0)};
  const MethodTable table({&before, &after}, event, event <= Event::wall && basis != Basis::duration);
  result.without_idle = table.has_left_out_idle;
  const double time_factor = ratio(after.duration_ns(), before.duration_ns());
  std::optional<Load> load = basis == Basis::share ? load_by_cpu(before, after, event) : std::nullopt;
  result.scaled_by_cpu = load.has_value();
  if (!load) {
    load = {basis == Basis::share     ? common_factor_of(table)
            : basis == Basis::request ? ratio(result.requests[1], result.requests[0])
                                      : time_factor};
  }
  result.scaling = scaling_of(table, *load);
  result.has_unit = result.has_unit || result.scaled_by_cpu;
  if (has_common_time)
    result.change_by_time = ratio(table.all[1].sum.weight, table.all[0].sum.weight) / time_factor - 1;
  const Judge judge(table, basis, result.scaling);
  result.overall = judge.overall();
  result.smallest = {judge.smallest_change(0.1), judge.smallest_change(0.01)};
  for (const Method& method : table.methods) {
    const bool was_there = method.measures[kTotal][0].sum != Tally{};
    const bool is_there = method.measures[kTotal][1].sum != Tally{};
    if (!was_there && !is_there) continue;
    const Presence presence = !was_there  ? Presence::appeared
                              : !is_there ? Presence::vanished
                                          : Presence::both;
    result.rows.push_back({method.frame, presence, judge.change_of(method, kSelf),
                           judge.change_of(method, kTotal), judge.change_of(method, kUserLeaf)});
  }
  std::ranges::sort(result.rows, [](const MethodDiff& a, const MethodDiff& b) {
    const auto name = [](const Frame& frame) {
      return std::tie(frame.class_name, frame.function, frame.module);
    };
    return rank_of(a) != rank_of(b) ? rank_of(a) > rank_of(b) : name(a.frame) < name(b.frame);
  });
  return result;
}

std::string describe_basis(const Diff& diff) {
  const std::string_view idle = diff.without_idle ? ", idle threads aside" : "";
  if (diff.basis == Basis::request) {
    return fmt::format("by request{}: the cost of one, of {} before and {} after", idle,
                       format_count(diff.requests[0]), format_count(diff.requests[1]));
  }
  if (diff.basis == Basis::duration)
    return "by duration: before is scaled to the length of after, whatever the load";
  std::string text = fmt::format("by share{}: before is scaled by {:.3g}, which makes most methods{} equal",
                                 idle, diff.scaling.factor, diff.scaled_by_cpu ? "' CPU time" : "");
  if (diff.change_by_time)
    text +=
        fmt::format("; with the load, the total in a second changed by {:+.0f}%", 100 * *diff.change_by_time);
  return text;
}

std::string describe_smallest_change(const Diff& diff) {
  const auto text = [](const SmallestChange& smallest) {
    const std::string change =
        smallest.change < 9 ? fmt::format("{:.0f}%", 100 * smallest.change) : std::string("over 900%");
    return fmt::format("{} in a method with {:.0f}% of the total", change, 100 * smallest.share);
  };
  return fmt::format("these samples can show a change of {}, and of {}", text(diff.smallest[0]),
                     text(diff.smallest[1]));
}

}  // namespace hotprobe::analysis
