#include "analysis/ledger.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "analysis/endpoints.h"
#include "analysis/gc_totals.h"
#include "base/text.h"
#include "profile/memory.h"
#include "profile/runtime_spans.h"
#include "profile/units.h"

namespace hotprobe::analysis {

using namespace profile;

namespace {

constexpr size_t kMaxCharges = 20'000;
constexpr size_t kMaxChargeBytes = 16 << 20;
constexpr size_t kLongestChargeText = 5000;
constexpr size_t kMaxEndpointsMet = 2000;
// An entry script hands over to a framework, and is not to blame for what goes on far below it.
constexpr uint32_t kReachOfEntry = 4;
constexpr FrameId kNoFrame = UINT32_MAX;

// What a stack says about the user's code on it.
struct Blame {
  FrameId own = kNoFrame;
  FrameId caller = kNoFrame;  // the next of the user's methods towards the root
  FrameId callee = kNoFrame;
  uint32_t frames_below = 0;
  Role role = Role::none;
  bool is_entry = false;
};

std::vector<Blame> blames_of(const Recording& chunk, const ActivityClassifier& classifier, FrameRules rules) {
  std::vector<Role> roles(chunk.frames.size());
  std::ranges::transform(chunk.frames, roles.begin(),
                         [&](const Frame& frame) { return role_of(frame.name(), frame.module, rules); });
  const auto is_same_method = [&](FrameId one, FrameId other) {
    return one != kNoFrame && chunk.frames[one].function == chunk.frames[other].function &&
           chunk.frames[one].class_name == chunk.frames[other].class_name;
  };
  std::vector<Blame> blames(chunk.stacks.size());
  for (StackId id = 1; id < blames.size(); ++id) {
    const auto [caller, frame] = chunk.stacks[id];
    Blame& blame = blames[id] = blames[caller];
    if (classifier.user_node(id) == id) {
      blame = {.own = frame,
               .caller = is_same_method(blame.own, frame) ? blame.caller : blame.own,
               .is_entry = caller == kEmptyStack};
    } else if (roles[frame] == Role::dispatching) {
      blame = {};
      continue;
    } else if (blame.frames_below++ == 0) {
      blame.callee = frame;
    }
    blame.role = std::max(blame.role, roles[frame]);
  }
  return blames;
}

std::optional<Expense> cost_of_wait(const Sample& sample, const Labels& labels, Activity activity,
                                    Role role) {
  if (labels.contains(kQueryLabel))
    return labels.contains(kHolderLabel) ? Expense::file_lock : Expense::query;
  if (activity == Activity::lock_wait) return Expense::lock_wait;
  if (sample.state != ThreadState::waiting || activity == Activity::idle) return std::nullopt;
  if (role == Role::connection) return Expense::connection_wait;
  if (activity == Activity::task_wait) return Expense::task_wait;
  if (!labels.contains(kPathLabel)) return std::nullopt;
  return role == Role::semaphore ? Expense::semaphore_wait : Expense::blocked;
}

Spent amount_of(const Sample& sample, bool goes_on) {
  const bool is_timed = sample.thread != kNoThread;
  return {.weight = sample.weight,
          .samples = sample.count,
          .stays = is_timed ? (goes_on ? 0 : 1) : sample.count,
          .first_ns = sample.time_ns,
          .last_ns = sample.time_ns,
          .moments = is_timed ? uint64_t{1} << (sample.time_ns / Spent::kMomentNs & 63) : UINT64_MAX};
}

// The charges of one chunk, by its own ids.
class ChunkCharges {
 public:
  ChunkCharges(const Recording& chunk, FrameRules rules, bool follows_another)
      : chunk_(chunk), follows_another_(follows_another) {
    classifier_.update(chunk.frames, chunk.stacks, rules);
    blames_ = blames_of(chunk, classifier_, rules);
    const bool has_cpu = std::ranges::count(chunk.samples, Event::cpu, &Sample::event) > 0 ||
                         std::ranges::count(chunk.events, Event::cpu) > 0;
    for (const Sample& sample : chunk.samples) {
      const bool stands_for_cpu =
          !has_cpu && sample.event == Event::wall && sample.state == ThreadState::running;
      if (sample.event == Event::cpu || stands_for_cpu) add_cpu(sample);
      if (sample.event == Event::wall) add_wall(sample);
      if (sample.event == Event::alloc || sample.event == Event::exception) add_typed(sample);
    }
  }

