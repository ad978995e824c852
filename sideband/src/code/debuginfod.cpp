#include "code/debuginfod.hpp"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <chrono>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "code/build_id.hpp"
#include "support/descriptor.hpp"

namespace ptsb::code {
namespace {

using WallClock = std::chrono::steady_clock;

// The library applies the limits that these variables set. Its own defaults would wait for minutes
// on each file, or for ever.
WallClock::duration limit_unless_set(const char* name, int seconds) {
  return std::getenv(name) != nullptr ? WallClock::duration::max() : std::chrono::seconds(seconds);
}

}  // namespace

// The library is loaded only when it is needed, since it brings in curl and TLS, which would double
// the time that each command takes to start.
#define PTSB_DEBUGINFOD(function) \
  reinterpret_cast<decltype(&(function))>(::dlsym(library_, #function))

class Debuginfod::Client {
 public:
  Client(void* library, const std::function<void(const Download&)>& progress)
      : library_(library), progress_(progress), client_(PTSB_DEBUGINFOD(debuginfod_begin)()) {
    if (client_ == nullptr) throw std::bad_alloc();
    // The library's own function prints, if DEBUGINFOD_PROGRESS is set.
    PTSB_DEBUGINFOD(debuginfod_set_progressfn)
    (client_,
     [](debuginfod_client*, long done, long all) { return current->goes_on(done, all) ? 0 : 1; });
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { PTSB_DEBUGINFOD(debuginfod_end)(client_); }

  // The error number, or 0.
  int fetch(Part part, std::string_view id, std::string_view name, std::string& path) {
    current = this;
    download_ = {name};
    started_ = advanced_ = WallClock::now();
    timed_out_ = false;
    const auto find = part == Part::code ? PTSB_DEBUGINFOD(debuginfod_find_executable)
                                         : PTSB_DEBUGINFOD(debuginfod_find_debuginfo);
    char* found = nullptr;
    const int result =
        find(client_, pevent::as_bytes(id).data(), static_cast<int>(id.size()), &found);
    const std::unique_ptr<char, decltype(&std::free)> owned(found, std::free);
    const pevent::support::Descriptor file(std::max(result, -1));
    download_.is_over = true;
    report();
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, {}));
    if (file) path = found;
    return file ? 0 : timed_out_ ? ETIMEDOUT : -result;
  }

 private:
  void report() noexcept {
    try {
      if (progress_) progress_(download_);
    } catch (...) {
      thrown_ = std::current_exception();
    }
  }

  bool goes_on(long done, long all) {
    const WallClock::time_point now = WallClock::now();
    // Until a server answers, `done` counts the rounds of waiting.
    if (all > 0 && std::cmp_greater(done, download_.bytes)) {
      download_.bytes = static_cast<std::uint64_t>(done);
      download_.size = static_cast<std::uint64_t>(all);
      advanced_ = now;
    }
    report();
    timed_out_ = now - advanced_ > longest_stall_ || now - started_ > longest_download_;
    return !timed_out_ && !thrown_;
  }

  static inline thread_local Client* current = nullptr;

  void* library_;
  const std::function<void(const Download&)>& progress_;
  debuginfod_client* client_;
  WallClock::duration longest_stall_ = limit_unless_set(DEBUGINFOD_TIMEOUT_ENV_VAR, 15);
  WallClock::duration longest_download_ = limit_unless_set(DEBUGINFOD_MAXTIME_ENV_VAR, 300);
  Download download_;
  WallClock::time_point started_, advanced_;
  bool timed_out_ = false;
  std::exception_ptr thrown_;
};

#undef PTSB_DEBUGINFOD

Debuginfod::Debuginfod(std::function<void(const Download&)> progress)
    : progress_(std::move(progress)) {}
Debuginfod::~Debuginfod() = default;

Debuginfod::Answer Debuginfod::fetch(Part part, std::string_view id, std::string_view name) {
  const char* urls = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  if (urls == nullptr || *urls == '\0' || !is_build_id(id)) return {};
  if (!failure_.empty()) return {.problem = failure_};
  if (!client_) {
    void* library = ::dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      failure_ = "debuginfod is not asked, since " DEBUGINFOD_SONAME " is not installed";
      return {.problem = failure_, .gave_up = true};
    }
    client_ = std::make_unique<Client>(library, progress_);
  }
  std::string path;
  const int error = client_->fetch(part, id, name, path);
  if (error == 0) return {path};
  if (error == ENOENT) return {.problem = "no debuginfod server has it"};
  const std::string cause = std::generic_category().message(error);
  if (error == EFBIG) return {.problem = "debuginfod: " + cause};
  failure_ = "debuginfod failed, and is not asked again: " + cause;
  return {.problem = failure_, .gave_up = true};
}

}  // namespace ptsb::code
