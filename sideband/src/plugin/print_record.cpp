// Prints records exactly as Intel's libipt-sb does, since its clients' tests compare the text.
#include <unistd.h>

#include <cinttypes>
#include <string>
#include <vector>

#include "pevent.h"
#include "pevent/record.hpp"
#include "plugin/boundary.hpp"
#include "ptsb-session.h"
#include "support/escape.hpp"

namespace ptsb::plugin {
namespace {

std::string digits(std::uint64_t number) { return pevent::support::hex(number).substr(2); }

// Collects fields as text, in both the compact and the verbose form.
struct Fields {
  const char* separator;
  std::string compact{}, verbose{};

  Fields& value(const std::string& text) {
    if (!compact.empty()) compact += separator;
    compact += text;
    return *this;
  }
  Fields& line(const std::string& label, const std::string& text) {
    verbose += "\n  " + label + ": " + text;
    return *this;
  }
  Fields& text(const char* label, const std::string& text) { return value(text).line(label, text); }
  Fields& number(const char* label, std::uint64_t number) { return text(label, digits(number)); }
  Fields& task(std::uint32_t pid, std::uint32_t tid, const std::string& which = "") {
    value(digits(pid) + '/' + digits(tid));
    return line(which + "pid", digits(pid)).line(which + "tid", digits(tid));
  }
  Fields& mapping(const auto& record) {
    task(record.pid, record.tid).number("addr", record.addr).number("len", record.len);
    return number("pgoff", record.pgoff);
  }
  void family(const auto& record) {
    value(digits(record.pid) + '/' + digits(record.tid));
    value(digits(record.ppid) + '/' + digits(record.ptid));
    line("pid", digits(record.pid)).line("ppid", digits(record.ppid));
    line("tid", digits(record.tid)).line("ptid", digits(record.ptid)).number("time", record.time);
  }
};

// A name is printed as it is, but escaped for a terminal, which would obey control characters.
std::string shown(const char* name, FILE* stream) {
  std::string escaped = pevent::support::escape(name);
  if (escaped != name && ::isatty(::fileno(stream)) == 0) return name;
  return escaped;
}

// Fills `out`, and returns the suffix of the record's name, such as ".EXEC"; null for an unknown
// type.
const char* describe(const pev_event& event, FILE* stream, Fields& out) {
  const auto& is = event.record;
  const bool is_out = (event.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
  switch (event.type) {
    case PERF_RECORD_MMAP:
      out.mapping(*is.mmap).text("filename", shown(is.mmap->filename, stream));
      return "";
    case PERF_RECORD_MMAP2:
      out.mapping(*is.mmap2).number("maj", is.mmap2->maj).number("min", is.mmap2->min);
      out.number("ino", is.mmap2->ino).number("ino_generation", is.mmap2->ino_generation);
      out.number("prot", is.mmap2->prot).number("flags", is.mmap2->flags);
      out.text("filename", shown(is.mmap2->filename, stream));
      return "";
    case PERF_RECORD_LOST:
      out.number("id", is.lost->id).number("lost", is.lost->lost);
      return "";
    case PERF_RECORD_COMM:
      out.task(is.comm->pid, is.comm->tid).text("comm", shown(is.comm->comm, stream));
      return (event.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? ".EXEC" : "";
    case PERF_RECORD_EXIT:
      out.family(*is.exit);
      return "";
    case PERF_RECORD_FORK:
      out.family(*is.fork);
      return "";
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
      out.number("time", is.throttle->time).number("id", is.throttle->id);
      out.number("stream_id", is.throttle->stream_id);
      return "";
    case PERF_RECORD_AUX:
      out.number("aux offset", is.aux->aux_offset).number("aux size", is.aux->aux_size);
      out.number("flags", is.aux->flags);
      return (is.aux->flags & PERF_AUX_FLAG_TRUNCATED) != 0 ? ".TRUNCATED" : "";
    case PERF_RECORD_ITRACE_START:
      out.task(is.itrace_start->pid, is.itrace_start->tid);
      return "";
    case PERF_RECORD_LOST_SAMPLES:
      out.number("lost", is.lost_samples->lost);
      return "";
    case PERF_RECORD_SWITCH_CPU_WIDE:
      out.task(is.switch_cpu_wide->next_prev_pid, is.switch_cpu_wide->next_prev_tid,
               is_out ? "next " : "prev ");
      [[fallthrough]];
    case PERF_RECORD_SWITCH:
      return is_out ? ".OUT" : ".IN";
    default:
      out.number("type", event.type).number("misc", event.misc);
      return nullptr;
  }
}

Fields sampled(const pev_event& event) {
  const auto& has = event.sample;
  Fields out{" "};
  if (has.pid != nullptr && has.tid != nullptr) out.task(*has.pid, *has.tid);
  if (has.time != nullptr) out.number("time", *has.time);
  if (has.id != nullptr) out.number("id", *has.id);
  if (has.cpu != nullptr) out.value("cpu-" + digits(*has.cpu)).line("cpu", digits(*has.cpu));
  if (has.stream_id != nullptr) out.number("stream id", *has.stream_id);
  if (has.identifier != nullptr) out.number("identifier", *has.identifier);
  return out;
}

std::string record_text(const pev_event& event, FILE* stream, bool compact, bool verbose) {
  Fields body{", "};
  const char* suffix = describe(event, stream, body);
  const Fields trailer = sampled(event);
  std::string name = "UNKNOWN";
  if (suffix != nullptr) {
    name = "PERF_RECORD_" + std::string(pevent::name(pevent::RecordType{event.type})) + suffix;
  }
  std::string text;
  if (compact) {
    text = name;
    if (suffix == nullptr) {
      text += " (" + body.compact + ')';
    } else if (!body.compact.empty()) {
      text += "  " + body.compact;
    }
  }
  if (verbose && !(compact && body.verbose.empty())) text += name + body.verbose;
  if (compact) text += trailer.compact.empty() ? "  { }" : "  { " + trailer.compact + " }";
  if (verbose) text += trailer.verbose;
  return text;
}

}  // namespace
}  // namespace ptsb::plugin

int ptsb_print_record(FILE* stream, uint32_t flags, const pev_event* record, const char* filename,
                      uint64_t offset) {
  if (stream == nullptr || record == nullptr) return -pte_invalid;
  if (flags == 0) return 0;
  const auto wants = [&](pt_sb_print_flag flag) { return (flags & flag) != 0; };
  return ptsb::plugin::guarded([&] {
    const std::string text =
        ptsb::plugin::record_text(*record, stream, wants(ptsbp_compact), wants(ptsbp_verbose));
    if (wants(ptsbp_filename)) {
      std::fprintf(stream, "%s%s", ptsb::plugin::or_empty(filename),
                   wants(ptsbp_file_offset) ? ":" : "  ");
    }
    if (wants(ptsbp_file_offset)) std::fprintf(stream, "%016" PRIx64 "  ", offset);
    if (wants(ptsbp_tsc) && record->sample.time != nullptr) {
      std::fprintf(stream, "%016" PRIx64 "  ", record->sample.tsc);
    }
    std::fprintf(stream, "%s\n", text.c_str());
    return 0;
  });
}