  void each(const auto& visit) {
    std::ranges::sort(entries_, {}, &Entry::key);
    Charge charge;  // one for all, so that its texts keep their room
    for (auto at = entries_.begin(); at != entries_.end();) {
      const Key key = at->key;
      Spent amount;
      for (; at != entries_.end() && at->key == key; ++at) amount += amount_of(*at->sample, at->goes_on);
      describe(key, charge);
      visit(charge, amount);
    }
  }

 private:
  struct Key {
    Expense cost;
    LabelSetId labels;
    FrameId own;
    FrameId subject = kNoFrame;
    FrameId caller = kNoFrame;
    auto operator<=>(const Key&) const = default;
  };
  struct Entry {
    Key key;
    bool goes_on = false;  // the cut between two chunks has divided this stay
    const Sample* sample = nullptr;
  };

  // Before the chunk's own start, if samples were waiting for their names at the cut.
  static int64_t wall_start_of(const Recording& chunk) {
    int64_t start_ns = chunk.start_ns;
    for (const Sample& sample : chunk.samples) {
      if (sample.event == Event::wall) start_ns = std::min(start_ns, sample.time_ns);
    }
    return start_ns;
  }

  // Many charges share a text, which an upload can make as long as it likes.
  static std::string_view cut(std::string_view text) { return text.substr(0, kLongestChargeText); }

  std::string_view name_of(FrameId id) {
    if (id == kNoFrame) return "";
    const auto [name, is_new] = names_.try_emplace(id);
    if (is_new) name->second = cut(chunk_.frames[id].name());
    return name->second;
  }

  std::string_view place_of(FrameId id) {
    if (id == kNoFrame) return "";
    const auto [place, is_new] = places_.try_emplace(id);
    if (is_new)
      place->second = describe_place(name_of(id), cut(chunk_.frames[id].file), chunk_.frames[id].line);
    return place->second;
  }

  void describe(const Key& key, Charge& charge) {
    const Labels& labels = chunk_.label_sets[key.labels];
    const auto [endpoint, is_new] = endpoints_.try_emplace(key.labels);
    if (is_new) endpoint->second = cut(endpoint_of(labels));
    charge.cost = key.cost;
    charge.endpoint = endpoint->second;
    charge.method = name_of(key.own);
    charge.file = key.own != kNoFrame ? cut(chunk_.frames[key.own].file) : "";
    charge.line = key.own != kNoFrame ? chunk_.frames[key.own].line : 0;
    charge.subject = key.cost == Expense::query || key.cost == Expense::file_lock
                         ? cut(labels.at(kQueryLabel))
                         : name_of(key.subject);
    charge.partner = key.cost == Expense::file_lock ? cut(labels.at(kHolderLabel)) : place_of(key.caller);
  }

  void enter(const Key& key, const Sample& sample, bool goes_on = false) {
    entries_.push_back({key, goes_on, &sample});
  }

  void add_cpu(const Sample& sample) {
    Blame blame = blames_[sample.stack];
    if (blame.role == Role::compiling) return;
    if (blame.own == kNoFrame || (blame.is_entry && blame.frames_below > kReachOfEntry))
      blame = {.role = blame.role};
    enter({Expense::cpu, sample.labels, blame.own, blame.callee, blame.caller}, sample);
    const auto add_part = [&](Expense part) { enter({part, sample.labels, blame.own}, sample); };
    if (blame.role == Role::throwing) add_part(Expense::throwing);
    if (blame.role == Role::database) add_part(Expense::database_work);
    if (blame.role == Role::http) add_part(Expense::http_work);
  }

