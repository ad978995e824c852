#include "bare_trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>

#include "file/input.hpp"
#include "ptxed_words.hpp"
#include "sideband/file_mappings.hpp"
#include "support/location.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

constexpr Pid bare_process{1};

[[noreturn]] void refuse_input(const std::string& path, std::string cause) {
  throw pevent::Exception({.file = pevent::input_name(path), .cause = std::move(cause)});
}

std::string system_path(const std::string& path) { return path == "-" ? "/dev/stdin" : path; }

// Reading a device such as /dev/zero may never end.
void check_is_file_or_pipe(const std::string& path) {
  std::error_code ignored;
  const auto status = std::filesystem::status(system_path(path), ignored);
  if (is_directory(status)) refuse_input(path, "is a folder");
  if (is_character_file(status)) refuse_input(path, "is a device, not a file or a pipe");
}

// A file in /proc has no size, so it cannot be mapped.
std::string read_text(const std::string& path) {
  check_is_file_or_pipe(path);
  std::ifstream file(system_path(path), std::ios::binary);
  if (!file) throw pevent::Exception(pevent::support::system_error(path, "open"));
  return {std::istreambuf_iterator<char>(file), {}};
}

Bytes load_trace(const pevent::support::MappedFile& file, const FileRange& range) {
  const Bytes all = file.bytes();
  if (all.empty()) refuse_input(range.path, "is empty");
  const std::uint64_t to = range.to.value_or(all.size());
  if (range.from >= all.size() || to > all.size()) {
    refuse_input(range.path, fmt::format("the range reaches past its end, at {:#x}", all.size()));
  }
  const Bytes trace = file.load(all.subspan(range.from, to - range.from));
  // The records between its chunks of trace would be read as packets.
  if (pevent::as_text(trace).starts_with("PERFILE2")) {
    refuse_input(range.path, "is a perf recording; give it without --pt");
  }
  return trace;
}

// A buffer that did not fill up ends in zeros, which would count as damage. The last packet may
// end in some of its own.
Bytes without_unused_end(Bytes buffer) {
  constexpr std::size_t longest_packet = 16;
  const std::size_t used = pevent::as_text(buffer).find_last_not_of('\0') + 1;
  return buffer.first(std::min(buffer.size(), used + longest_packet));
}

// Whether the first PSB+ has a timestamp. Throws if there is no PSB.
bool starts_with_time(Bytes trace, const std::string& path) {
  pt_config config;
  pt_config_init(&config);
  config.begin = const_cast<std::uint8_t*>(trace.data());
  config.end = config.begin + trace.size();
  const std::unique_ptr<pt_packet_decoder, decltype(&pt_pkt_free_decoder)> decoder(
      pt_pkt_alloc_decoder(&config), pt_pkt_free_decoder);
  if (!decoder) throw std::bad_alloc();
  if (pt_pkt_sync_forward(decoder.get()) < 0) {
    refuse_input(path,
                 "has no PSB packet to start at: it is compressed, too short, or no Intel PT");
  }
  pt_packet packet{};
  while (pt_pkt_next(decoder.get(), &packet, sizeof packet) >= 0 && packet.type != ppt_psbend) {
    if (packet.type == ppt_tsc) return true;
  }
  return false;
}

bool has_value(const Argument& argument) {
  if (const auto* one = std::get_if<std::optional<std::string>*>(&argument.target)) {
    return (*one)->has_value();
  }
  const auto* list = std::get_if<std::vector<std::string>*>(&argument.target);
  return list != nullptr && !(*list)->empty();
}

}  // namespace

void BareTrace::declare(std::vector<Argument> own, std::vector<Argument>& arguments) {
  for (Argument& argument : own) argument.group = "A bare trace";
  arguments.insert(arguments.end(), own.begin(), own.end());
  declared_.insert(declared_.end(), own.begin(), own.end());
}

void BareTrace::declare_trace(std::vector<Argument>& arguments) {
  declare({{"--pt", &traces_, "Intel PT bytes in place of a recording; repeat it for more threads",
            "FILE[:FROM[-TO]]"},
           {"--ring-head", &ring_heads_,
            "The trace is a ring, and this is its write position; one for each --pt", "OFFSET"}},
          arguments);
  declare(processor_.arguments(), arguments);
}

