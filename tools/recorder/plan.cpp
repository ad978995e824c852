#include "recorder/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace ptsb::recorder {
namespace {

constexpr std::uint64_t kib = 1024, mib = 1024 * kib;
// The sideband buffer has a page of its own before it.
constexpr std::uint64_t header_page = 4 * kib;
constexpr std::uint64_t least_buffer = 16 * kib, least_sideband = 64 * kib;
constexpr const char* how_to_lock_more =
    "run as root, raise `ulimit -l`, or set kernel.perf_event_paranoid=-1";

std::string size_text(std::uint64_t bytes) {
  return bytes % mib == 0 ? fmt::format("{}M", bytes / mib) : fmt::format("{}K", bytes / kib);
}

// The first word that is one of these options, with or without its value.
std::string find_option(const Words& words, std::initializer_list<std::string_view> options) {
  for (const std::string& word : words) {
    for (const std::string_view option : options) {
      const bool is_short = option[1] != '-';
      if (option == word.substr(0, is_short ? 2 : word.find('='))) return std::string(option);
    }
  }
  return "";
}

std::string no_right(const char* what, int paranoia, int needed) {
  return fmt::format(
      "you have no right to trace {}, since kernel.perf_event_paranoid is {}; run as root, or "
      "`sudo sysctl kernel.perf_event_paranoid={}`",
      what, paranoia, needed);
}

void choose_buffers(const Wishes& wishes, const Machine& machine, Plan& plan) {
  const std::uint64_t lockable = machine.may_lock_memory ? UINT64_MAX : machine.lockable_per_cpu;
  const std::uint64_t largest =
      std::bit_floor(lockable - std::min(lockable, header_page + least_sideband));
  // The buffers are pinned, and each CPU has its own.
  const std::uint64_t modest =
      std::clamp(std::bit_floor(machine.memory / 16 / machine.cpus), mib, 64 * mib);
  plan.trace_buffer = std::max(
      wishes.buffer ? std::bit_ceil(*wishes.buffer) : std::min(modest, largest), least_buffer);
  if (plan.trace_buffer > largest) {
    throw Obstacle(fmt::format(
        "you have no right to lock {} of trace buffer for each of {} CPUs, but only {}; {}",
        size_text(plan.trace_buffer), machine.cpus, size_text(largest), how_to_lock_more));
  }
  if (machine.memory != 0 && plan.trace_buffer > machine.memory / 2 / machine.cpus) {
    throw Obstacle(
        fmt::format("{} for each of {} CPUs is more than half of this machine's memory; name less",
                    size_text(plan.trace_buffer), machine.cpus));
  }
  plan.may_grow = plan.trace_buffer < largest;
  plan.sideband_buffer = std::min(std::clamp(plan.trace_buffer / 16, 512 * kib, 8 * mib),
                                  std::bit_floor(lockable - plan.trace_buffer - header_page));
}

std::string choose_event(const Wishes& wishes, const Machine& machine, Plan& plan) {
  Words terms;
  if (wishes.fine_time && machine.has_cyc) terms.emplace_back("cyc");
  if (wishes.fine_time && !machine.has_cyc)
    plan.remarks.emplace_back("this processor has no CYC packets, so --fine-time has no effect");
  // Nothing before a ring's first PSB can be decoded, and by default they are 16 KiB apart.
  if (wishes.ring && plan.trace_buffer <= 256 * kib && machine.has_short_psb_period)
    terms.emplace_back("psb_period=0");
  for (const std::string& term : wishes.terms) {
    const std::string name = term.substr(0, term.find('='));
    if (!machine.terms.contains(name)) {
      throw Obstacle(fmt::format("this kernel's Intel PT has no term '{}'; it has {}", name,
                                 fmt::join(machine.terms, ", ")));
    }
    std::erase_if(terms, [&](const std::string& ours) { return ours.starts_with(name + '='); });
    terms.push_back(term);
  }
  return fmt::format("intel_pt/{}/{}", fmt::join(terms, ","), wishes.kernel ? "" : "u");
}

}  // namespace

