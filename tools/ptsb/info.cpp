// ptsb info: what a recording holds, and which files it needs.
#include <algorithm>

#include <fmt/core.h>

#include "decoding_options.hpp"
#include "file/inventory.hpp"
#include "messages.hpp"
#include "record/names.hpp"
#include "report/text.hpp"
#include "sideband/code_sources.hpp"
#include "sideband/synth/options.hpp"
#include "support/json.hpp"
#include "terminal.hpp"

namespace ptsb::cli {
namespace {

using pevent::Inventory;
using pevent::Reader;
using pevent::support::escape;
using pevent::support::hex;

struct Fact {
  const char* key;
  const char* label;
  std::string value;  // empty if the recording does not say
};

bool is_synthetic(const Reader& reader) { return reader.features().version == synth::version_mark; }

std::size_t bpf_programs_with_code(const pevent::Features& features) {
  return static_cast<std::size_t>(std::ranges::count_if(
      features.bpf_programs, [](const auto& program) { return !program.functions.empty(); }));
}

std::string intel_pt_settings(const Reader& reader, const pevent::IntelPtInfo& info) {
  std::string text = info.per_cpu_mmaps != 0 ? "per CPU" : "per thread";
  if (info.snapshot_mode != 0) text += ", snapshots";
  for (const pevent::Event& event : reader.events()) {
    if (event.attr.type != info.pmu_type) continue;
    if (event.attr.has(pevent::attr_flag::exclude_kernel)) text += ", user only";
    if (event.attr.has(pevent::attr_flag::exclude_user)) text += ", kernel only";
    const auto on = [&](std::uint64_t mask) { return (event.attr.config & mask) != 0 ? 1 : 0; };
    text += fmt::format(", tsc={} mtc={} cyc={} noretcomp={}", on(info.tsc_mask), on(info.mtc_mask),
                        on(info.cyc_mask), on(info.noretcomp_mask));
    break;
  }
  constexpr const char* sources[] = {"no switches", "sched_switch", "per-task switches",
                                     "CPU-wide switches"};
  if (raw(info.switches) < std::size(sources))
    text += std::string(", ") + sources[raw(info.switches)];
  if (!info.filter.empty()) text += ", " + std::string(info.filter);
  return text;
}

std::vector<Fact> facts_of(const Reader& reader) {
  const pevent::Features& features = reader.features();
  constexpr const char* forms[] = {"file", "pipe", "directory", "bare"};
  std::string command;
  for (const std::string_view word : features.command_line)
    command += (command.empty() ? "" : " ") + std::string(word);
  const auto kind = reader.trace_kind();
  const auto intel_pt = reader.intel_pt();
  return {
      {"file", "file", reader.name()},
      {"form", "form", forms[pevent::raw(reader.form())]},
      {"byte_order", "byte order",
       reader.byte_order() == pevent::ByteOrder::big ? "big" : "little"},
      {"compression", "compression", reader.compressed() ? "zstd" : ""},
      {"kcore_dir", "kernel copy", reader.kcore_dir()},
      {"hostname", "host", std::string(features.hostname)},
      {"os_release", "kernel", std::string(features.os_release)},
      {"arch", "architecture", std::string(features.arch)},
      {"cpu", "CPU", std::string(features.cpu_description)},
      {"cpuid", "CPUID", std::string(features.cpuid)},
      {"version", "perf version", std::string(features.version)},
      {"command_line", "command", command},
      {"trace", "trace", kind ? std::string(name(*kind)) : ""},
      {"trace_settings", "settings", intel_pt ? intel_pt_settings(reader, *intel_pt) : ""},
  };
}

// Leaves out anonymous memory, for which no file could be supplied.
std::vector<Inventory::Code> needed_files(const Inventory& inventory) {
  std::vector<Inventory::Code> files;
  for (const Inventory::Code& code : inventory.code) {
    if (code.in_kernel || !is_anonymous_memory(code.name)) files.push_back(code);
  }
  return files;
}

std::string losses_text(const Inventory::Losses& losses) {
  std::string text;
  const auto add = [&](std::uint64_t count, const char* noun) {
    if (count != 0) text += (text.empty() ? "" : ", ") + report::counted(count, noun);
  };
  add(losses.records, "lost record");
  add(losses.samples, "lost sample");
  add(losses.truncated_trace, "truncated trace chunk");
  add(losses.partial_trace, "partial trace chunk");
  return text.empty() ? "none" : text;
}

std::string info_text(const Reader& reader, const Inventory& inventory) {
  std::string text;
  const auto line = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("{:<14}{}\n", label, value);
  };
  const pevent::Features& features = reader.features();
  for (const Fact& fact : facts_of(reader)) line(fact.label, escape(fact.value));
  if (is_synthetic(reader)) line("synthetic", "yes: made by ptsb synth, not by real hardware");
  if (features.nr_cpus)
    line("CPUs",
         fmt::format("{} online of {}", features.nr_cpus->online, features.nr_cpus->available));
  if (features.total_memory_kb) line("memory", report::grouped(*features.total_memory_kb) + " kB");
  if (inventory.time)
    line("time",
         report::seconds(inventory.time->first) + " to " + report::seconds(inventory.time->last));
  if (!features.bpf_programs.empty())
    line("BPF programs", fmt::format("{}, {} with code", features.bpf_programs.size(),
                                     bpf_programs_with_code(features)));
  line("losses", losses_text(inventory.losses));

