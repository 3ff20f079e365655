#include "dotnet/eventpipe/trace_names.h"

#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/code_event_ids.h"
#include "dotnet/eventpipe/safe_rundown.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr uint64_t kKeywordsOfCompiledCode = kKeywordOfJit | kKeywordOfIlMaps;
constexpr uint64_t kKeywordOfEnd = 0x100;
constexpr uint64_t kRundownOfModules = kKeywordOfLoader | kKeywordOfEnd;
constexpr uint64_t kRundownOfCompiledCode = kRundownOfModules | kKeywordsOfCompiledCode;
constexpr uint32_t kVerbose = 5;
constexpr uint32_t kNewCodeBufferMb = 4;
constexpr int kFirstToChooseRundown = 9;
constexpr int64_t kNamesTimeoutNs = 10 * kSecond;

// Phones and browsers run MonoVM, and each session is dear there.
bool runs_on_coreclr(const ipc::ProcessInfo& process) {
  return process.os.empty() || process.os == "Linux" || process.os == "macOS" || process.os == "Windows";
}

}  // namespace

Result<> TraceNames::check() {
  HP_TRY(const SafeRundown rundown, safe_rundown(endpoint_));
  has_refused_ = !rundown.warning.empty();
  if (has_refused_) warn_(rundown.warning + "; --force lists them anyway");
  return {};
}

Result<> TraceNames::prepare(ipc::TracingRequest& request, const ipc::ProcessInfo& process,
                             bool is_our_command) {
  const bool can_be_checked = !is_our_command && !process.may_be_suspended();
  // If the command exits by itself, only its session's own rundown names the precompiled code.
  if (is_our_command && process.major() < kFirstToChooseRundown) return {};
  if (!runs_on_coreclr(process)) {
    if (can_be_checked) HP_CHECK(check());
    if (has_refused_) request.rundown_keywords = kRundownWithoutJit;
    return {};
  }
  request.rundown_keywords = ipc::kDefaultRundown & ~kKeywordsOfCompiledCode;
  // TraceEvent writes a module's name in lower case if it comes before its methods.
  if (can_be_checked || is_our_command) request.rundown_keywords &= ~kKeywordOfLoader;
  if (can_be_checked) HP_CHECK(check());
  // In this order, no code falls between the two.
  const ipc::Provider provider{std::string(kClrProvider), kKeywordOfLoader | kKeywordsOfCompiledCode,
                               kVerbose};
  const uint32_t buffer_mb = choose_buffer_mb(endpoint_, {kNewCodeBufferMb, 1}).value_or(1);
  HP_TRY(Session session, Session::start(endpoint_, {.buffer_mb = buffer_mb, .providers = {provider}},
                                         Deadline::after(kNamesTimeoutNs)));
  new_code_.emplace(std::move(session));
  if (can_be_checked) {
    HP_CHECK(read_rundown(endpoint_, has_refused_ ? kRundownOfModules : kRundownOfCompiledCode, kept_,
                          [&] { new_code_->stream().renew(); }));
  }
  has_older_code_ = is_our_command || (!has_refused_ && kept_.is_complete());
  return {};
}

void TraceNames::poll() {
  if (new_code_ && !reader_.push(new_code_->read())) kept_.on_loss(0, 1);
}

Result<Ending> TraceNames::run(Session& trace, const StreamStats& stats, const Session::Consumer& consume,
                               const std::function<bool()>& should_stop) {
  if (!new_code_) return trace.run(consume, should_stop);
  // Any piece may be the last, so a final byte that looks like the end waits for the next piece.
  std::string held;
  const auto pass = [&](std::string_view bytes) -> Result<> {
    poll();
    std::string piece = std::exchange(held, {}).append(bytes);
    if (piece.ends_with(nettrace::kEndOfStream)) {
      held += piece.back();
      piece.pop_back();
    }
    return piece.empty() ? Result<>() : consume(piece);
  };
  HP_TRY(const Ending ending, trace.run(pass, [&] {
    poll();
    return should_stop();
  }));
  if (held.empty()) return ending;
  if (!stats.is_between_blocks()) {
    HP_CHECK(consume(held));
    return ending;
  }

  catch_up(stats.has_rundown(), ending == Ending::stopped || ending == Ending::abandoned);
  nettrace::BlockWriter writer(stats.bytes(), stats.last_ticks());
  kept_.write(writer, /*with_markers=*/!stats.has_rundown());
  HP_CHECK(consume(std::move(writer).finish() + held));
  return ending;
}

// Before .NET 9 the trace has no rundown of its own, and only a new one has the precompiled methods that were
// first called since the last.
void TraceNames::catch_up(bool trace_has_rundown, bool runtime_answers) {
  const auto ending =
      new_code_->drain([&](std::string_view bytes) { return reader_.push(bytes); }, kNamesTimeoutNs);
  if (ending != Ending::stopped && ending != Ending::runtime_ended) kept_.on_loss(0, 1);
  new_code_.reset();
  if (trace_has_rundown && has_older_code_ && !kept_.has_gaps()) return;

  if (runtime_answers && !has_refused_) {
    const auto safe = safe_rundown(endpoint_);
    KeptRundown fresh;
    if (safe && safe->warning.empty() && read_rundown(endpoint_, kRundownOfCompiledCode, fresh) &&
        fresh.is_complete()) {
      kept_ = std::move(fresh);
      if (kept_.has_gaps()) warn_("names may be missing, because the runtime's list of its methods has gaps");
      return;
    }
    if (safe && !safe->warning.empty() && !has_older_code_) {
      has_refused_ = true;
      warn_(
          "methods compiled before the trace have no names: the process may unload a collectible assembly, "
          "and listing its methods then can crash the runtime; --force lists them anyway");
    }
  }
  if (kept_.has_gaps()) warn_("names may be missing, because events that name new methods were lost");
  if (has_refused_) return;
  if (!has_older_code_) {
    warn_("methods compiled before the trace have no names, because the runtime could not be asked for them");
  } else if (!trace_has_rundown) {
    warn_(
        "precompiled methods that first ran during the trace have no names, because the process ended or "
        "began to unload assemblies");
  }
}

}  // namespace hotprobe::dotnet::eventpipe