  void add_wall(const Sample& sample) {
    const Blame& blame = blames_[sample.stack];
    const auto cost = cost_of_wait(sample, chunk_.label_sets[sample.labels],
                                   classifier_.activity(sample.stack), blame.role);
    const bool goes_on = follows_another_ && sample.time_ns == wall_start_ns_;
    if (cost) enter({*cost, sample.labels, blame.own, blame.callee}, sample, goes_on);
  }

  void add_typed(const Sample& sample) {
    const FrameId leaf = chunk_.stacks[sample.stack].frame;
    const Blame& blame = blames_[sample.stack];
    const auto add = [&](Expense cost) {
      const bool has_type = sample.stack != kEmptyStack && is_type_frame(chunk_.frames[leaf]);
      enter({cost, sample.labels, blame.role == Role::compiling ? kNoFrame : blame.own,
             has_type ? leaf : kNoFrame},
            sample);
    };
    const std::string_view heap = attribute_text(chunk_.label_sets[sample.labels], kHeapLabel);
    if (sample.event == Event::exception) return add(Expense::thrown);
    if (heap == kNewNativePages) return add(Expense::new_native_pages);
    if (heap == kNewGcPages) return add(Expense::new_gc_pages);
    add(Expense::allocated);
    if (heap == kLargeObjectHeap) add(Expense::large_allocated);
  }