Plan make_plan(const Wishes& wishes, Machine machine, const Perf& perf) {
  // A perf that was built outside a kernel tree may name no release.
  const auto perf_is_from = [&](Release first) {
    return perf.release == Release{} || perf.release >= first;
  };
  if (!perf_is_from({5, 9})) {
    throw Obstacle(fmt::format(
        "perf {}.{} is too old; install 5.9 or later, or run `perf record -e intel_pt//u -- "
        "COMMAND` and then `ptsb pack`",
        perf.release.first, perf.release.second));
  }
  grant(machine, perf.capabilities);
  // perf would trace user code alone, and go on. It reports any other lack of rights itself.
  if (wishes.kernel && machine.paranoia > 1 && !machine.may_monitor)
    throw Obstacle(no_right("the kernel", machine.paranoia, 1) + ", or leave out --kernel");

  Plan plan;
  plan.is_ring = wishes.ring;
  plan.can_ping = perf_is_from({5, 12});
  plan.names_cpus = !find_option(wishes.perf_options, {"-a", "--all-cpus", "-C", "--cpu"}).empty();
  plan.has_filter = !find_option(wishes.perf_options, {"--filter"}).empty();
  choose_buffers(wishes, machine, plan);
  plan.options = {"-e", choose_event(wishes, machine, plan), "-m",
                  size_text(plan.sideband_buffer) + ',' + size_text(plan.trace_buffer)};
  if (wishes.ring) plan.options.emplace_back("-Se");
  if (perf_is_from({5, 12}) && machine.linux_release >= Release{5, 12})
    plan.options.emplace_back("--buildid-mmap");
  if (!wishes.kernel) {
    // Watching for BPF programs delays perf's end by up to a second.
    plan.options.emplace_back("--no-bpf-event");
  } else if (machine.may_read_kcore) {
    plan.options.emplace_back("--kcore");
  } else {
    plan.remarks.emplace_back(
        "/proc/kcore cannot be read, so the kernel's code will be missing; that takes root, and a "
        "kernel that is not locked down");
  }
  if (wishes.kernel && wishes.ring) {
    plan.remarks.emplace_back(
        "the kernel's work after a crash fills the ring too; leave room for it, and turn core "
        "files off");
  }
  plan.options.insert(plan.options.end(), wishes.perf_options.begin(), wishes.perf_options.end());
  return plan;
}

std::string reserved_option(const Words& perf_options) {
  return find_option(perf_options,
                     {"-o", "--output", "-p", "--pid", "-t", "--tid", "--control", "-D", "--delay",
                      "--switch-output", "--timestamp-filename", "--"});
}

std::string why_perf_failed(const Plan& plan, const Machine& machine, const std::string& said) {
  const auto mentions = [&](const char* text) { return said.find(text) != std::string::npos; };
  if (mentions("error mapping pages") || mentions("failed to mmap")) {
    return fmt::format(
        "perf could not lock {} of trace buffer for each CPU, perhaps since another recording has "
        "your share; name a smaller {}, or {}",
        size_text(plan.trace_buffer), plan.is_ring ? "--last" : "--buffer", how_to_lock_more);
  }
  // Where perf may open no event, it takes the kernel to be too old for --buildid-mmap.
  const bool was_denied = mentions("perf_event_paranoid") || mentions("No permission") ||
                          mentions("no support to record build id");
  if (!was_denied) return "perf could not record, and says:\n" + said;
  if (!machine.may_monitor && plan.names_cpus && machine.paranoia > 0)
    return no_right("every process", machine.paranoia, 0);
  if (!machine.may_monitor && machine.paranoia > 2)
    return no_right("programs", machine.paranoia, 2);
  return "you have no right to trace this process. Another user's or a set-user-ID one takes root, "
         "and a container needs CAP_PERFMON and a policy that allows perf_event_open";
}

std::string advice(GapCause cause, const Plan& plan) {
  const std::string option = plan.is_ring ? "--last" : "--buffer";
  switch (cause) {
    case GapCause::trace_truncated:
    case GapCause::trace_missing:
      return fmt::format(
          "Record with {} {}{}{}.", option, size_text(4 * plan.trace_buffer),
          plan.may_grow ? "" : fmt::format(" (for which {})", how_to_lock_more),
          plan.is_ring ? "" : ", to a faster disk, or only the end with --last SIZE");
    case GapCause::sideband_lost:
      return fmt::format(
          "Record with --perf '-m {},{}'. With -p, a child that is born while perf attaches has "
          "this gap too.",
          size_text(4 * plan.sideband_buffer), size_text(plan.trace_buffer));
    case GapCause::overflow:
      return "Trace less: leave out --fine-time, add --terms mtc_period=9, or pass a filter with "
             "--perf \"--filter 'filter FUNCTION @ FILE'\".";
    case GapCause::return_lost:
      return "Mend the earlier gap, or record with --terms noretcomp.";
    case GapCause::over_limit:
      return "Record with --terms psb_period=3.";
    case GapCause::kernel_missing:
      return "Record as root, or leave out --kernel.";
    default:
      return "";
  }
}

}  // namespace ptsb::recorder
