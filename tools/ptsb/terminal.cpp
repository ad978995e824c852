#include "terminal.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "command.hpp"
#include "file/replacement.hpp"
#include "messages.hpp"

namespace ptsb::cli {
namespace {

bool takes_escape_codes(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return ::isatty(descriptor) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

pevent::support::OutputFile create_results(const std::string& path) {
  const auto free = pevent::check_replaceable(path, pevent::Replaces::text);
  auto file = free ? pevent::support::OutputFile::create(path) : free.error();
  if (!file) fail_to_write(path, file.error());
  return *std::move(file);
}

}  // namespace

void fail_to_write(const std::string& output, const pevent::Error& error) {
  if (error.code == pevent::ErrorCode::invalid && error.file == output) {
    throw UsageError(error.message() + "; name another file with -o");
  }
  throw pevent::Exception(error);
}

Results::Results(const std::string& path)
    : file_(create_results(path)), path_(path), standard_(path == "-") {}

Results::Results(const std::string& path, const Recording& recording) : Results(path) {
  recording_ = &recording;
  check_is_no_input(recording, {});
}

void Results::check_is_no_input(const Recording& recording, const CodeNeeded& code) const {
  if (file_.is_stream() || !is_input(recording, code, path_)) return;
  fail_to_write(path_, pevent::not_replaced(path_, "an input"));
}

void Results::commit(const CodeNeeded& code) {
  if (recording_ != nullptr) check_is_no_input(*recording_, code);
  file_.commit().value();
}

void Results::write(std::string_view text) {
  file_.write(text);
  if (file_.failed()) file_.flush().value();
}

bool Results::wants_colour() const {
  const char* refusal = std::getenv("NO_COLOR");
  return standard_ && takes_escape_codes(STDOUT_FILENO) && (refusal == nullptr || *refusal == '\0');
}

bool Results::may_be_watched() const {
  struct stat status {};
  return standard_ && (::isatty(STDOUT_FILENO) != 0 ||
                       (::fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode)));
}

void DownloadNotice::operator()(const Download& download) {
  const auto now = std::chrono::steady_clock::now();
  if (download.is_over) {
    due_.reset();
    if (download.size != 0) say(fmt::format("got {} from debuginfod", download.name));
    return;
  }
  if (!due_) due_ = now + std::chrono::milliseconds(900);
  if (now < *due_) return;
  due_ = now + std::chrono::seconds(3);
  constexpr double megabyte = 1e6;
  say(download.size == 0
          ? fmt::format("waiting for debuginfod to send {}", download.name)
          : fmt::format("getting {} from debuginfod: {:.1f} of {:.1f} MB", download.name,
                        static_cast<double>(download.bytes) / megabyte,
                        static_cast<double>(download.size) / megabyte));
}

ProgressBar::ProgressBar(bool wanted)
    : enabled_(wanted && takes_escape_codes(STDERR_FILENO)),
      due_(std::chrono::steady_clock::now() + std::chrono::milliseconds(500)) {}

bool ProgressBar::is_due() {
  const auto now = std::chrono::steady_clock::now();
  if (now < due_) return false;
  due_ = now + std::chrono::milliseconds(100);
  return true;
}

void ProgressBar::draw(const FlowProgress& progress) {
  constexpr std::size_t width = 40;
  const std::uint64_t total = std::max<std::uint64_t>(progress.total_bytes, 1);
  std::string bar(progress.done_bytes * width / total, '#');
  bar.resize(width, '.');
  std::fprintf(stderr, "\rdecoding [%s] %3d%% of %.1f MB", bar.c_str(),
               static_cast<int>(progress.done_bytes * 100 / total),
               static_cast<double>(total) / 1e6);
  visible_ = true;
}

void ProgressBar::draw(std::uint64_t count, const char* what) {
  std::fprintf(stderr, "\r%llu %s", static_cast<unsigned long long>(count), what);
  visible_ = true;
}

void ProgressBar::erase() {
  if (std::exchange(visible_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace ptsb::cli
