#include "synth/session.hpp"

#include <algorithm>
#include <bit>

#include "synth/impossible.hpp"
#include "synth/sched_switch.hpp"

namespace ptsb::synth {
namespace {

constexpr std::uint32_t intel_pt_pmu = 8;
constexpr std::uint64_t software_dummy = 9;
constexpr std::uint64_t read_id_and_lost = 0x14;
constexpr std::uint32_t max_cpus = 4096;
// Event ids are declared before any thread is known, so per-thread buffers share this many.
constexpr std::uint32_t thread_ids = 256;
constexpr std::uint32_t max_sample_size = 60 * 1024;

// The layout of the intel_pt event's config, which is that of IA32_RTIT_CTL.
namespace config_bit {
constexpr std::uint64_t pt = 1, cyc = 1U << 1, fup_on_ptw = 1U << 5, mtc = 1U << 9, tsc = 1U << 10,
                        noretcomp = 1U << 11, ptw = 1U << 12, branch = 1U << 13, notnt = 1ULL << 55;
constexpr unsigned mtc_period_shift = 14, psb_period_shift = 24;
}  // namespace config_bit

void require(bool condition, const char* rule) {
  if (!condition) throw Impossible(rule);
}

void check_options(const Options& options) {
  require(options.cpus >= 1 && options.cpus <= max_cpus, "there must be 1 to 4096 CPUs");
  require(options.mtc_period <= 15, "the MTC period is at most 15");
  require(options.psb_period >= 64, "the PSB period is at least 64 bytes");
  require(options.watermark >= 64, "the watermark is at least 64 bytes");
  require(options.filters.size() <= 4, "a processor has at most four address filters");
  require(options.clock.usable(), "the clock does not convert between time and TSC");
  require(options.cpu.nominal_ratio != 0, "the nominal ratio is 0");
  require(options.cpu.tsc_per_crystal_tick >= 1 && options.cpu.tsc_per_crystal_tick <= 512,
          "a crystal tick has 1 to 512 TSC ticks");
  require(options.sample_size <= max_sample_size, "a sample holds at most 60 KiB of trace");
  require(options.sample_size == 0 || options.snapshot_size == 0,
          "trace goes into snapshots or into samples, not both");
  require(options.sample_size == 0 || options.mode != Mode::per_thread,
          "trace in samples needs a buffer for each CPU");
  require(
      options.mode != Mode::per_thread || (options.switches != pevent::SwitchSource::cpu_wide &&
                                           options.switches != pevent::SwitchSource::tracepoint),
      "the switches of a whole CPU need a buffer for each CPU");
}

pevent::SwitchSource default_switches(Mode mode) {
  using pevent::SwitchSource;
  if (mode == Mode::per_thread) return SwitchSource::none;
  return mode == Mode::cpu_wide ? SwitchSource::cpu_wide : SwitchSource::per_task;
}

std::uint64_t trace_event_config(const Options& options) {
  std::uint64_t config = config_bit::pt | config_bit::branch | config_bit::ptw;
  if (options.ptwrite_addresses) config |= config_bit::fup_on_ptw;
  if (!options.return_compression) config |= config_bit::noretcomp;
  if (!options.tnt) config |= config_bit::notnt;
  if (options.timing >= Timing::tsc) config |= config_bit::tsc;
  if (options.timing >= Timing::cyc) config |= config_bit::cyc;
  if (options.timing >= Timing::mtc) {
    config |= config_bit::mtc | std::uint64_t{options.mtc_period} << config_bit::mtc_period_shift;
  }
  // The period is 2^(n + 11) bytes.
  const std::uint64_t psb = std::min<std::uint64_t>(std::bit_width(options.psb_period >> 12), 15);
  return config | psb << config_bit::psb_period_shift;
}

std::string filter_text(const std::vector<Filter>& filters) {
  std::string text;
  for (const Filter& filter : filters) {
    if (!text.empty()) text += ',';
    text += filter.stops ? "tracestop " : "filter ";
    text += pevent::support::hex(filter.start) + '/' + pevent::support::hex(filter.size);
    if (!filter.file.empty()) text += '@' + filter.file;
  }
  return text;
}

}  // namespace

Session::Session(const Options& options)
    : options_(options),
      switches_(options.switches.value_or(default_switches(options.mode))),
      ids_per_event_(options.mode == Mode::per_thread ? thread_ids : options.cpus) {
  namespace flag = pevent::attr_flag;
  namespace bit = pevent::sample_bit;
  using pevent::SwitchSource;
  check_options(options);

  const std::string levels = options.kernel ? "" : "u";
  const bool overwrites = options.snapshot_size != 0 || options.sample_size != 0;
  const auto watermark =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(options.watermark, UINT32_MAX));
  add_event(Source::trace, "intel_pt//" + levels,
            {.type = intel_pt_pmu,
             .config = trace_event_config(options),
             .flags = flag::disabled,
             .aux_watermark = overwrites ? 0 : watermark});
  if (options.sample_size != 0) {
    add_event(Source::sampling, options.kernel ? "cycles" : "cycles:u",
              {.type = pevent::event_type::hardware,
               .sample_type = bit::aux,
               .aux_sample_size = options.sample_size});
  }
  std::uint64_t tracks = flag::mmap | flag::mmap2 | flag::comm | flag::comm_exec | flag::task |
                         flag::ksymbol | flag::bpf_event | flag::text_poke;
  if (options.mode != Mode::cpu_wide) tracks |= flag::disabled;
  if (options.build_ids_in_mappings) tracks |= flag::build_id;
  if (switches_ != SwitchSource::none && switch_source() == Source::tracking) {
    tracks |= flag::context_switch;
  }
  add_event(Source::tracking, "dummy:u",
            {.type = pevent::event_type::software, .config = software_dummy, .flags = tracks});
  if (switches_ == SwitchSource::tracepoint) {
    add_event(Source::scheduler, "sched:sched_switch",
              {.type = pevent::event_type::tracepoint,
               .config = sched_switch_id,
               .sample_type = bit::raw | bit::period});
  } else if (switch_source() == Source::scheduler) {
    add_event(Source::scheduler, "dummy:u",
              {.type = pevent::event_type::software,
               .config = software_dummy,
               .flags = flag::context_switch});
  }
}

