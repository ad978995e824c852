// Our scanner and walker against libipt's own decoders, which get the raw trace and nothing of
// ours.
#include <fmt/format.h>

#include <boost/test/unit_test.hpp>
#include <cstring>

#include "packets/parse.hpp"
#include "programs.hpp"
#include "support/random/dice.hpp"
#include "support/random/programs.hpp"
#include "support/random/stories.hpp"

namespace ptsb::test {
namespace {

// One thread that wanders through a random program, and meets every rare packet that a story has.
synth::Output wandering(std::uint64_t seed, const synth::Mapping& program) {
  synth::Options options = random_options(seed);
  options.mode = synth::Mode::per_thread;
  options.switches.reset();
  options.kernel = false;
  options.snapshot_size = options.sample_size = 0;
  const Layout layout;
  Story story(options);
  synth::Thread thread = story.launches(100, "a").maps(program);
  thread.maps(random_library(seed, layout, true));
  Dice dice(seed);
  for (int turn = 0; turn < 30; ++turn) {
    thread.wanders(1 + dice.below(60), layout.leaves());
    if (dice.one_in(4)) thread.interrupted();
    if (dice.one_in(6)) thread.naps(6, 500);
    if (dice.one_in(6)) thread.changes_frequency(static_cast<std::uint8_t>(8 + dice.below(30)));
  }
  thread.exits();
  return story.finish();
}

int read_code(std::uint8_t* out, std::size_t size, const pt_asid*, std::uint64_t ip, void* all) {
  for (const synth::Mapping& mapping : *static_cast<std::vector<synth::Mapping>*>(all)) {
    const std::uint64_t offset = ip - raw(mapping.address.value);
    if (offset >= mapping.code.size()) continue;
    size = std::min(size, mapping.code.size() - offset);
    std::memcpy(out, mapping.code.data() + offset, size);
    return static_cast<int>(size);
  }
  return -pte_nomap;
}

std::string text_of(const pt_event& event) {
  const auto& all = event.variant;
  if (event.status_update != 0) return "";
  if (event.type == ptev_ptwrite) return fmt::format("ptwrite={:x} ", all.ptwrite.payload);
  if (event.type == ptev_async_disabled)
    return fmt::format("interrupt:{:x} ", all.async_disabled.at);
  if (event.type == ptev_exstop) return "execution_stopped ";
  if (event.type != ptev_tsx || all.tsx.aborted != 0) return "";
  return all.tsx.speculative != 0 ? "transaction_begin " : "transaction_commit ";
}

std::string text_of(const Event& event) {
  using enum Event::Kind;
  if (event.kind == ptwrite) return fmt::format("ptwrite={:x} ", event.value);
  if (event.kind == interrupt) return fmt::format("interrupt:{:x} ", raw(*event.from));
  const bool is_compared = event.kind == execution_stopped || event.kind == transaction_begin ||
                           event.kind == transaction_commit;
  return is_compared ? fmt::format("{} ", name(event.kind)) : "";
}

struct Followed {
  Addresses flow;
  std::string events;
};

Followed follow_with_libipt(const synth::Output& output, std::vector<synth::Mapping> code) {
  const pt_config config = output.trace_config(0);
  const std::unique_ptr<pt_insn_decoder, decltype(&pt_insn_free_decoder)> decoder(
      pt_insn_alloc_decoder(&config), pt_insn_free_decoder);
  pt_image_set_callback(pt_insn_get_image(decoder.get()), read_code, &code);
  Followed followed;
  int status = pt_insn_sync_forward(decoder.get());
  while (status >= 0 && (status & (pts_eos | pts_event_pending)) != pts_eos) {
    if ((status & pts_event_pending) != 0) {
      pt_event event{};
      status = pt_insn_event(decoder.get(), &event, sizeof event);
      if (status >= 0) followed.events += text_of(event);
    } else {
      pt_insn instruction{};
      status = pt_insn_next(decoder.get(), &instruction, sizeof instruction);
      if (instruction.iclass != 0) followed.flow.push_back(instruction.ip);
    }
  }
  BOOST_TEST((status >= 0 || status == -pte_eos), pt_errstr(pt_errcode(status)));
  return followed;
}

// The size of the packet that the bytes start with; 0 if libipt knows none.
std::size_t size_by_libipt(synth::Code bytes) {
  const synth::Code sync = hex("02820282028202820282028202820282");
  bytes.insert(bytes.begin(), sync.begin(), sync.end());
  pt_config config;
  pt_config_init(&config);
  config.begin = bytes.data();
  config.end = bytes.data() + bytes.size();
  const std::unique_ptr<pt_packet_decoder, decltype(&pt_pkt_free_decoder)> decoder(
      pt_pkt_alloc_decoder(&config), pt_pkt_free_decoder);
  pt_pkt_sync_set(decoder.get(), sync.size());
  pt_packet packet{};
  return static_cast<std::size_t>(std::max(pt_pkt_next(decoder.get(), &packet, sizeof packet), 0));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(against_libipt)

BOOST_AUTO_TEST_CASE(random_traces_give_the_same_addresses_and_events) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    const synth::Mapping program = random_program(seed, {}, true);
    const synth::Output output = wandering(seed, program);
    BOOST_TEST_CONTEXT(describe(output.options)) {
      const Followed theirs = follow_with_libipt(output, {program, random_library(seed, {}, true)});
      const Decoded ours = decode(Saved(output).open(), {});
      std::string events;
      for (const Event& event : ours.events) events += text_of(event);
      BOOST_TEST(theirs.flow.size() > 100U);
      BOOST_TEST((ours.flow(100) == theirs.flow));
      BOOST_TEST(events == theirs.events);
    }
  }
}

BOOST_AUTO_TEST_CASE(every_packet_that_libipt_knows_has_the_same_size) {
  Dice dice(1);
  std::size_t known = 0;
  for (unsigned opcodes = 0; opcodes <= 0xffff; ++opcodes) {
    synth::Code bytes{static_cast<std::uint8_t>(opcodes >> 8), static_cast<std::uint8_t>(opcodes)};
    while (bytes.size() < 20) bytes.push_back(static_cast<std::uint8_t>(dice.below(256)));
    const std::size_t theirs = size_by_libipt(bytes);
    const RawPacket ours = flow::PacketParser(0).next(bytes);
    constexpr unsigned tma = 0x0273;  // libipt does not look at its reserved bits
    if (theirs == 0 || opcodes == tma) continue;
    ++known;
    if (ours.size != theirs)
      BOOST_ERROR(fmt::format("{:04x}: {} and not {}", opcodes, ours.size, theirs));
  }
  BOOST_TEST(known > 50'000U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
