#include "dotnet/context/pending_awaits.h"

#include <algorithm>
#include <unordered_set>

#include "dotnet/context/framework.h"
#include "dotnet/context/requests.h"
#include "dotnet/names/method_name.h"
#include "dotnet/objects/heap_scan.h"

namespace hotprobe::dotnet::context {
namespace {

constexpr size_t kWordsOfAwaiter = 3;
constexpr size_t kMaxWordsOfObject = 256;
constexpr size_t kMaxNeighbours = 48;
constexpr int kMaxSearches = 6;
// A heap that takes longer is never without a collection, but what has waited long no longer moves there.
constexpr int64_t kLongestRepeatedScanNs = 400 * kMillisecond;
constexpr int64_t kRepeatsWithinNs = 3 * kSecond;

// Most of its reads are of one object after another's, so it keeps the pages that it has read last.
class RecentPages final : public objects::Memory {
 public:
  explicit RecentPages(const objects::Memory& memory) : memory_(memory) {}

  size_t read(uint64_t address, std::span<char> out) const override {
    const uint64_t start = address / kPageBytes * kPageBytes;
    if (address + out.size() > start + kPageBytes) return memory_.read(address, out);
    auto& [known, bytes] = pages_[start / kPageBytes % pages_.size()];
    if (std::exchange(known, start) != start) bytes = memory_.bytes(start, kPageBytes);
    return address - start < bytes.size() ? bytes.copy(out.data(), out.size(), address - start) : 0;
  }
  void forget() { pages_.fill({}); }

 private:
  static constexpr uint64_t kPageBytes = 1024;

  const objects::Memory& memory_;
  mutable std::array<std::pair<uint64_t, std::string>, 32> pages_;
};

class PendingAwaits {
 public:
  PendingAwaits(objects::Clr& clr, const target::Process& process, pdb::FindPdb find_pdb,
                profile::RecordingBuilder& builder)
      : clr_(clr),
        memory_(clr.memory()),
        code_(clr, process),
        awaiters_(clr, code_, std::move(find_pdb), builder),
        requests_(clr, code_, process),
        builder_(builder) {}

  // A collection may have moved one since it was found, but its neighbours know where to.
  bool visit_all(std::vector<uint64_t> candidates, const std::function<bool()>& should_stop) {
    pending_.clear();
    awaiting_.clear();
    earlier_ = std::exchange(alive_, {});
    std::unordered_set<uint64_t> seen(candidates.begin(), candidates.end());
    while (!candidates.empty() && !should_stop()) {
      memory_.forget();
      const Object task(memory_, clr_.types(), candidates.back());
      candidates.pop_back();
      if (!is_pending(task)) continue;
      const std::vector<Object> awaited = awaited_by(task);
      for (const Object& neighbour : awaited) {
        if (is_pending(neighbour) && seen.insert(neighbour.address()).second)
          candidates.push_back(neighbour.address());
      }
      const Object next = next_waiting(task);
      if (next && seen.insert(next.address()).second) candidates.push_back(next.address());
      if (is_held_by(next, task) || is_told_by(awaited, task)) add(task, next, awaited);
    }
    return candidates.empty();
  }

  // Whether each task of the visit before is where it was, waiting or done. Then no collection has moved
  // them.
  bool has_all_in_place() {
    memory_.forget();
    return std::ranges::all_of(earlier_, [&](const auto& entry) {
      const Object task(memory_, clr_.types(), entry.first);
      return task && task.type().address == entry.second &&
             (alive_.contains(entry.first) || !is_pending(task));
    });
  }

  std::vector<profile::AwaitGroup> groups() {
    std::map<std::tuple<std::string, std::string, std::vector<profile::FrameRef>>, uint64_t> counts;
    for (const auto& [address, pending] : pending_) {
      if (awaiting_.contains(address)) continue;
      ++counts[{pending.endpoint, pending.awaited, pending.frames}];
    }
    std::vector<profile::AwaitGroup> found;
    for (const auto& [key, count] : counts) {
      const auto& [endpoint, awaited, frames] = key;
      profile::AwaitGroup& group = found.emplace_back(count, endpoint, awaited);
      for (size_t at = frames.size(); at-- > 0;) group.frames.push_back(*frames[at]);
    }
    std::ranges::stable_sort(found, std::greater(), &profile::AwaitGroup::count);
    return found;
  }

 private:
  struct Pending {
    std::string endpoint;
    std::string awaited;
    std::vector<profile::FrameRef> frames;  // the innermost first
  };

  bool is_pending(const Object& task) {
    if ((task.value<uint32_t>("m_stateFlags").value_or(0) & kTaskCompleted) != 0) return false;
    if (task.is(kRuntimeAsyncTask)) return task["m_stateObject"].is(kContinuation);
    // A pooled box is cleared when it is done, which leaves the state of the first await.
    return awaiters_.state_machine_of(task).value<int32_t>(kStateField) >= 0;
  }