void BareTrace::declare_code(std::vector<Argument>& arguments) {
  add_elf_ = [this](const std::string& value) { code_.push_back({true, value}); };
  add_raw_ = [this](const std::string& value) { code_.push_back({false, value}); };
  declare(
      {{"--elf", &add_elf_,
        "Code: an ELF file, with its lowest segment at BASE (default: as linked)", "FILE[:BASE]"},
       {"--raw", &add_raw_, "Code: a file's bytes at BASE", "FILE[:FROM[-TO]]:BASE"},
       {"--maps", &maps_, "Code: the files that a saved /proc/PID/maps names", "FILE"}},
      arguments);
}

bool BareTrace::is_given() const {
  if (!traces_.empty()) return true;
  const auto stray = std::ranges::find_if(declared_, has_value);
  if (code_.empty() && stray == declared_.end()) return false;
  const std::string option = code_.empty() ? stray->names : code_[0].is_elf ? "--elf" : "--raw";
  throw UsageError(option + " describes a bare trace, so it needs --pt");
}

std::string BareTrace::name() const {
  return pevent::input_name(parse_file_range("--pt", traces_.at(0)).path);
}

bool BareTrace::reads(const std::string& path) const {
  return std::ranges::any_of(paths_read_, [&](const std::string& input) {
    return pevent::support::is_same_file(system_path(input), path);
  });
}

std::vector<CodeMapping> BareTrace::mappings() {
  std::vector<CodeMapping> all;
  if (maps_) {
    all = proc_mappings(read_text(*maps_), pevent::input_name(*maps_)).value();
    paths_read_.push_back(*maps_);
  }
  for (const auto& [is_elf, value] : code_) {
    auto [path, base] = parse_file_at_base(is_elf ? "--elf" : "--raw", value);
    if (is_elf) {
      // As for ptxed, a base of 0 is the same as none.
      if (base == Address{0}) base.reset();
      std::ranges::move(elf_mappings(path, base).value(), std::back_inserter(all));
    } else {
      if (!base) throw UsageError("--raw: " + in_quotes(value) + " needs an address: FILE:0xBASE");
      const FileRange range = parse_file_range("--raw", path);
      all.push_back(
          raw_mapping(range.path, *base, range.from, range.to.value_or(UINT64_MAX)).value());
    }
    paths_read_.push_back(all.back().name);
  }
  return all;
}

void BareTrace::add_trace(RecordingBuilder& builder, std::size_t index) {
  const FileRange range = parse_file_range("--pt", traces_[index]);
  if (range.path == "-" && std::ranges::count(paths_read_, "-") != 0) {
    throw UsageError("standard input can be read only once");
  }
  check_is_file_or_pipe(range.path);
  paths_read_.push_back(range.path);
  trace_files_.push_back(pevent::map_input(range.path, pevent::Content::bare_trace).value());

  const Tid tid{static_cast<std::uint32_t>(index + 1)};
  builder.add_thread(bare_process, tid,
                     range.path == "-" ? "stdin" : pevent::support::base_name(range.path));
  const BufferIndex buffer = builder.add_thread_buffer(tid);

  const Bytes bytes = load_trace(trace_files_.back(), range);
  bool has_times = false;
  if (ring_heads_.empty()) {
    const Bytes used = without_unused_end(bytes);
    has_times = starts_with_time(used, range.path);
    builder.add_trace(buffer, {.bytes = used, .borrowed = true});
  } else {
    const std::uint64_t head = parse_c_number("--ring-head", ring_heads_[index]);
    const auto unwrapped = unwrap_ring(bytes, head);
    if (!unwrapped) refuse_input(range.path, "--ring-head: " + unwrapped.error().cause);
    has_times = starts_with_time(*unwrapped, range.path);
    builder.add_ring(buffer, bytes, head);
  }
  times_are_ticks_ |= has_times && !processor_.clock();
}

Recording BareTrace::open(const CodeSearch& search) {
  if (!ring_heads_.empty() && ring_heads_.size() != traces_.size()) {
    throw UsageError("give one --ring-head for each --pt");
  }
  const pt_config config = processor_.config();
  Processor processor{.config = &config};
  if (const auto clock = processor_.clock()) processor.clock = clock;
  // Code comes first, so that a mistake in it does not use up standard input.
  const std::vector<CodeMapping> code = mappings();

  RecordingBuilder builder(processor);
  for (std::size_t index = 0; index < traces_.size(); ++index) add_trace(builder, index);
  map_all(builder, at_start, bare_process, code);
  return builder.build(search).value();
}

}  // namespace ptsb::cli
