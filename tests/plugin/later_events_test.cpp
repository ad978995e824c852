// Events of a later libipt than the header may know. They have the same soname.
#include <algorithm>
#include <cstring>

#include "rig.hpp"

namespace ptsb::test {
namespace {

// A pt_event of libipt 2.1 and 2.2, on a 64-bit machine.
struct LaterEvent {
  std::uint32_t type = 0, flags = 0;
  std::uint64_t tsc = 0, lost = 0, reserved[2]{}, variant[4]{};
};
constexpr std::uint32_t ip_suppressed = 1, status_update = 2;
constexpr std::uint32_t tnt = 21, iflags = 22, sipi = 27, vmexit = 30, trig = 34, uninvented = 37;
constexpr std::size_t size_in_2_0 = 64;

struct Layout {
  std::uint32_t type;
  std::size_t word;  // of the variant, that holds the address
};
constexpr Layout layouts[] = {{20, 0}, {22, 1}, {23, 2}, {24, 0}, {25, 0},
                              {26, 0}, {28, 0}, {29, 0}, {30, 3}, {31, 0},
                              {32, 1}, {33, 0}, {34, 1}, {35, 1}, {36, 0}};

#if LIBIPT_VERSION >= 0x201
static_assert(sizeof(LaterEvent) <= sizeof(pt_event));
static_assert(ptev_tnt == tnt && ptev_iflags == iflags && ptev_sipi == sipi);
static_assert(ptev_vmexit == vmexit && ptev_uiret == 33);
static_assert(offsetof(pt_event, variant.vmexit.ip) == offsetof(LaterEvent, variant[3]));
#endif

// The other words say the opposite of the address.
LaterEvent later(Layout layout, std::uint64_t address) {
  LaterEvent event{.type = layout.type};
  std::ranges::fill(event.variant, address < kernel_start ? kernel_start : user_address);
  event.variant[layout.word] = address;
  return event;
}

// Process 1 runs in user mode, and a switch to process 2 is due from time 9.
struct InUserMode : Rig {
  InUserMode() {
    add(Records().starts(1).at(9).switches_in(2));
    enable_at(1);
  }

  // The bytes lie on the heap, so that a sanitizer sees a read past `size`.
  void offer_later(const LaterEvent& event, std::size_t size = sizeof(LaterEvent)) {
    std::vector<std::uint64_t> words(size / sizeof(std::uint64_t));
    std::memcpy(words.data(), &event, size);
    const auto* callers = reinterpret_cast<const pt_event*>(words.data());
    BOOST_REQUIRE_EQUAL(pt_sb_event(session, &image, callers, size, nullptr, 0), 0);
  }

  bool switches_at(LaterEvent event, std::size_t size = sizeof(LaterEvent)) {
    event.tsc = 9;
    offer_later(event, size);
    return switches == "pid-1 pid-2 ";
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(later_events, InUserMode)

BOOST_AUTO_TEST_CASE(their_address_decides_the_place) {
  for (const Layout layout : layouts) {
    BOOST_TEST(!InUserMode().switches_at(later(layout, user_address)), "type " << layout.type);
    BOOST_TEST(InUserMode().switches_at(later(layout, kernel_start)), "type " << layout.type);
  }
}

BOOST_AUTO_TEST_CASE(without_an_address_they_leave_the_place_as_it_is) {
  LaterEvent suppressed = later({iflags, 1}, kernel_start);
  suppressed.flags = ip_suppressed;
  const std::uint64_t high = ~std::uint64_t{0};
  for (const LaterEvent& event :
       {suppressed, later({trig, 1}, 0), later({tnt, 0}, high), later({sipi, 0}, high),
        later({uninvented, 0}, high), later({0x7fffffff, 0}, high)}) {
    InUserMode user;
    BOOST_TEST(!user.switches_at(event), "type " << event.type);
    user.offer(event_without_address(ptev_disabled, 9));
    BOOST_TEST(user.switches == "pid-1 pid-2 ");

    InUserMode kernel;
    kernel.offer(event_at(ptev_tick, 2, kernel_start));
    kernel.offer_later(event);
    kernel.offer(event_at(ptev_tick, 9, user_address));
    BOOST_TEST(kernel.switches == "pid-1 pid-2 ", "type " << event.type);
  }
}

BOOST_AUTO_TEST_CASE(an_address_that_the_callers_size_cuts_off_is_not_read) {
  BOOST_TEST(!switches_at(later({vmexit, 3}, kernel_start), size_in_2_0));

  InUserMode kernel;
  kernel.offer(event_at(ptev_tick, 2, kernel_start));
  kernel.offer_later(later({vmexit, 3}, user_address), size_in_2_0);
  kernel.offer(event_at(ptev_tick, 9, user_address));
  BOOST_TEST(kernel.switches == "pid-1 pid-2 ");
}

BOOST_AUTO_TEST_CASE(a_disable_repeated_at_a_psb_does_not_lead_back_to_user_mode) {
  offer(event_without_address(ptev_disabled, 2));
  offer_later({.type = ptev_disabled, .flags = ip_suppressed | status_update, .tsc = 3});
  offer(event_at(ptev_enabled, 9, user_address));
  BOOST_TEST(switches == "pid-1 pid-2 ");
}

BOOST_AUTO_TEST_CASE(an_enable_repeated_at_a_psb_stays_in_user_mode) {
  BOOST_TEST(!switches_at({.type = ptev_enabled, .flags = status_update, .variant = {page}}));
}

BOOST_AUTO_TEST_CASE(a_plugin_can_read_a_whole_later_event) {
  LaterEvent seen;
  pt_sb_decoder_config plugin{.size = sizeof plugin, .priv = &seen};
  plugin.fetch = [](pt_sb_session*, std::uint64_t* tsc, void*) {
    *tsc = UINT64_MAX;
    return 0;
  };
  plugin.apply = [](pt_sb_session*, pt_image**, const pt_event* event, void* copy) {
    std::memcpy(copy, event, sizeof(LaterEvent));
    return 0;
  };
  BOOST_REQUIRE_EQUAL(pt_sb_alloc_decoder(session, &plugin), 0);
  BOOST_REQUIRE_EQUAL(pt_sb_init_decoders(session), 0);

  const LaterEvent event = later({vmexit, 3}, user_address);
  offer_later(event);
  BOOST_TEST(seen.variant[3] == user_address);
  const auto* callers = reinterpret_cast<const pt_event*>(&event);
  BOOST_TEST(pt_sb_event(session, &image, callers, size_in_2_0, nullptr, 0) == 0);
  BOOST_TEST(seen.variant[3] == 0U);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
