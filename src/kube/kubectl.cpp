#include "kube/kubectl.h"

#include "base/text.h"
#include "kube/subprocess.h"

namespace hotprobe::kube {
namespace {

constexpr int64_t kLongestCallNs = 180 * kSecond;  // a credential plugin may wait for a browser
constexpr size_t kLongestMessage = 1000;

// The text between the quotes that follow `before`.
std::string_view quoted_after(std::string_view text, std::string_view before) {
  const size_t at = text.find(std::string(before) + '"');
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + before.size() + 1);
  return take_until(text, '"');
}

// Without warnings and the lines of its log, such as "E0302 09:14:07.123456 ...".
std::string essence(std::string_view errors) {
  std::string text;
  for (const std::string_view untrimmed : split(errors, '\n')) {
    const std::string_view line = trim(untrimmed);
    const bool is_log = line.size() > 5 && parse_number<int>(line.substr(1, 4)) && line[5] == ' ';
    if (line.empty() || is_log || line.starts_with("Warning:")) continue;
    text.append(text.empty() ? "" : " ") += line;
  }
  return text.empty() ? "it failed without a word" : valid_utf8(text.substr(0, kLongestMessage));
}

Error explain_rbac(std::string_view text) {
  std::string_view rest = text.substr(text.find(" cannot "));
  take_word(rest);
  const std::string_view verb = take_word(rest);
  const std::string_view space = quoted_after(rest, "in the namespace ");
  const std::string_view resource = quoted_after(rest, "resource ");
  return {.message =
              fmt::format("RBAC does not let {} {} {} {}", quoted_after(text, "User "), verb, resource,
                          space.empty() ? "across the cluster" : fmt::format("in the namespace {}", space)),
          .fix = fmt::format(
              "ask for a role with that right{}; docs/kubernetes.md lists all that hotprobe uses",
              resource == "pods/exec" ? ", which for hotprobe's pods amounts to root on their nodes" : ""),
          .error_number = EACCES};
}

}  // namespace

Error explain_kubectl(std::string_view errors) {
  const std::string text = essence(errors);
  if (const std::string_view level = quoted_after(text, "violates PodSecurity "); !level.empty()) {
    return {.message =
                fmt::format("Pod Security enforces the level {} there, and hotprobe's pod needs the node's "
                            "PID namespace, root and SYS_PTRACE to reach another pod's process",
                            level),
            .fix =
                "name a namespace that allows privileged pods with --agent-namespace (kube-system often "
                "does), or install the chart"};
  }
  if (text.contains("forbidden: User ") && text.contains(" cannot ")) return explain_rbac(text);
  if (text.contains("admission webhook") || text.contains("ValidatingAdmissionPolicy")) {
    return {.message = "a policy of the cluster refuses it: " + text,
            .fix = "name a namespace that is exempt with --agent-namespace, or install the chart"};
  }
  if (text.contains("(NotFound): pods") || text.contains("(NotFound): deployments"))
    return {.message = "kubectl: " + text, .fix = "check the name, --namespace and --context"};
  return {.message = "kubectl: " + text};
}

Words Kubectl::command(const std::string& space, const Words& arguments) const {
  Words words{"kubectl"};
  if (!context_.empty()) words.push_back("--context=" + context_);
  if (!space.empty()) words.push_back("--namespace=" + space);
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

Result<std::string> Kubectl::run(const std::string& space, const Words& arguments,
                                 std::string_view input) const {
  auto finished = run_to_end(command(space, arguments), input, Deadline::after(kLongestCallNs));
  if (!finished && finished.error().error_number == ENOENT)
    return fail_with_fix("pods are reached through kubectl, which is not on PATH", "install kubectl");
  if (!finished) return Failure(finished.error());
  if (finished->status > 128) return fail("kubectl was ended by signal {}", finished->status - 128);
  if (finished->status != 0) return Failure(explain_kubectl(finished->errors));
  return std::move(finished->output);
}

}  // namespace hotprobe::kube