  // A state machine has a field for each kind of awaiter, and all but the one in use are cleared.
  std::vector<Object> awaited_by(const Object& task) {
    std::vector<uint64_t> words;
    if (const Object machine = awaiters_.state_machine_of(task)) {
      const auto& fields = clr_.types().fields_of(machine.type());
      for (const auto& [name, field] : fields) {
        if (!name.starts_with("<>u__")) continue;
        size_t bytes = std::min<size_t>(8 * kWordsOfAwaiter, machine.type().bytes - 8 - field.offset);
        for (const auto& [other_name, other] : fields) {
          if (other.offset > field.offset) bytes = std::min<size_t>(bytes, other.offset - field.offset);
        }
        std::ranges::copy(machine.words_at(machine.address() + field.offset, bytes / 8),
                          std::back_inserter(words));
      }
    } else {
      const Object first = task["m_stateObject"];
      words = {first["Task"].address(), first["Source"].address()};
    }
    std::vector<Object> found;
    for (const uint64_t word : words) {
      if (const Object object = task.at(word)) found.push_back(object);
    }
    return found;
  }

  Object next_waiting(const Object& task) {
    Object next = awaiters_.next_after(task);
    for (size_t steps = 0; next && steps < kMaxNeighbours && !is_pending(next); ++steps)
      next = awaiters_.next_after(next);
    return next;
  }

  // The copy that a collection leaves behind looks alive, but nothing points to it.
  bool is_held_by(const Object& next, const Object& task) {
    return next && std::ranges::count(awaited_by(next), task.address(), &Object::address) > 0;
  }

  bool is_told_by(std::vector<Object> nearby, const Object& task) const {
    const objects::AddressRange heap = heap_;
    for (size_t at = 0; at < nearby.size(); ++at) {
      const std::vector<uint64_t> words = nearby[at].words(kMaxWordsOfObject);
      if (std::ranges::count(words, task.address()) > 0) return true;
      for (const uint64_t word : words) {
        if (nearby.size() == kMaxNeighbours || !heap.contains(word) ||
            std::ranges::count(nearby, word, &Object::address) > 0)
          continue;
        if (const Object object = task.at(word); object && object.type().name != "System.String")
          nearby.push_back(object);
      }
    }
    return false;
  }

  void add(const Object& task, const Object& next, std::span<const Object> awaited) {
    alive_[task.address()] = task.type().address;
    if (next) awaiting_.insert(next.address());
    if (std::ranges::any_of(awaited, [&](const Object& object) { return is_pending(object); })) {
      // Only the innermost of a chain is shown. Of several that await one task, that has only the first above
      // it.
      const auto leads_here = [&](const Object& object) {
        return next_waiting(object).address() == task.address();
      };
      if (std::ranges::any_of(awaited, leads_here)) return;
    }
    Chain chain;
    awaiters_.climb(task, chain);
    if (chain.frames.empty()) return;
    Pending& pending = pending_[task.address()] = {.frames = std::move(chain.frames)};
    if (!awaited.empty())
      pending.awaited = names::method_frame(awaited.front().type().name, "", "").class_name;
    const Requests::Endpoint endpoint = requests_.endpoint_of(task.at(chain.request));
    pending.endpoint = endpoint.name();
    endpoint.name_handler(pending.frames, builder_);
  }

  objects::Clr& clr_;
  objects::AddressRange heap_ = clr_.heap();
  RecentPages memory_;
  objects::CodeFinder code_;
  Awaiters awaiters_;
  Requests requests_;
  profile::RecordingBuilder& builder_;
  std::unordered_map<uint64_t, Pending> pending_;
  std::unordered_set<uint64_t> awaiting_;  // those that wait for another of them
  std::unordered_map<uint64_t, uint64_t> alive_,
      earlier_;  // the type of each task, in this visit and the one before
};

}  // namespace

Result<profile::Waits> find_pending_awaits(objects::Clr& clr, const target::Process& process,
                                           pdb::FindPdb find_pdb, profile::RecordingBuilder& builder,
                                           bool counts_exactly, const std::function<bool()>& should_stop) {
  const auto may_wait = [&](const objects::Type& type) {
    return type.name == kRuntimeAsyncTask || layout_of_box(clr.types(), type);
  };
  PendingAwaits pending(clr, process, std::move(find_pdb), builder);
  bool is_complete = true;
  const Deadline repeats = Deadline::after(kRepeatsWithinNs);
  for (int searches = 1;; ++searches) {
    const Deadline quick = Deadline::after(kLongestRepeatedScanNs), scanned = Deadline::after(20 * kSecond);
    HP_TRY(objects::HeapScan scan,
           objects::scan_heap(clr, process, may_wait, [&] { return scanned.passed() || should_stop(); }));
    const bool was_quick = !quick.passed();
    const Deadline enough = Deadline::after(10 * kSecond);
    is_complete = pending.visit_all(std::move(scan.addresses), [&] {
      return enough.passed() || should_stop();
    }) && scan.is_complete;
    if (!counts_exactly || !is_complete || !was_quick || repeats.passed() || searches == kMaxSearches ||
        (searches > 1 && pending.has_all_in_place()))
      break;
  }
  profile::Waits waits{.awaits = pending.groups()};
  if (!is_complete)
    waits.notes.emplace_back(
        "some pending awaits may be missing: a part of the heap is in swap, or was not reached in time");
  return waits;
}

}  // namespace hotprobe::dotnet::context
