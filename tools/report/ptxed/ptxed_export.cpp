#include "report/ptxed/ptxed_export.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "pevent/reader.hpp"
#include "report/ptxed/needed_times.hpp"
#include "report/ptxed/timed_trace.hpp"
#include "sideband/bare_records.hpp"
#include "sideband/flow.hpp"
#include "sideband/raw_trace.hpp"
#include "support/escape.hpp"
#include "support/output_folder.hpp"

namespace ptsb::report {
namespace {

// Quotes text so that both a shell and xargs read it as one word.
std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("/._+-").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char letter : text)
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + '\'';
}

std::string buffer_name(Cpu cpu, Tid tid) {
  if (cpu != no_cpu) return fmt::format("cpu{}", raw(cpu));
  return tid != no_tid ? fmt::format("tid{}", raw(tid)) : "global";
}

class PtxedWriter {
 public:
  PtxedWriter(const Recording& recording, const std::string& folder)
      : recording_(recording),
        records_(recording),
        absolute_folder_(std::filesystem::weakly_canonical(std::filesystem::absolute(folder))),
        folder_(folder) {}

  PtxedExport write() {
    write_sideband();
    const std::string clocks = clock_options() + tsc_offset_option();
    const std::string code = write_code() + filter_options();
    const auto enables = timed_enables();
    for (std::uint32_t index = 0; index < recording_.buffers().size(); ++index) {
      const TraceBuffer& buffer = recording_.buffers()[index];
      const std::string name = buffer_name(buffer.cpu, buffer.tid);
      const std::vector<std::uint8_t> bytes = trace_bytes(recording_, index);
      const TimedTrace timed(recording_, enables[index]);
      const std::string recorded = name + ".pt";
      const std::string trace = timed.differs() ? name + "-timed.pt" : recorded;
      folder_.write(recorded, bytes);
      if (timed.differs()) folder_.write(trace, timed.made_from(bytes));
      const std::string sideband = sideband_options(name);
      write_text(name + ".ptxed",
                 fmt::format("{}{}{}--pt {}\n", clocks, code, sideband, path_of(trace)));
      write_text(name + ".ptdump", fmt::format("{}{}{}\n", clocks, sideband, path_of(recorded)));
      write_ranges(name, trace, timed, unbroken_ranges(recording_, index));
      result_.buffers.push_back(name);
    }
    remark_on_sideband();
    folder_.commit();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string path_of(const std::string& name) const {
    return shell_word(absolute_folder_ / name);
  }
  void write_text(const std::string& name, const std::string& text) {
    folder_.write(name, pevent::as_bytes(text));
  }

  // For each buffer.
  std::vector<std::vector<Enable>> timed_enables() {
    std::vector<std::vector<Enable>> enables(recording_.buffers().size());
    if (!records_have_time()) return enables;
    for (std::uint32_t index = 0; index < enables.size(); ++index) {
      enables[index] = find_enables(recording_, index);
    }
    note_code(find_needed_times(recording_, records_, enables));
    return enables;
  }

  [[nodiscard]] bool records_have_time() const {
    return (records_.config().sample_type & pevent::sample_bit::time) != 0;
  }

  void write_ranges(const std::string& name, const std::string& trace, const TimedTrace& timed,
                    const std::vector<TraceRange>& ranges) {
    for (const TraceRange& range : ranges) {
      for (const auto& cause : {range.before, range.after}) {
        if (cause && is_loss(*cause)) result_.is_whole = false;
      }
    }
    if (ranges.size() < 2) return;
    std::string text;
    for (const TraceRange& range : ranges) {
      if (range.begin < range.end)
        text +=
            fmt::format("{:#x}-{:#x}\n", timed.offset_of(range.begin), timed.offset_of(range.end));
    }
    write_text(name + ".ranges", text);
    remark(trace, "has holes, where ptxed may show wrong flow; give --pt FILE:RANGE each line of " +
                      name + ".ranges");
  }

  void write_sideband() {
    std::map<std::pair<Cpu, Tid>, std::vector<std::uint8_t>> by_buffer;
    for (const BareRecords::Entry& entry : records_.entries()) {
      const Bytes bytes = records_.bytes(entry);
      auto& records = by_buffer[{entry.cpu, entry.tid}];
      records.insert(records.end(), bytes.begin(), bytes.end());
    }
    for (const auto& [buffer, bytes] : by_buffer) {
      const std::string name = buffer_name(buffer.first, buffer.second);
      folder_.write(name + ".pevent", bytes);
      // Of records with the same time, ptxed first applies those of the file that is named first.
      sideband_files_.insert(name == "global" ? sideband_files_.begin() : sideband_files_.end(),
                             name);
    }
  }

  [[nodiscard]] std::string clock_options() const {
    const pt_config trace = decoder_config(recording_);
    const pev_config& perf = records_.config();
    std::string text;
    if (trace.cpu.vendor == pcv_intel) {
      text = fmt::format("--cpu {}/{}/{}\n", trace.cpu.family, trace.cpu.model, trace.cpu.stepping);
    }
    return text + fmt::format(
                      "--mtc-freq {}\n--nom-freq {}\n--cpuid-0x15.eax {}\n--cpuid-0x15.ebx {}\n"
                      "--pevent:sample-type {:#x}\n--pevent:time-shift {}\n--pevent:time-mult {}\n"
                      "--pevent:time-zero {:#x}\n",
                      trace.mtc_freq, trace.nom_freq, trace.cpuid_0x15_eax, trace.cpuid_0x15_ebx,
                      perf.sample_type, perf.time_shift, std::max(perf.time_mult, 1U),
                      perf.time_zero);
  }

  // A TSC packet has only 56 bits, which a machine exceeds after about a year.
  [[nodiscard]] std::string tsc_offset_option() const {
    if (!records_have_time() || records_.entries().empty()) return "";
    const Time last = records_.entries().back().time;
    const std::uint64_t top =
        raw(time_conversion(recording_).value().to_tsc(last)) & ~tsc_packet_mask;
    return last != Time{} && top != 0 ? fmt::format("--pevent:tsc-offset {:#x}\n", top) : "";
  }

  [[nodiscard]] std::string filter_options() const {
    const pt_conf_addr_filter is = decoder_config(recording_).addr_filter;
    const std::uint64_t bounds[][2] = {{is.addr0_a, is.addr0_b},
                                       {is.addr1_a, is.addr1_b},
                                       {is.addr2_a, is.addr2_b},
                                       {is.addr3_a, is.addr3_b}};
    std::string text;
    for (unsigned range = 0; range < std::size(bounds); ++range) {
      const std::uint64_t use = (is.config.addr_cfg >> (4 * range)) & 0xf;
      if (use == 0) continue;
      text += fmt::format(
          "--filter:addr{0}_cfg {1}\n--filter:addr{0}_a {2:#x}\n--filter:addr{0}_b {3:#x}\n", range,
          use, bounds[range][0], bounds[range][1]);
    }
    return text;
  }

  [[nodiscard]] std::string sideband_options(const std::string& own) const {
    std::string text;
    for (const std::string& name : sideband_files_) {
      text += fmt::format("--pevent:{} {}\n", name == own ? "primary" : "secondary",
                          path_of(name + ".pevent"));
    }
    return text;
  }

  // Gives the options that say where the code is. ptxed checks no build id and knows no cache.
  // So unless each file is the right one at its recorded path, it gets a sysroot of its own.
  std::string write_code() {
    const std::vector<std::string> sysroots = sysroots_of(recording_);
    const std::string sysroot = sysroots.empty() ? "" : sysroots.front();
    std::string text = "--pevent:kernel-start 0x8000000000000000\n";
    std::vector<const CodeFile*> files;
    bool at_recorded_paths = true;
    for (const MappedCode& mapped : find_mapped_code(recording_)) {
      if (mapped.file != nullptr) {
        result_.code.push_back(source_of(recording_, *mapped.file));
        if (result_.code.back().proof == Proof::assumed) {
          result_.is_whole = false;
          remark(mapped.name, meaning(Doubt::assumed_code));
        }
      }
      std::error_code ignored;
      if (mapped.kind != CodeFile::Kind::file) {
        if (mapped.file == nullptr) continue;
        const CodeSource& source = result_.code.back();
        text += mapped.kind == CodeFile::Kind::vdso ? write_vdso(source) : kcore_option(source);
      } else if (mapped.file != nullptr) {
        files.push_back(mapped.file);
        at_recorded_paths &=
            std::filesystem::equivalent(mapped.file->path, sysroot + mapped.name, ignored);
      } else {
        at_recorded_paths &= !std::filesystem::exists(sysroot + mapped.name, ignored);
        result_.is_whole = false;
        remark(mapped.name, meaning(mapped.cause));
      }
    }
    if (!at_recorded_paths) {
      write_sysroot(files);
      return text + "--pevent:sysroot " + path_of("sysroot") + '\n';
    }
    if (sysroot.empty()) return text;
    return text + "--pevent:sysroot " + shell_word(std::filesystem::canonical(sysroot)) + '\n';
  }

  void write_sysroot(const std::vector<const CodeFile*>& files) {
    folder_.add_folder("sysroot");
    std::set<std::pair<std::string, std::string>> seen;
    for (const CodeFile* file : files) {
      if (!seen.emplace(file->name, file->path).second || !may_copy(*file)) continue;
      // Made absolute first, so that ".." stops at the sysroot.
      const std::string name = (std::filesystem::path("/") / file->name).lexically_normal();
      if (folder_.write("sysroot" + name, file->read(0, file->bytes.size()))) {
        result_.copies.push_back({.path = file->path});
      } else {
        result_.is_whole = false;
        remark(file->name, "was mapped in more than one build, and ptxed gets only one");
      }
    }
  }

  // From outside the user's sysroot, only programs that ran are copied.
  bool may_copy(const CodeFile& file) {
    const CopyPermission permission = copy_permission(recording_, file);
    if (permission.in_sysroot) return true;
    if (!files_run_) files_run_ = find_files_run();
    if (!files_run_->contains(&file)) return false;
    if (permission.objection.empty()) return true;
    result_.refusals.push_back({file.path, permission.objection});
    result_.is_whole = false;
    return false;
  }

  std::set<const CodeFile*> find_files_run() {
    std::set<const CodeFile*> files;
    Flow flow(recording_);
    while (const Item* item = flow.next()) {
      const auto* batch = std::get_if<Batch>(item);
      if (batch == nullptr) continue;
      for (const Run& run : batch->runs) files.insert(run.block->file);
    }
    note_code(flow.code_needed());
    return files;
  }

  void note_code(const CodeNeeded& code) {
    result_.code.insert(result_.code.end(), code.found.begin(), code.found.end());
  }

  // Gives its option, or nothing if a vdso of that width has been written already.
  std::string write_vdso(const CodeSource& source) {
    const CodeFile& file = *source.file;
    const bool is_32_bit = file.bytes.size() > EI_CLASS && file.bytes[EI_CLASS] == ELFCLASS32;
    const std::string name = is_32_bit ? "vdso-ia32" : "vdso-x64";
    if (!folder_.write(name + ".so", file.read(0, file.bytes.size()))) return "";
    result_.copies.push_back({.path = source.path});
    return fmt::format("--pevent:{} {}\n", name, path_of(name + ".so"));
  }

  // The option takes only a kcore, and not a vmlinux.
  static std::string kcore_option(const CodeSource& kernel) {
    const bool is_kcore = kernel.proof == Proof::snapshot;
    return is_kcore ? "--pevent:kcore " + shell_word(kernel.path) + '\n' : "";
  }

  void remark(std::string_view name, std::string_view text) {
    result_.remarks.push_back(fmt::format("{}: {}", pevent::support::escape(name), text));
  }

  void remark_on_sideband() {
    if (!records_have_time()) {
      result_.remarks.emplace_back(
          "the records have no time, so ptxed applies them all at the start");
    }
    if (recording_.file() == nullptr) return;
    if (const auto info = recording_.file()->intel_pt();
        info && info->switches == pevent::SwitchSource::tracepoint) {
      result_.remarks.emplace_back(
          "switches were recorded as tracepoints, which ptxed does not follow");
    }
  }

  const Recording& recording_;
  BareRecords records_;
  std::optional<std::set<const CodeFile*>> files_run_;  // known once it is needed
  std::filesystem::path absolute_folder_;
  pevent::support::OutputFolder folder_;
  std::vector<std::string> sideband_files_;
  PtxedExport result_;
};

}  // namespace

PtxedExport export_for_ptxed(const Recording& recording, const std::string& folder) {
  return PtxedWriter(recording, folder).write();
}

}  // namespace ptsb::report
