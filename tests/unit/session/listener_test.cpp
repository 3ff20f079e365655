#include "session/listener.h"

#include <gmock/gmock.h>

#include "support/toy_runtime.h"

namespace hotprobe::session {
namespace {

class Listeners : public testing::WithToy {
 protected:
  std::optional<Guest> ask(Listener& listener, const Request& request) {
    call = call_session(subject.process).value();
    call->channel.queue(Kind::request, bytes_of(request));
    EXPECT_TRUE(call->channel.flush());
    return listener.admit(source);
  }
  ErrorKind refusal() {
    return decode_refusal(call->channel.await(Deadline::after(kSecond)).value().bytes).kind;
  }

  target::Process process = target::Process::open(testing::toy.pid).value();
  std::vector<target::Mapping> maps = process.maps().value();
  runtime::Subject subject{std::move(process), std::move(maps)};
  profile::RecordingBuilder builder{0, "", {}, {}};
  testing::ToySource source{builder};
  std::optional<Call> call;
};

TEST_F(Listeners, AdmitOnlyThoseWhoCanReadTheProcess) {
  Listener listener = Listener::open(subject).value();
  const Proof proof = proof_of_access(subject);
  ASSERT_NE(proof, Proof());
  EXPECT_FALSE(ask(listener, {}));
  EXPECT_EQ(refusal(), ErrorKind::denied);
  EXPECT_FALSE(ask(listener, {.protocol = kProtocol + 1, .proof = proof}));
  EXPECT_EQ(refusal(), ErrorKind::busy);
  EXPECT_EQ(ask(listener, {.proof = proof, .rates = {.cpu_hz = 7}}).value().rates.cpu_hz, 7);
}

TEST_F(Listeners, AProcessHasOneAndAKilledOneIsReplaced) {
  EXPECT_FALSE(call_session(subject.process));
  {
    Listener first = Listener::open(subject).value();
    EXPECT_EQ(Listener::open(subject).error().error_number, EADDRINUSE);
    first.hand_over();
  }
  EXPECT_FALSE(std::filesystem::is_empty(folder / "state"));
  EXPECT_TRUE(Listener::open(subject));
  EXPECT_TRUE(std::filesystem::is_empty(folder / "state"));
}

}  // namespace
}  // namespace hotprobe::session
