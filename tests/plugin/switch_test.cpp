// When the perf plugin switches images.
#include "rig.hpp"

namespace ptsb::test {
namespace {

pevent::SwitchCpuWide cpu_wide(std::uint32_t other, bool out) {
  return {pevent::Pid{other}, pevent::Tid{other},
          out ? pevent::misc_bit::switch_out : std::uint16_t{}};
}

// Whether a switch that falls due at the last of the events happens there.
bool switches_at_last(std::vector<pt_event> events) {
  Rig rig;
  rig.add(Records().at(9).switches_in(2));
  events.back().tsc = 9;
  for (const pt_event& event : events) rig.offer(event);
  return !rig.switches.empty();
}

const pt_event user_tick = event_at(ptev_tick, 0, user_address);

// Whether the place after the events, which follow user mode, is user mode.
bool ends_in_user(std::vector<pt_event> events) {
  events.insert(events.begin(), user_tick);
  events.push_back(user_tick);
  return !switches_at_last(events);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(switching, Rig)

BOOST_AUTO_TEST_CASE(itrace_start_switches_even_in_user_mode) {
  add(Records().at(5).starts(1).starts(1));
  offer(user_tick);
  offer(event_at(ptev_tick, 5, user_address));
  BOOST_TEST(switches == "pid-1 ");
  BOOST_TEST(image == pt_sb_ctx_image(context(1)));
}

BOOST_AUTO_TEST_CASE(a_secondary_channel_never_switches) {
  add(Records().starts(1).switches_in(2).add(cpu_wide(3, true)).execs(4), false);
  enable_at(1);
  BOOST_TEST(!image);
  BOOST_TEST(!context(2));
}

BOOST_AUTO_TEST_CASE(exec_waits_for_the_kernel_also_after_the_last_record) {
  add(Records()
          .maps(1, 0x1000, code("a", 1))
          .starts(1)
          .at(5)
          .execs(1)
          .maps(1, 0x1000, code("b", 2)));
  enable_at(1);
  offer(event_at(ptev_tick, 5, user_address));
  offer(event_at(ptev_tick, 6, user_address));
  BOOST_TEST(tag_at(image, 0x1000) == 1);
  offer(event_without_address(ptev_disabled, 7));
  BOOST_TEST(tag_at(image, 0x1000) == 2);
}

BOOST_AUTO_TEST_CASE(only_the_newest_switch_counts_and_one_back_cancels_it) {
  add(Records().starts(1).at(2).switches_in(2).switches_in(3).at(3).switches_in(2).switches_in(3));
  enable_at(2);
  enable_at(3);
  BOOST_TEST(switches == "pid-1 pid-3 ");
}

BOOST_AUTO_TEST_CASE(the_image_is_written_only_by_a_switch) {
  add(Records().starts(1).at(2).add(pevent::Switch{pevent::misc_bit::switch_out}));
  enable_at(1);
  image = nullptr;
  enable_at(2);
  BOOST_TEST(!image);
}

BOOST_AUTO_TEST_CASE(cpu_wide_switches_name_the_next_task_on_both_sides) {
  Records records;
  records.sampled({.pid = pevent::Pid{1}, .tid = pevent::Tid{1}}).at(1).add(cpu_wide(2, true));
  records.sampled({.pid = pevent::Pid{3}, .tid = pevent::Tid{3}}).at(2).add(cpu_wide(4, false));
  add(records);
  enable_at(1);
  enable_at(2);
  BOOST_TEST(switches == "pid-2 pid-3 ");
}

BOOST_AUTO_TEST_CASE(without_a_sampled_pid_only_a_plain_switch_in_is_an_error) {
  add(Records(0)
          .add(cpu_wide(4, false))
          .add(pevent::Switch{pevent::misc_bit::switch_out})
          .switches_in(1));
  add(Records(0).switches_in(1), false);
  enable_at(0);
  BOOST_TEST(switches == "");
  BOOST_TEST(codes() == std::vector<int>{-pte_bad_config});
}

BOOST_AUTO_TEST_CASE(a_refused_switch_is_reported_and_tried_again) {
  add(Records().switches_in(1));
  switch_verdict = -pte_bad_image;
  offer(event_without_address(ptev_cbr, 1));
  BOOST_TEST(codes() == std::vector<int>{-pte_bad_image});
  BOOST_TEST(!image);
  switch_verdict = 0;
  offer(event_without_address(ptev_cbr, 2));
  BOOST_TEST(image == pt_sb_ctx_image(context(1)));
}

BOOST_AUTO_TEST_CASE(a_switch_needs_one_side_that_is_not_user_mode) {
  const pt_event kernel_tick = event_at(ptev_tick, 0, kernel_start);
  BOOST_TEST(switches_at_last({user_tick}));
  BOOST_TEST(!switches_at_last({user_tick, user_tick}));
  BOOST_TEST(switches_at_last({user_tick, kernel_tick}));
  BOOST_TEST(switches_at_last({kernel_tick, user_tick}));
}

BOOST_AUTO_TEST_CASE(an_address_decides_the_place) {
  using Fill = void (*)(pt_event&, std::uint64_t);
  const std::pair<pt_event_type, Fill> kinds[] = {
      {ptev_enabled, [](pt_event& e, std::uint64_t ip) { e.variant.enabled.ip = ip; }},
      {ptev_disabled, [](pt_event& e, std::uint64_t ip) { e.variant.disabled.ip = ip; }},
      {ptev_async_disabled,
       [](pt_event& e, std::uint64_t ip) {
         e.variant.async_disabled = {~ip, ip};
       }},
      {ptev_async_branch,
       [](pt_event& e, std::uint64_t ip) {
         e.variant.async_branch = {~ip, ip};
       }},
      {ptev_async_paging, [](pt_event& e, std::uint64_t ip) { e.variant.async_paging.ip = ip; }},
      {ptev_overflow, [](pt_event& e, std::uint64_t ip) { e.variant.overflow.ip = ip; }},
      {ptev_exec_mode, [](pt_event& e, std::uint64_t ip) { e.variant.exec_mode.ip = ip; }},
      {ptev_tsx, [](pt_event& e, std::uint64_t ip) { e.variant.tsx.ip = ip; }},
      {ptev_async_vmcs, [](pt_event& e, std::uint64_t ip) { e.variant.async_vmcs.ip = ip; }},
      {ptev_exstop, [](pt_event& e, std::uint64_t ip) { e.variant.exstop.ip = ip; }},
      {ptev_mwait, [](pt_event& e, std::uint64_t ip) { e.variant.mwait.ip = ip; }},
      {ptev_ptwrite, [](pt_event& e, std::uint64_t ip) { e.variant.ptwrite.ip = ip; }},
      {ptev_tick, [](pt_event& e, std::uint64_t ip) { e.variant.tick.ip = ip; }}};
  for (const auto& [type, fill] : kinds) {
    for (const std::uint64_t address : {kernel_start - 1, kernel_start}) {
      pt_event event = event_at(type, 0, 0);
      fill(event, address);
      BOOST_TEST(ends_in_user({event}) == (address < kernel_start), "event type " << type);
    }
  }
}

BOOST_AUTO_TEST_CASE(a_disable_without_a_destination_flips_the_place) {
  const pt_event disabled = event_without_address(ptev_disabled, 0);
  const pt_event paging = event_at(ptev_paging, 0, 0);
  BOOST_TEST(!ends_in_user({disabled}));
  BOOST_TEST(ends_in_user({disabled, disabled}));
  BOOST_TEST(!ends_in_user({paging}));
  BOOST_TEST(ends_in_user({paging, disabled}));
  BOOST_TEST(ends_in_user({event_without_address(ptev_async_paging, 0), disabled}));

  pt_event interrupted = event_without_address(ptev_async_disabled, 0);
  interrupted.variant.async_disabled.at = kernel_start;
  BOOST_TEST(ends_in_user({interrupted}));
  interrupted.variant.async_disabled.at = user_address;
  BOOST_TEST(!ends_in_user({paging, interrupted}));

  for (const pt_event& other : {event_at(ptev_cbr, 0, 0), event_without_address(ptev_tick, 0)}) {
    BOOST_TEST(!ends_in_user({other}));
    BOOST_TEST(!ends_in_user({other, disabled}));
  }
}

BOOST_AUTO_TEST_CASE(a_channel_added_late_starts_with_an_unknown_place) {
  offer(user_tick);
  add(Records().switches_in(1));
  offer(user_tick);
  BOOST_TEST(switches == "pid-1 ");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
