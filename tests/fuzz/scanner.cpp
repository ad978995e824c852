// The input is settings and raw trace. Whatever the bytes are, the scanner's packets, segments and
// events must be in order, and lie inside the trace.
#include <intel-pt.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "fuzz/support/parts.hpp"
#include "packets/scan.hpp"

namespace ptsb::test {
namespace {

void expect_of_scan(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "it is not true that %s\n", claim);
  std::abort();
}

void check_scan(const flow::Scan& scan, const flow::ScanInput& input) {
  const std::uint64_t end = input.base + input.trace.size();
  std::uint64_t offset = 0;
  for (const flow::Packet& packet : scan.packets) {
    expect_of_scan(packet.offset >= offset, "packets are in order");
    offset = packet.offset;
    expect_of_scan(offset < input.trace.size(), "packets lie inside the trace");
  }

  offset = input.base;
  const flow::Packet* unused = scan.packets.data();
  for (const flow::Segment& segment : scan.segments) {
    expect_of_scan(segment.offset >= offset, "segments are in order");
    offset = segment.offset;
    expect_of_scan(offset <= segment.end_offset && segment.end_offset <= end,
                   "segments lie inside the trace");
    if (segment.packets.empty()) continue;
    expect_of_scan(segment.packets.data() >= unused, "no two segments share a packet");
    unused = segment.packets.data() + segment.packets.size();
    expect_of_scan(unused <= scan.packets.data() + scan.packets.size(),
                   "a segment's packets are the scan's");
  }

  std::size_t segments_before = 0;
  for (const flow::TraceEvent& event : scan.events) {
    expect_of_scan(event.segments_before >= segments_before, "events are in order");
    segments_before = event.segments_before;
    expect_of_scan(segments_before <= scan.segments.size(), "events lie between segments");
    expect_of_scan(input.base <= event.offset && event.offset <= end,
                   "events lie inside the trace");
  }
}

}  // namespace
}  // namespace ptsb::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ptsb;
  test::ScannerSettings settings;
  if (size < sizeof settings) return 0;
  std::memcpy(&settings, data, sizeof settings);

  pt_config libipt;
  pt_config_init(&libipt);
  libipt.cpu = {.vendor = pcv_intel, .family = 6, .model = settings.cpu_model};
  libipt.nom_freq = settings.nominal_ratio;
  libipt.mtc_freq = settings.mtc_period;
  libipt.cpuid_0x15_eax = 1;
  libipt.cpuid_0x15_ebx = settings.tsc_per_crystal_tick;
  const flow::TraceConfig config = flow::config_from(&libipt, pevent::TimeConv{.time_mult = 1});

  // A copy of its own, so that the sanitizer sees a read past either end.
  const std::vector<std::uint8_t> trace(data + sizeof settings, data + size);
  flow::ScanInput input{.trace = trace, .size = trace.size(), .base = 0x1000};
  const std::uint64_t cut = input.base + settings.cut;
  if (settings.cut != 0 && settings.cut < trace.size()) input.cuts = {&cut, 1};
  flow::Scan scan;
  flow::scan_trace(input, config, scan);
  test::check_scan(scan, input);
  return 0;
}