  text += "\nevents\n";
  for (std::size_t i = 0; i < reader.events().size(); ++i) {
    const pevent::Event& event = reader.events()[i];
    text += fmt::format("  {}  type {}, config {:#x}, {}, {}\n",
                        event.name.empty() ? "(no name)" : escape(event.name), event.attr.type,
                        event.attr.config, pevent::sample_type_names(event.attr.sample_type),
                        report::counted(inventory.samples[i], "sample"));
  }
  text += "\nrecords\n";
  for (const auto& [type, count] : inventory.counts) {
    text += fmt::format("  {:>13}  {} ({})\n", report::grouped(count), name(type), raw(type));
  }
  if (!inventory.buffers.empty()) text += "\ntrace buffers\n";
  for (const auto& [index, buffer] : inventory.buffers) {
    const bool per_cpu = buffer.cpu != pevent::no_cpu;
    text +=
        fmt::format("  {}: {} {}, {} in {}\n", index, per_cpu ? "CPU" : "thread",
                    per_cpu ? report::number(buffer.cpu) : report::number(buffer.tid),
                    report::counted(buffer.bytes, "byte"), report::counted(buffer.chunks, "chunk"));
  }
  const auto files = needed_files(inventory);
  if (!files.empty()) text += "\nfiles mapped as code\n";
  for (const Inventory::Code& file : files) {
    text +=
        fmt::format("  {:<40}  {}\n",
                    file.build_id.empty() ? "(no build id)" : hex(pevent::as_bytes(file.build_id)),
                    escape(file.name));
  }
  return text;
}

std::string info_json(const Reader& reader, const Inventory& inventory) {
  std::string text;
  pevent::support::Json json(text);
  const pevent::Features& features = reader.features();
  json.begin_object();
  for (const Fact& fact : facts_of(reader)) {
    if (!fact.value.empty()) json.member(fact.key, fact.value);
  }
  json.member("synthetic", is_synthetic(reader));
  if (features.nr_cpus)
    json.member("cpus_online", features.nr_cpus->online)
        .member("cpus_available", features.nr_cpus->available);
  if (features.total_memory_kb) json.member("memory_kb", *features.total_memory_kb);
  if (!features.bpf_programs.empty())
    json.member("bpf_programs", features.bpf_programs.size())
        .member("bpf_programs_with_code", bpf_programs_with_code(features));
  if (inventory.time)
    json.member("first_time", inventory.time->first).member("last_time", inventory.time->last);
  const Inventory::Losses& losses = inventory.losses;
  json.key("losses")
      .begin_object()
      .member("records", losses.records)
      .member("samples", losses.samples);
  json.member("truncated_trace", losses.truncated_trace)
      .member("partial_trace", losses.partial_trace)
      .end_object();

  json.key("events").begin_array();
  for (std::size_t i = 0; i < reader.events().size(); ++i) {
    const pevent::Event& event = reader.events()[i];
    json.begin_object().member("name", event.name).member("type", event.attr.type);
    json.key("config").hex(event.attr.config).key("sample_type").hex(event.attr.sample_type);
    json.member("samples", inventory.samples[i]).end_object();
  }
  json.end_array().key("records").begin_array();
  for (const auto& [type, count] : inventory.counts) {
    json.begin_object()
        .member("type", raw(type))
        .member("name", name(type))
        .member("count", count)
        .end_object();
  }
  json.end_array().key("buffers").begin_array();
  for (const auto& [index, buffer] : inventory.buffers) {
    json.begin_object().member("index", index).member("cpu", buffer.cpu).member("tid", buffer.tid);
    json.member("chunks", buffer.chunks).member("bytes", buffer.bytes).end_object();
  }
  json.end_array().key("files").begin_array();
  for (const Inventory::Code& file : needed_files(inventory)) {
    json.begin_object().member("name", file.name).member("kernel", file.in_kernel);
    if (!file.build_id.empty()) json.key("build_id").hex(pevent::as_bytes(file.build_id));
    json.end_object();
  }
  json.end_array().key("damage").begin_array();
  for (const pevent::Error& error : reader.damage()) json.value(error.message());
  json.end_array().end_object().end_line();
  return text;
}

// The mappings of the process, and then those of the kernel.
std::vector<MappedRange> bare_mappings(const Recording& recording) {
  std::vector<MappedRange> all = recording.mappings(recording.threads().at(0).pid);
  for (MappedRange& range : recording.mappings(no_pid)) all.push_back(std::move(range));
  return all;
}

std::string bare_info_text(const Recording& recording) {
  std::string text = "form          bare trace\n\ntrace buffers\n";
  const std::vector<Thread> threads = recording.threads();
  for (std::size_t index = 0; index < threads.size(); ++index) {
    text += fmt::format("  {}: thread {}, {} from {}\n", index, raw(threads[index].tid),
                        report::counted(recording.buffers()[index].size, "byte"),
                        escape(threads[index].comm));
  }
  const std::vector<MappedRange> mappings = bare_mappings(recording);
  if (!mappings.empty()) text += "\nfiles mapped as code\n";
  for (const MappedRange& range : mappings) {
    text += fmt::format("  {:x}-{:x}  {}\n", raw(range.begin), raw(range.end), escape(range.name));
  }
  return text;
}

std::string bare_info_json(const Recording& recording) {
  std::string text;
  pevent::support::Json json(text);
  json.begin_object().member("form", "bare_trace").key("buffers").begin_array();
  for (std::size_t index = 0; index < recording.buffers().size(); ++index) {
    const TraceBuffer& buffer = recording.buffers()[index];
    json.begin_object().member("index", index).member("cpu", buffer.cpu).member("tid", buffer.tid);
    json.member("bytes", buffer.size).end_object();
  }
  json.end_array().key("files").begin_array();
  for (const MappedRange& range : bare_mappings(recording)) {
    json.begin_object().member("name", range.name).member("kernel", range.pid == no_pid);
    json.member("begin", range.begin).member("end", range.end).end_object();
  }
  json.end_array().end_object().end_line();
  return text;
}

class InfoCommand final : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{
        "info", "Say what a recording holds, and which files it needs", "ptsb info perf.data", {}};
    input_.declare_input(synopsis.arguments);
    synopsis.arguments.insert(synopsis.arguments.end(),
                              {{"--json", &json_, "One JSON object"}, output_argument(output_)});
    input_.declare_bare_code(synopsis.arguments);
    input_.declare_bare_trace(synopsis.arguments);
    return synopsis;
  }

  Status run() override {
    if (input_.is_bare()) return describe_bare_trace();
    const Reader reader = input_.open_records();
    const Inventory inventory = pevent::take_inventory(reader);
    Results results(output_);
    results.write(json_ ? info_json(reader, inventory) : info_text(reader, inventory));
    results.commit();
    std::vector<pevent::Error> problems;
    inventory.unreadable.append_to(problems);
    return report_problems(reader, problems);
  }

 private:
  Status describe_bare_trace() {
    const Recording recording = input_.open(output_);
    Results results(output_, recording);
    results.write(json_ ? bare_info_json(recording) : bare_info_text(recording));
    results.commit();
    return Status::complete;
  }

  RecordingOptions input_;
  std::string output_ = "-";
  bool json_ = false;
};

const Registered<InfoCommand> info_command;

}  // namespace
}  // namespace ptsb::cli
