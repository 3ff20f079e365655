#include "dotnet/context/sample_context.h"

#include <algorithm>

#include "dotnet/context/framework.h"
#include "profile/statement.h"

namespace hotprobe::dotnet::context {
namespace {

constexpr size_t kMaxSearchedStackBytes = 256 << 10;

// Where it never could be read, only those who would miss something are told.
bool deserves_note(const target::Process& process, const runtime::Runtime& runtime) {
  if (runtime.deployment == runtime::Deployment::native_aot || !process.alive()) return false;
  const auto is_kestrel = [](const target::Mapping& mapping) {
    return mapping.path.ends_with("Kestrel.Core.dll");
  };
  return runtime.major >= 6 ||
         std::ranges::any_of(process.maps().value_or(std::vector<target::Mapping>()), is_kestrel);
}

}  // namespace

struct SampleContext::Readers {
  Readers(std::unique_ptr<objects::Clr> opened, const target::Process& process, pdb::FindPdb find_pdb,
          profile::RecordingBuilder& builder)
      : clr(std::move(opened)),
        code(*clr, process),
        rules(*clr),
        awaiters(*clr, code, std::move(find_pdb), builder),
        requests(*clr, code, process),
        names(*clr, builder),
        holders(*clr, rules) {}

  std::unique_ptr<objects::Clr> clr;
  objects::CodeFinder code;
  CopyRules rules;
  Awaiters awaiters;
  Requests requests;
  RuntimeNames names;
  LockHolders holders;
  std::unique_ptr<OutsideCopier> outside;
  Deadline next_stack_lesson = Deadline::after(0);
};

SampleContext::SampleContext(const target::Process& process, const runtime::Runtime& runtime,
                             pdb::FindPdb find_pdb, profile::RecordingBuilder& builder, Fd memory)
    : process_(process), builder_(builder), plumbing_(builder, runtime.major) {
  auto clr = objects::Clr::open(process, runtime, std::move(memory));
  if (clr) {
    readers_ = std::make_unique<Readers>(std::move(*clr), process, std::move(find_pdb), builder);
  } else if (const Error& error = clr.error(); deserves_note(process, runtime)) {
    builder.add_lasting_note(
        fmt::format("samples lack their requests, async callers and lock holders: {}{}{}", error.message,
                    error.fix.empty() ? "" : ". Fix: ", error.fix));
  }
}

SampleContext::~SampleContext() = default;

objects::CodeFinder* SampleContext::code_finder() {
  return readers_ ? &readers_->code : nullptr;
}

const wire::CopyPlan* SampleContext::take_new_plan() {
  if (!readers_) return nullptr;
  readers_->rules.refresh();
  // Not before the first plan, which sampling waits for.
  if (std::exchange(has_given_plan_, true)) readers_->rules.learn_from_heap(process_);
  return readers_->rules.take_change() ? &readers_->rules.plan() : nullptr;
}

void SampleContext::learn_from(std::string_view copy) {
  if (!readers_) return;
  const CopiedObjects objects(copy);
  for (const auto& [address, bytes] : objects.pieces()) {
    if (const Object object(objects, readers_->clr->types(), address); object)
      readers_->rules.learn(object.type());
  }
}

std::string SampleContext::copy_from_outside(uint64_t sp, std::string_view stack) {
  constexpr int kMaxLessons = 4;
  if (!readers_) return "";
  if (!readers_->outside) readers_->outside = std::make_unique<OutsideCopier>();
  std::vector<uint64_t> words(std::min(stack.size(), kMaxSearchedStackBytes) / sizeof(uint64_t));
  stack.copy(reinterpret_cast<char*>(words.data()), words.size() * sizeof(uint64_t));
  std::string copy;
  readers_->rules.refresh();
  for (int lessons = 0; lessons == 0 || (readers_->rules.take_change() && lessons < kMaxLessons); ++lessons) {
    copy = readers_->outside->copy(readers_->rules.plan(), readers_->clr->memory(),
                                   {.stack = words, .stack_address = sp, .with_locks = true});
    learn_from(copy);
  }
  return copy;
}

void SampleContext::name_runtime(unwind::Walk& walk, ThreadKey thread, std::optional<bool> in_pause) {
  const profile::Thread* known = builder_.find_thread(thread);
  if (readers_) readers_->names.name(walk, known != nullptr ? std::string_view(known->name) : "", in_pause);
}

// A pooled box is no task, so nothing has copied it. But it lives on, and the thread's stack may well have
// it, or another of its type, at the same place again.
void SampleContext::learn_from_stack(std::span<const unwind::Place> places, const Entry& entry) {
  constexpr size_t kWords = 48;
  if (entry.runner >= places.size() || !readers_->next_stack_lesson.passed()) return;
  readers_->next_stack_lesson = Deadline::after(10 * kMillisecond);
  const Object none = readers_->clr->object_at(0);
  const objects::AddressRange heap = readers_->clr->heap();
  for (const uint64_t word : none.words_at(places[entry.runner].sp, kWords)) {
    if (const Object object = none.at(heap.contains(word) ? word : 0);
        readers_->awaiters.state_machine_of(object))
      readers_->rules.learn(object.type());
  }
}

profile::Tags SampleContext::admit(profile::Tags tags) {
  if (tags.labels.empty()) return tags;
  const bool had_overflowed = dimensions_.has_overflowed();
  tags.labels = dimensions_.admit(std::move(tags.labels));
  if (dimensions_.has_overflowed() && !had_overflowed) {
    builder_.add_lasting_note(
        fmt::format("there were more than {} paths, or queries and lock holders; further paths count as {}, "
                    "and the others are left out",
                    profile::Dimensions::kMaxLabelSets, profile::kOtherPaths));
  }
  return tags;
}

SampleContext::Described SampleContext::describe(const Frames& frames, std::span<const unwind::Place> places,
                                                 std::string_view copy) {
  const std::vector<Entry> entries = plumbing_.find_entries(frames);
  std::optional<Entry> entry = entries.empty() ? std::nullopt : std::optional(entries.front());
  if (!readers_ || copy.empty()) return {plumbing_.fold(frames, places, entry, {})};

  const CopiedObjects objects(copy);
  objects::Types& types = readers_->clr->types();
  WorkFinder finder(frames, places, objects, types, readers_->awaiters);
  Chain chain;
  for (const Entry& each : entries) {
    entry = each;
    const std::optional<Chain> found = finder.chain_above(each);
    if (!found && each.kind == Entry::Kind::box) learn_from_stack(places, each);
    chain = found.value_or(Chain());
    // A task that nothing awaits is run by the one who waits for it, who is then its caller.
    if (each.kind != Entry::Kind::task || !chain.frames.empty()) break;
  }

  Described described{plumbing_.fold(frames, places, entry, chain.frames)};
  const Ambient ambient = Ambient::of({objects, types, objects.thread_object()});
  const Requests::Endpoint endpoint = chain.request != 0
                                          ? readers_->requests.endpoint_of({objects, types, chain.request})
                                          : Requests::Endpoint{readers_->requests.labels_for(ambient.path)};
  endpoint.name_handler(described.frames, builder_);
  described.tags = {endpoint.labels, ambient.contexts};
  if (std::string query = profile::without_literals(finder.command(entry)["_commandText"].text());
      !query.empty())
    described.tags.labels[profile::kQueryLabel] = std::move(query);
  described.tags = admit(std::move(described.tags));
  return described;
}

void SampleContext::stops_waiting(ThreadKey thread) {
  if (waiters_.erase(thread) > 0) readers_->holders.forget(thread);
}

std::vector<uint32_t> SampleContext::take_first_holders() {
  if (!readers_) return {};
  const wire::CopyPlan& plan = readers_->rules.plan();
  if (std::exchange(locks_version_, plan.locks_version) == plan.locks_version) return {};
  return {plan.first_holders.begin(), plan.first_holders.end()};
}

void SampleContext::observe_wall(sampling::WallStacks& wall, const Sighting& sighting,
                                 profile::ThreadState state, Described described, std::string_view copy) {
  const auto held_by = [&](profile::Tags tags, const std::string& holder) {
    if (!holder.empty()) tags.labels[profile::kHolderLabel] = holder;
    return admit(std::move(tags));
  };
  LockHolders::News news;
  if (readers_) news = readers_->holders.observe(sighting, described.frames, CopiedObjects(copy));
  waiters_.erase(sighting.thread);
  if (news.is_waiting) waiters_[sighting.thread] = described.tags;
  wall.observe(sighting.thread, sighting.time_ns, std::move(described.frames), state,
               held_by(std::move(described.tags), news.holder));
  for (const auto& [waiter, holder] : news.for_others)
    wall.retag(waiter, sighting.time_ns, held_by(waiters_[waiter], holder));
  if (!news.is_waiting || !next_sweep_.passed()) return;
  next_sweep_ = Deadline::after(kSecond);
  std::erase_if(waiters_, [&](const auto& entry) {
    const profile::Thread* thread = builder_.find_thread(entry.first);
    const bool has_ended = thread == nullptr || thread->ended;
    if (has_ended) readers_->holders.forget(entry.first);
    return has_ended;
  });
}

}  // namespace hotprobe::dotnet::context
