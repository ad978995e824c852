#include "report/ptxed/ptxed_export.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "model/interpret.hpp"
#include "place/libipt_setup.hpp"
#include "recording/parts.hpp"
#include "report/ptxed/needed_times.hpp"
#include "report/ptxed/timed_trace.hpp"
#include "sideband/bare_records.hpp"
#include "sideband/flow.hpp"
#include "support/escape.hpp"
#include "support/output_folder.hpp"

namespace ptsb::report {
namespace {

// For a shell and for xargs alike.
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

std::string ring_name(Cpu cpu, Tid tid) {
  if (cpu != no_cpu) return fmt::format("cpu{}", raw(cpu));
  return tid != no_tid ? fmt::format("tid{}", raw(tid)) : "global";
}

std::set<const CodeFile*> files_run(const Recording& recording) {
  std::set<const CodeFile*> files;
  Flow flow(recording);
  while (const Item* item = flow.next()) {
    const auto* batch = std::get_if<Batch>(item);
    if (batch == nullptr) continue;
    for (const Run& run : batch->runs) files.insert(run.block->file);
  }
  return files;
}

class PtxedWriter {
 public:
  PtxedWriter(const Recording& recording, const std::string& folder)
      : recording_(recording),
        parts_(recording.parts()),
        records_(recording),
        rules_(parts_.sysroot),
        place_(std::filesystem::weakly_canonical(std::filesystem::absolute(folder))),
        folder_(folder) {}

