// Runs one of libipt's decoders over a buffer with a ready session, up to the first error.
#pragma once

#include <algorithm>
#include <map>

#include "plugin/events.hpp"
#include "stories.hpp"

namespace ptsb::test {

using Steps = std::vector<std::pair<std::uint32_t, std::uint64_t>>;  // tid and address

inline Steps steps_in(const synth::Output& output, const ptsb_recording& recording,
                      std::size_t index) {
  ptsb_buffer buffer{sizeof buffer};
  BOOST_REQUIRE_EQUAL(ptsb_recording_buffer(&recording, index, &buffer), 0);
  Steps steps;
  for (const synth::Executed& step : output.executed) {
    if (raw(step.cpu) == buffer.cpu || raw(step.tid) == buffer.tid) {
      steps.emplace_back(raw(step.tid), raw(step.address));
    }
  }
  return steps;
}

// Empty if there is a gap, after which libipt and ptsb go on in different places.
inline Steps reconstructed(const ptsb_recording& recording, std::size_t index,
                           std::vector<bool>* doubts = nullptr) {
  const ptsb_flow_options options{.size = sizeof options, .jobs = 1};
  ptsb_flow* flow = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_flow_alloc(&flow, &recording, &options), 0);
  Steps steps;
  bool whole = true;
  for (ptsb_item item{sizeof item}; ptsb_flow_next(flow, &item) == 0;) {
    whole &= item.kind != ptsb_item_gap;
    for (const std::uint8_t length :
         std::span(item.lengths, item.buffer == index ? item.count : 0)) {
      steps.emplace_back(item.tid, std::exchange(item.address, item.address + length));
      if (doubts != nullptr) doubts->push_back(item.doubt != nullptr);
    }
  }
  ptsb_flow_free(flow);
  return whole ? steps : Steps();
}

// What the caller does for the session.
struct Habits {
  bool offsets = true;
  bool ticks = false;
  bool counts = false;
  bool blocks = false;  // steps then have no address
};

class Followed {
 public:
  Followed(const ptsb_recording& recording, std::size_t index, Habits habits) : habits_(habits) {
    pt_config config;
    pt_config_init(&config);
    BOOST_REQUIRE_EQUAL(ptsb_recording_config(&recording, index, &config), 0);
    BOOST_REQUIRE_EQUAL(ptsb_recording_session(&recording, index, nullptr, &session_), 0);
    const auto note = [](int code, const char* file, std::uint64_t, void* self) {
      static_cast<Followed*>(self)->notices[code] = file;
      return 0;
    };
    pt_sb_notify_error(session_, note, this);
    if (habits.counts) ptsb_session_advance(session_, &image_, 0, 0);
    habits.blocks ? decode_blocks(config) : decode_instructions(config);
    pt_sb_free(session_);
  }

  [[nodiscard]] bool doubted() const { return std::ranges::count(doubts, true) != 0; }

  int status = 0;
  Steps steps;
  std::vector<bool> doubts;  // for each step
  std::string programs;
  std::map<int, std::string> notices;

 private:
  void decode_instructions(pt_config config) {
    config.flags.variant.insn.enable_tick_events = habits_.ticks ? 1 : 0;
    pt_insn_decoder* decoder = pt_insn_alloc_decoder(&config);
    for (status = pt_insn_sync_forward(decoder); goes_on(); pt_insn_set_image(decoder, image_)) {
      if (take_event(decoder, pt_insn_get_offset, pt_insn_event)) continue;
      pt_insn instruction{};
      status = pt_insn_next(decoder, &instruction, sizeof instruction);
      if (instruction.iclass != 0) take_code(instruction.ip, 1);
    }
    pt_insn_free_decoder(decoder);
  }

  void decode_blocks(pt_config config) {
    config.flags.variant.block.end_on_call = config.flags.variant.block.end_on_jump = 1;
    pt_block_decoder* decoder = pt_blk_alloc_decoder(&config);
    for (status = pt_blk_sync_forward(decoder); goes_on(); pt_blk_set_image(decoder, image_)) {
      if (take_event(decoder, pt_blk_get_offset, pt_blk_event)) continue;
      pt_block block{};
      status = pt_blk_next(decoder, &block, sizeof block);
      if (block.ninsn != 0) take_code(block.ip, block.ninsn);
    }
    pt_blk_free_decoder(decoder);
  }

  bool goes_on() {
    constexpr std::size_t runaway = 1'000'000;
    if (status >= 0 && (status & (pts_eos | pts_event_pending)) == pts_eos) status = -pte_eos;
    return status >= 0 && steps.size() < runaway;
  }

  // False if none is pending.
  bool take_event(auto* decoder, auto get_offset, auto get_event) {
    if ((status & pts_event_pending) == 0) return false;
    pt_event event;
    std::uint64_t offset = 0;
    get_offset(decoder, &offset);
    status = get_event(decoder, &event, sizeof event);
    if (status < 0) return true;
    tell(event, offset);
    // From 2.1 on, libipt also says at each PSB that tracing is still enabled.
    if (plugin::type_of(event) == ptev_exec_mode && event.status_update != 0) {
      const std::uint64_t address = event.variant.exec_mode.ip;
      event.type = ptev_enabled;
      event.variant.enabled = {address};
      tell(event, offset);
    }
    return true;
  }

  void tell(const pt_event& event, std::uint64_t offset) {
    habits_.offsets
        ? ptsb_session_event(session_, &image_, &event, sizeof event, offset, nullptr, 0)
        : pt_sb_event(session_, &image_, &event, sizeof event, nullptr, 0);
  }

  void take_code(std::uint64_t address, std::size_t count) {
    ptsb_task task{sizeof task, 0, 0, ""};
    ptsb_mapping code{.size = sizeof code, .name = ""};
    ptsb_session_task(session_, &task);
    ptsb_session_mapping(session_, address, &code);
    steps.insert(steps.end(), count, {task.tid, habits_.blocks ? 0 : address});
    doubts.resize(steps.size(), task.doubt != nullptr);
    const std::string now = std::string(task.comm) + ':' + code.name + ' ';
    if (!programs.ends_with(now)) programs += now;
    if (habits_.counts) ptsb_session_advance(session_, &image_, address, count);
  }

  Habits habits_;
  pt_sb_session* session_ = nullptr;
  pt_image* image_ = nullptr;
};

}  // namespace ptsb::test
