// What the folders around a PHP file say about it: where its application begins, and who wrote it.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "profile/recording.h"
#include "target/root_fs.h"

namespace hotprobe::php::names {

struct SourceFile {
  std::string name;  // the path within the application, which is the same in every release folder
  profile::Owner owner = profile::Owner::application;
  bool is_template = false;  // it was compiled from one, and the above are that one's
};

// An answer depends on the path and the files only, never on what was asked before. So all commands agree.
class SourceTree {
 public:
  // Without files, only the paths themselves count.
  explicit SourceTree(std::optional<target::RootFs> files) : files_(std::move(files)) {}

  SourceFile describe(std::string_view path);

 private:
  // The folders that lead to a file, from "" for the root downwards.
  using Folders = std::span<const std::string_view>;

  std::string read_template_source(const std::string& path) const;
  SourceFile place(std::string_view path);
  size_t find_packages(Folders folders);
  std::optional<std::string_view> find_application(Folders folders);
  bool is_cms_core(Folders folders, std::string_view path);
  bool is_project(std::string_view folder);
  bool holds_code(std::string_view folder);
  bool holds_scripts(const std::string& folder);
  bool has(std::string_view folder, std::string_view name);

  std::optional<target::RootFs> files_;
  std::unordered_map<std::string, SourceFile> described_;
  std::unordered_map<std::string, bool> existing_;
  std::unordered_map<std::string, bool> holding_scripts_;
};

}  // namespace hotprobe::php::names