  const Recording& chunk_;
  bool follows_another_;
  int64_t wall_start_ns_ = wall_start_of(chunk_);
  ActivityClassifier classifier_;
  std::vector<Blame> blames_;
  std::vector<Entry> entries_;
  std::unordered_map<FrameId, std::string> names_;
  std::unordered_map<FrameId, std::string> places_;
  std::unordered_map<LabelSetId, std::string> endpoints_;
};

}  // namespace

Spent& Spent::operator+=(const Spent& more) {
  weight += more.weight;
  samples += more.samples;
  stays += more.stays;
  first_ns = std::min(first_ns, more.first_ns);
  last_ns = std::max(last_ns, more.last_ns);
  moments |= more.moments;
  return *this;
}

std::string describe_place(std::string_view method, std::string_view file, uint32_t line) {
  return line == 0 ? std::string(method) : fmt::format("{} ({}:{})", method, base_name(file), line);
}

std::string describe_site(const Site& site) {
  if (site.method.empty() || (site.line == 0 && site.endpoint.empty())) return "";
  const bool names_endpoint = site.endpoint.empty() || site.endpoint == site.method;
  return fmt::format("at {}{}", describe_place(site.method, site.file, site.line),
                     names_endpoint ? "" : ", in " + site.endpoint);
}

void Ledger::add(const Recording& chunk, FrameRules rules) {
  if (unit_of(chunk, Event::cpu) != Unit::nanoseconds) return;
  ChunkCharges(chunk, rules, std::exchange(end_ns_, chunk.end_ns) == chunk.start_ns)
      .each([&](Charge& charge, const Spent& amount) {
        totals_[charge.cost] += amount;
        const auto has_room = [&](size_t times) {
          return charges_.size() < times * kMaxCharges && bytes_ < times * kMaxChargeBytes;
        };
        auto known = charges_.find(charge);
        // When it is full, methods still get their share.
        if (known == charges_.end() && !has_room(1)) {
          for (std::string* text : {&charge.endpoint, &charge.file, &charge.subject, &charge.partner})
            text->clear();
          charge.line = 0;
          known = charges_.find(charge);
        }
        if (known != charges_.end()) {
          known->second += amount;
        } else if (has_room(2)) {
          bytes_ += charge.endpoint.size() + charge.method.size() + charge.file.size() +
                    charge.subject.size() + charge.partner.size();
          charges_[charge] += amount;
        }
      });
  count_requests(chunk);
}

void Ledger::count_requests(const Recording& chunk) {
  std::set<const Context*> requests;
  std::map<LabelSetId, Met> by_labels;
  for (const Sample& sample : chunk.samples) {
    if (sample.event != Event::cpu || sample.context == kNoContext) continue;
    Met& met = by_labels[sample.labels];
    met.samples += sample.count;
    met.requests += requests.insert(&chunk.outermost(sample.context)).second ? 1 : 0;
  }
  for (const auto& [labels, more] : by_labels) {
    const std::string endpoint = endpoint_of(chunk.label_sets[labels]);
    if (met_.size() >= kMaxEndpointsMet && !met_.contains(endpoint)) continue;
    met_[endpoint].samples += more.samples;
    met_[endpoint].requests += more.requests;
  }
}

double Ledger::samples_per_request(const std::string& endpoint) const {
  const auto met = met_.find(endpoint);
  return met != met_.end() ? share_of(met->second.samples, met->second.requests) : 0;
}

void Ledger::each(const Choice& choice, const auto& visit) const {
  const auto fits = [](const std::optional<std::string>& wanted, const std::string& actual) {
    return !wanted || *wanted == actual;
  };
  for (auto at = charges_.lower_bound({choice.cost, choice.endpoint.value_or("")});
       at != charges_.end() && at->first.cost == choice.cost && fits(choice.endpoint, at->first.endpoint);
       ++at) {
    if (fits(choice.method, at->first.method) && fits(choice.subject, at->first.subject))
      visit(at->first, at->second);
  }
}

Spent Ledger::sum(const Choice& choice) const {
  Spent all;
  each(choice, [&](const Charge& /*charge*/, const Spent& amount) { all += amount; });
  return all;
}

std::vector<Ledger::Group> Ledger::grouped(const Choice& choice, std::string Charge::* by) const {
  std::map<std::string, Spent> sums;
  each(choice, [&](const Charge& charge, const Spent& amount) { sums[charge.*by] += amount; });
  std::vector<Group> groups(sums.begin(), sums.end());
  std::ranges::stable_sort(groups, std::greater(), [](const Group& group) { return group.second.weight; });
  return groups;
}

Ledger::Group Ledger::heaviest(const Choice& choice, std::string Charge::* by) const {
  for (Group& group : grouped(choice, by)) {
    if (!group.first.empty()) return std::move(group);
  }
  return {};
}

// The runtime's events have no request, but the method's cpu samples do.
std::string Ledger::endpoint_that_runs(const std::string& method) const {
  const auto [endpoint, amount] = heaviest({.method = method}, &Charge::endpoint);
  return 2 * amount.weight > sum({.method = method}).weight ? endpoint : "";
}

Site Ledger::site_of(Choice choice) const {
  Site site{.method = choice.method.value_or(heaviest(choice, &Charge::method).first)};
  if (!site.method.empty()) choice.method = site.method;
  const auto [endpoint, in_endpoint] = heaviest(choice, &Charge::endpoint);
  // One stray sample must not give a request to the work of a thread in the background.
  if (4 * in_endpoint.weight >= sum(choice).weight) site.endpoint = endpoint;
  if (choice.endpoint) site.endpoint = *choice.endpoint;
  if (site.method.empty()) return site;
  if (site.endpoint.empty() && choice.cost >= Expense::thrown)
    site.endpoint = endpoint_that_runs(site.method);
  std::map<std::pair<std::string, uint32_t>, int64_t> lines;
  each(choice, [&](const Charge& charge, const Spent& amount) {
    if (charge.line != 0) lines[{charge.file, charge.line}] += amount.weight;
  });
  if (!lines.empty())
    std::tie(site.file, site.line) =
        std::ranges::max_element(lines, {}, [](const auto& entry) { return entry.second; })->first;
  return site;
}

}  // namespace hotprobe::analysis
