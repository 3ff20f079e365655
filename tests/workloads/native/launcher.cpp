// The `dotnet` command, for runtimes that come without one. It lies in the root of an installation.
#include <dlfcn.h>

#include <filesystem>

int main(int count, char** arguments) {
  namespace fs = std::filesystem;
  const fs::path versions = fs::read_symlink("/proc/self/exe").parent_path() / "host/fxr";
  void* host = dlopen((fs::directory_iterator(versions)->path() / "libhostfxr.so").c_str(), RTLD_LAZY);
  if (host == nullptr) return 127;
  return reinterpret_cast<int (*)(int, char**)>(dlsym(host, "hostfxr_main"))(count, arguments);
}