// An event that follows tasks cannot see the switches of a whole CPU.
Session::Source Session::switch_source() const {
  const bool needs_own_event =
      switches_ == pevent::SwitchSource::tracepoint ||
      (switches_ == pevent::SwitchSource::cpu_wide && options_.mode != Mode::cpu_wide);
  return needs_own_event ? Source::scheduler : Source::tracking;
}

std::uint64_t Session::id(Source source, std::uint32_t buffer) const {
  return 1 + std::uint64_t{pevent::raw(source)} * ids_per_event_ + buffer % ids_per_event_;
}

pevent::IdIndex Session::id_index(std::uint32_t buffer, Cpu cpu, Tid tid) const {
  const auto widened = [](auto id) {
    return static_cast<std::uint64_t>(static_cast<std::int32_t>(id));
  };
  pevent::IdIndex index;
  for (const pevent::Event& event : events_) {
    index.entries.push_back(
        {event.ids[buffer % ids_per_event_], buffer, widened(cpu), widened(tid)});
  }
  return index;
}

void Session::write_preamble(pevent::Writer& writer, Enabled enabled) const {
  namespace flag = pevent::attr_flag;
  const bool on_exec = enabled == Enabled::on_exec && options_.mode != Mode::cpu_wide;
  for (pevent::Event event : events_) {
    if (on_exec && (event.attr.flags & flag::disabled) != 0)
      event.attr.flags |= flag::enable_on_exec;
    writer.add_event(event);
  }
  if (options_.pipe) write_features(writer, {});
  const pevent::TimeConv& clock = options_.clock;
  const std::string filter = filter_text(options_.filters);
  writer.write(clock);
  writer.write(
      pevent::IntelPtInfo{.pmu_type = intel_pt_pmu,
                          .time_shift = clock.time_shift,
                          .time_mult = clock.time_mult,
                          .time_zero = clock.time_zero,
                          .cap_user_time_zero = 1,
                          .tsc_mask = config_bit::tsc,
                          .noretcomp_mask = config_bit::noretcomp,
                          .switches = switches_,
                          .snapshot_mode = options_.snapshot_size != 0,
                          .per_cpu_mmaps = options_.mode != Mode::per_thread,
                          .mtc_mask = config_bit::mtc,
                          .mtc_period_mask = std::uint64_t{0xf} << config_bit::mtc_period_shift,
                          .tsc_ctc_numerator = std::uint64_t{options_.cpu.tsc_per_crystal_tick} * 2,
                          .tsc_ctc_denominator = 2,
                          .cyc_mask = config_bit::cyc,
                          .max_nonturbo_ratio = options_.cpu.nominal_ratio,
                          .filter = filter});
}

void Session::write_features(pevent::Writer& writer, std::vector<pevent::BuildId> build_ids) const {
  const CpuModel& cpu = options_.cpu;
  const std::string cpuid = "GenuineIntel," + std::to_string(cpu.family) + ',' +
                            std::to_string(cpu.model) + ',' + std::to_string(cpu.stepping);
  pevent::Features features{
      .build_ids = std::move(build_ids),
      .hostname = "synthetic",
      .version = version_mark,
      .arch = "x86_64",
      .nr_cpus = pevent::Features::CpuCount{options_.cpus, options_.cpus},
      .cpu_description = "Simulated processor with Intel PT",
      .cpuid = cpuid,
      .pmu_mappings = {{pevent::event_type::software, "software"}, {intel_pt_pmu, "intel_pt"}}};
  if (options_.sample_size != 0) features.groups = {{"{anon_group}", 0, 2}};
  const Code formats =
      switches_ == pevent::SwitchSource::tracepoint ? sched_switch_tracing_data() : Code{};
  features.tracing_data = formats;
  writer.set_features(features);
}

void Session::add_event(Source source, std::string name, pevent::Attribute attr) {
  namespace flag = pevent::attr_flag;
  namespace bit = pevent::sample_bit;
  const bool per_thread = options_.mode == Mode::per_thread;
  attr.sample_period = 1;
  attr.sample_type |= bit::ip | bit::tid | bit::identifier;
  if (options_.timed_records.value_or(!per_thread)) attr.sample_type |= bit::time;
  if (!per_thread) attr.sample_type |= bit::cpu;
  attr.read_format = read_id_and_lost;
  attr.flags |= flag::sample_id_all;
  if (!per_thread) attr.flags |= flag::inherit;
  if (source != Source::trace) attr.flags |= flag::exclude_guest;
  const bool is_dummy = attr.type == pevent::event_type::software;
  if (is_dummy || (!options_.kernel && attr.type != pevent::event_type::tracepoint)) {
    attr.flags |= flag::exclude_kernel | flag::exclude_hv;
  }
  layouts_[static_cast<std::size_t>(source)] = attr.layout();
  events_.push_back({.attr = std::move(attr), .name = std::move(name)});
  for (std::uint32_t buffer = 0; buffer < ids_per_event_; ++buffer) {
    events_.back().ids.push_back(id(source, buffer));
  }
}

}  // namespace ptsb::synth
