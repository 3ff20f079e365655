#include "dotnet/eventpipe/port_keeper.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/forked.h"
#include "base/text.h"
#include "dotnet/eventpipe/sdk_commands.h"
#include "dotnet/ipc/port.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr size_t kLongestFolder = 70;  // a socket's path has little more room
constexpr const char* kPortsVariable = "DOTNET_DiagnosticPorts";
constexpr int64_t kPortPollNs = 25 * kMillisecond;

// One byte, with room for one descriptor.
struct Parcel {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> room{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = room.data(), .msg_controllen = sizeof room};
};

void send_connection(const Fd& channel, const Fd& connection) {
  Parcel parcel;
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  const int number = connection.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  sendmsg(channel.get(), &parcel.header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

Result<std::string> make_private_folder() {
  std::string folder = temporary_folder();
  if (!folder.starts_with('/') || folder.size() > kLongestFolder || folder.find_first_of(",;") != folder.npos)
    folder = "/tmp";
  std::string path = folder + "/hotprobe-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return fail_errno("cannot make a folder in {}", folder);
  return path;
}

// The ports that the user has set stay.
std::string ports_setting(const std::string& port) {
  const std::string ports = environment_variable(kPortsVariable);
  return fmt::format("{}={}{}{}", kPortsVariable, port, ports.empty() ? "" : ";", ports);
}

class Keeper {
 public:
  explicit Keeper(KeeperChannels channels) : channels_(std::move(channels)) {}
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;

  ~Keeper() {
    port_.reset();
    if (!folder_.empty()) rmdir(folder_.c_str());
  }

  void run(const std::vector<std::string>& words, ChildProcess::Options options) {
    const Result<> started = start(words, std::move(options));
    const std::string text = started ? path() : started.error().message;
    tell(
        KeeperStart{command_, started ? 0 : started.error().error_number, static_cast<uint32_t>(text.size())},
        text);
    if (!started) return;
    withstand_signals();
    close_all_but({channels_.control.get(), channels_.connections.get(), port_->listening_socket()});
    std::ignore = chdir("/");
    while (reap_family() || channels_.control) {
      port_->wait(Deadline::after(channels_.control ? kPortPollNs : kSecond), channels_.control.get());
      if (channels_.control) obey();
      if (const Result<Fd> connection = port_->connect(Deadline::after(0)))
        send_connection(channels_.connections, *connection);
      if (private_ && (port_->runtime() || !channels_.control)) open_to_all_users();
    }
  }

 private:
  std::string path() const { return folder_ + "/port"; }

  Result<> start(const std::vector<std::string>& words, ChildProcess::Options options) {
    HP_TRY(folder_, make_private_folder());
    HP_TRY(port_, ipc::listen_on_port(path()));
    port_->choose_by([is_building = false](const ipc::Advertisement& runtime) mutable {
      const std::string command =
          read_file(fmt::format("/proc/{}/cmdline", runtime.pid), 1 << 20).value_or("");
      const std::vector<std::string_view> arguments = split(command, '\0');
      is_building = is_building || starts_application(arguments);
      return !is_building || !is_of_sdk(arguments);
    });
    options.environment.push_back(ports_setting(path()));
    HP_TRY(ChildProcess child, ChildProcess::start(words, options));
    command_ = child.release();  // reap_family() waits for it
    return {};
  }

  template <typename T>
  void tell(const T& value, std::string_view text = "") {
    std::string message;
    append_raw(message, value);
    if (channels_.control)
      std::ignore = send_all(channels_.control.get(), message += text, Deadline::after(0));
  }

  // Whether any process of the command is left. Where orphans do not become our children, its group tells.
  bool reap_family() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended != command_ || std::exchange(command_reaped_, true)) continue;
      tell(status);
    }
    group_lives_ = group_lives_ && kill(-command_, 0) == 0;
    return ended == 0 || group_lives_;
  }

  void obey() {
    uint8_t signal = 0;
    const ssize_t size = recv(channels_.control.get(), &signal, 1, MSG_DONTWAIT);
    // Until the command is reaped, its number cannot be another group's.
    if (size > 0 && !command_reaped_) kill(-command_, signal);
    if (size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR))) return;
    channels_ = {};
    port_->release();
  }

  // A child may change its user. From here on, all that a caller can get is to be resumed.
  void open_to_all_users() {
    private_ = false;
    chmod(path().c_str(), 0666);
    chmod(folder_.c_str(), 0711);
  }

  KeeperChannels channels_;
  std::string folder_;
  std::unique_ptr<ipc::ReverseEndpoint> port_;
  pid_t command_ = 0;
  bool command_reaped_ = false;
  bool group_lives_ = true;
  bool private_ = true;
};

}  // namespace

void keep_port(const std::vector<std::string>& words, ChildProcess::Options options,
               KeeperChannels channels) {
  // Before the command exists, so that no signal to hotprobe's group, or to its name, can leave it alone.
  setsid();
#ifdef __linux__
  prctl(PR_SET_NAME, "port-keeper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
  Keeper(std::move(channels)).run(words, std::move(options));
}

Fd receive_connection(const KeeperChannels& channels) {
  Parcel parcel;
  if (recvmsg(channels.connections.get(), &parcel.header, MSG_DONTWAIT) <= 0) return {};
  cmsghdr* rights = CMSG_FIRSTHDR(&parcel.header);
  if (rights == nullptr) return {};
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  fcntl(number, F_SETFD, FD_CLOEXEC);
  return Fd(number);
}

}  // namespace hotprobe::dotnet::eventpipe