  PtxedExport write() {
    write_sideband();
    const std::string clocks = clock_options() + tsc_offset_option();
    const std::string code = write_code() + filter_options();
    const auto enables = timed_enables();
    for (std::uint32_t index = 0; index < parts_.buffers.size(); ++index) {
      const std::string name = ring_name(parts_.buffers[index].cpu, parts_.buffers[index].tid);
      const std::vector<std::uint8_t> bytes = flow::trace_bytes(recording_, index);
      const TimedTrace timed(recording_, enables[index]);
      const std::string recorded = name + ".pt";
      const std::string trace = timed.differs() ? name + "-timed.pt" : recorded;
      folder_.write(recorded, bytes);
      if (timed.differs()) folder_.write(trace, timed.made_from(bytes));
      const std::string channels = channel_options(name);
      write_text(name + ".ptxed",
                 fmt::format("{}{}{}--pt {}\n", clocks, code, channels, path_of(trace)));
      write_text(name + ".ptdump", fmt::format("{}{}{}\n", clocks, channels, path_of(recorded)));
      write_stretches(name, trace, timed, parts_.traces[index].stretches());
      result_.buffers.push_back(name);
    }
    remark_on_sideband();
    folder_.commit();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string path_of(const std::string& name) const {
    return shell_word(place_ / name);
  }
  void write_text(const std::string& name, const std::string& text) {
    folder_.write(name, pevent::as_bytes(text));
  }

  // For each buffer.
  [[nodiscard]] std::vector<std::vector<Enable>> timed_enables() const {
    std::vector<std::vector<Enable>> enables(parts_.buffers.size());
    if (!records_have_time()) return enables;
    for (std::uint32_t index = 0; index < enables.size(); ++index) {
      enables[index] = find_enables(recording_, index, flow::trace_bytes(recording_, index));
    }
    find_needed_times(recording_, records_, enables);
    return enables;
  }

  [[nodiscard]] bool records_have_time() const {
    return (records_.config().sample_type & pevent::sample_bit::time) != 0;
  }

  void write_stretches(const std::string& name, const std::string& trace, const TimedTrace& timed,
                       const std::vector<flow::Stretch>& stretches) {
    for (const flow::Stretch& stretch : stretches) {
      for (const auto& cause : {stretch.before, stretch.after}) {
        if (cause && cause != GapCause::snapshot_edge) result_.is_whole = false;
      }
    }
    if (stretches.size() < 2) return;
    std::string text;
    for (const flow::Stretch& stretch : stretches) {
      if (stretch.begin < stretch.end)
        text += fmt::format("{:#x}-{:#x}\n", timed.offset_of(stretch.begin),
                            timed.offset_of(stretch.end));
    }
    write_text(name + ".ranges", text);
    remark(trace, "has holes, where ptxed may show wrong flow; give --pt FILE:RANGE each line of " +
                      name + ".ranges");
  }

  void write_sideband() {
    std::map<std::pair<Cpu, Tid>, std::vector<std::uint8_t>> rings;
    for (const BareRecords::Entry& entry : records_.entries()) {
      const Bytes bytes = records_.bytes(entry);
      auto& ring = rings[{entry.cpu, entry.tid}];
      ring.insert(ring.end(), bytes.begin(), bytes.end());
      note_mapping(model::interpret(records_.record(entry),
                                    pevent::sample_id(records_.record(entry)).value())
                       .value());
    }
    for (const auto& [ring, bytes] : rings) {
      const std::string name = ring_name(ring.first, ring.second);
      folder_.write(name + ".pevent", bytes);
      // Between records of the same time, the channel named first wins.
      channels_.insert(name == "global" ? channels_.begin() : channels_.end(), name);
    }
  }

  void note_mapping(const model::Change& change) {
    const auto* mapped = std::get_if<model::Mapped>(&change);
    if (mapped == nullptr || !mapped->origin->executable) return;
    origins_.try_emplace({mapped->origin->name, mapped->origin->build_id}, mapped->origin);
  }

  [[nodiscard]] std::string clock_options() const {
    const pt_config& trace = parts_.config.libipt;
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

  // A machine that has run for about a year has more bits in its TSC than the trace.
  [[nodiscard]] std::string tsc_offset_option() const {
    if (!records_have_time() || records_.entries().empty()) return "";
    const Time last = records_.entries().back().time;
    const std::uint64_t top = raw(parts_.config.time->to_tsc(last)) & ~tsc_packet_mask;
    return last != Time{} && top != 0 ? fmt::format("--pevent:tsc-offset {:#x}\n", top) : "";
  }

  [[nodiscard]] std::string filter_options() const {
    const pt_conf_addr_filter& is = parts_.config.libipt.addr_filter;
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

  [[nodiscard]] std::string channel_options(const std::string& own) const {
    std::string text;
    for (const std::string& name : channels_) {
      text += fmt::format("--pevent:{} {}\n", name == own ? "primary" : "secondary",
                          path_of(name + ".pevent"));
    }
    return text;
  }

  [[nodiscard]] code::Located find(const model::Origin& origin, Mode mode = Mode::bits64) const {
    return parts_.code.locate(origin, origin.begin, mode, origin.pid, false);
  }

  // ptxed checks no build id and knows no cache. Unless each file is the right one at its recorded
  // path, it gets a sysroot of its own.
  std::string write_code() {
    std::string text = "--pevent:kernel-start 0x8000000000000000\n" + kcore_option();
    std::vector<const CodeFile*> files;
    bool in_place = true;
    for (const auto& [key, origin] : origins_) {
      if (origin->backing == model::Backing::vdso) text += write_vdsos(*origin);
      if (origin->backing != model::Backing::file) continue;
      model::Origin from_start = *origin;  // a mapping may begin past the end of a good file
      from_start.offset = 0;
      const code::Located found = find(from_start);
      std::error_code ignored;
      if (found.file != nullptr) {
        files.push_back(found.file);
        in_place &=
            std::filesystem::equivalent(found.file->path, parts_.sysroot + origin->name, ignored);
      } else {
        in_place &= !std::filesystem::exists(parts_.sysroot + origin->name, ignored);
        result_.is_whole = false;
        remark(origin->name, meaning(found.missing->cause));
      }
    }
    if (in_place && parts_.sysroot.empty()) return text;
    if (in_place) {
      return text + "--pevent:sysroot " + shell_word(std::filesystem::canonical(parts_.sysroot)) +
             '\n';
    }
    folder_.add_folder("sysroot");
    std::set<const CodeFile*> copied;
    for (const CodeFile* file : files) {
      if (!copied.insert(file).second || !may_copy(*file)) continue;
      // Made absolute first, so that ".." stops at the sysroot.
      const std::string name = (std::filesystem::path("/") / file->name).lexically_normal();
      if (folder_.write("sysroot" + name, file->read(0, file->bytes.size()))) {
        result_.copies.add(parts_.code.source(*file));
      } else {
        result_.is_whole = false;
        remark(file->name, "was mapped in more than one build, and ptxed gets only one");
      }
    }
    return text + "--pevent:sysroot " + path_of("sysroot") + '\n';
  }

  bool may_copy(const CodeFile& file) {
    const code::File& source = parts_.code.source(file);
    if (rules_.in_sysroot(source)) return true;
    if (!has_run(file)) return false;
    const std::vector<const code::Use*> uses = parts_.code.uses();
    const auto use =
        std::ranges::find(uses, &file, [](const code::Use* one) { return &one->code; });
    const std::string objection = rules_.objection(**use);
    if (objection.empty()) return true;
    result_.copies.refuse(source, objection);
    result_.is_whole = false;
    return false;
  }

  bool has_run(const CodeFile& file) {
    if (!files_run_) files_run_ = files_run(recording_);
    return files_run_->contains(&file);
  }

  std::string write_vdsos(const model::Origin& origin) {
    std::string text;
    for (const Mode mode : {Mode::bits64, Mode::bits32}) {
      const CodeFile* file = find(origin, mode).file;
      if (file == nullptr) continue;
      const bool narrow = file->bytes.size() > EI_CLASS && file->bytes[EI_CLASS] == ELFCLASS32;
      const std::string name = narrow ? "vdso-ia32" : "vdso-x64";
      if (folder_.write(name + ".so", file->read(0, file->bytes.size()))) {
        result_.copies.add(parts_.code.source(*file));
        text += fmt::format("--pevent:{} {}\n", name, path_of(name + ".so"));
      }
    }
    return text;
  }

  [[nodiscard]] std::string kcore_option() const {
    if (parts_.timeline->kernel_image) std::ignore = find(*parts_.timeline->kernel_image);
    for (const code::Use* use : parts_.code.uses()) {
      if (use->code.kind == CodeFile::Kind::kernel && use->proof == code::Proof::snapshot &&
          !use->code.path.starts_with("/proc/self/")) {
        return "--pevent:kcore " + shell_word(use->code.path) + '\n';
      }
    }
    return "";
  }

  void remark(std::string_view name, std::string_view text) {
    result_.remarks.push_back(fmt::format("{}: {}", pevent::support::escape(name), text));
  }

  void remark_on_sideband() {
    if (!records_have_time()) {
      result_.remarks.emplace_back(
          "the records have no time, so ptxed applies them all at the start");
    }
    if (!parts_.reader) return;
    if (const auto info = parts_.reader->intel_pt();
        info && info->switches == pevent::SwitchSource::tracepoint) {
      result_.remarks.emplace_back(
          "switches were recorded as tracepoints, which ptxed does not follow");
    }
  }

  const Recording& recording_;
  const Recording::Parts& parts_;
  BareRecords records_;
  CopyRules rules_;
  std::optional<std::set<const CodeFile*>> files_run_;  // known once it is needed
  std::filesystem::path place_;
  pevent::support::OutputFolder folder_;
  std::vector<std::string> channels_;
  // By name and build id.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const model::Origin>> origins_;
  PtxedExport result_;
};

}  // namespace

PtxedExport export_for_ptxed(const Recording& recording, const std::string& folder) {
  return PtxedWriter(recording, folder).write();
}

}  // namespace ptsb::report
