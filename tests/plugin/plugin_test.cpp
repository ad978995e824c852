// The order and the arguments of a plugin's callbacks, and the size gates.
#include <cstring>

#include "rig.hpp"

namespace ptsb::test {
namespace {

// Logs "a5" when plugin a applies its record of time 5, and "a." for any other offer.
struct Scripted {
  char name = 'a';
  std::vector<std::uint64_t> times;
  std::string* log = nullptr;
  int last_fetch = -pte_eos, apply_result = 0, print_result = 0;
  std::size_t fetched = 0;
  int freed = 0;
  bool got_image = false;

  pt_sb_decoder_config config(bool primary = true) {
    pt_sb_decoder_config made{.size = sizeof made, .priv = this, .primary = primary};
    made.fetch = [](pt_sb_session*, std::uint64_t* tsc, void* priv) {
      auto& self = *static_cast<Scripted*>(priv);
      if (++self.fetched > self.times.size()) return self.last_fetch;
      *tsc = self.times[self.fetched - 1];
      return 0;
    };
    made.apply = [](pt_sb_session*, pt_image** image, const pt_event* event, void* priv) {
      auto& self = *static_cast<Scripted*>(priv);
      const bool due = self.fetched <= self.times.size() && self.time() <= event->tsc;
      *self.log += self.name + (due ? std::to_string(self.time()) : ".") + ' ';
      self.got_image = image != nullptr;
      return self.apply_result;
    };
    made.print = [](pt_sb_session*, FILE*, std::uint32_t flags, void* priv) {
      auto& self = *static_cast<Scripted*>(priv);
      *self.log +=
          self.name + ("p" + std::to_string(self.time())) + '/' + std::to_string(flags) + ' ';
      return self.print_result;
    };
    made.dtor = [](void* priv) { ++static_cast<Scripted*>(priv)->freed; };
    return made;
  }
  [[nodiscard]] std::uint64_t time() const { return times[fetched - 1]; }
};

struct TwoPlugins {
  std::string log;
  Scripted a{'a', {}, &log}, b{'b', {}, &log};
  Rig rig;

  void start() {
    for (const auto& config : {a.config(true), b.config(false)}) {
      BOOST_REQUIRE_EQUAL(pt_sb_alloc_decoder(rig.session, &config), 0);
    }
    BOOST_REQUIRE_EQUAL(pt_sb_init_decoders(rig.session), 0);
  }
  std::string calls_at(std::uint64_t tsc, FILE* stream = nullptr) {
    log.clear();
    const pt_event event = event_at(ptev_tick, tsc, 0);
    BOOST_TEST(pt_sb_event(rig.session, &rig.image, &event, sizeof event, stream, 3) == 0);
    return log;
  }
};

// The first `size` bytes of a struct, at the very end of a heap block.
template <class Struct>
std::unique_ptr<std::uint8_t[]> cut_to(Struct whole, std::size_t size) {
  whole.size = size;
  const std::size_t kept = std::max(size, sizeof whole.size);
  auto block = std::make_unique<std::uint8_t[]>(kept);
  std::memset(block.get(), 0xff, kept);
  std::memcpy(block.get(), &whole, std::min(kept, sizeof whole));
  return block;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(plugins, TwoPlugins)

BOOST_AUTO_TEST_CASE(records_merge_by_time_and_then_everyone_sees_the_event) {
  a.times = {1, 4, 9};
  b.times = {2, 3, 8};
  start();
  BOOST_TEST(calls_at(0) == "a. b. ");
  BOOST_TEST(calls_at(4) == "a1 b2 b3 a4 b. a. ");
  BOOST_TEST(a.got_image);
  BOOST_TEST(!b.got_image);
  BOOST_TEST(!rig.image);
}

BOOST_AUTO_TEST_CASE(on_equal_times_the_first_added_starts_and_the_last_to_fetch_goes_on) {
  a.times = {5, 5, 7};
  b.times = {5, 7, 7};
  start();
  BOOST_TEST(calls_at(7).starts_with("a5 a5 b5 b7 b7 a7 "));
}

BOOST_AUTO_TEST_CASE(a_channel_keeps_its_order_when_its_time_runs_backwards) {
  a.times = {6, 1};
  b.times = {3};
  start();
  BOOST_TEST(calls_at(2) == "b. a. ");
  BOOST_TEST(calls_at(6).starts_with("b3 a6 a1 "));
}

BOOST_AUTO_TEST_CASE(a_record_is_printed_before_it_is_applied) {
  a.times = {1};
  start();
  BOOST_TEST(calls_at(1, stdout) == "ap1/3 a1 a. ");
}

BOOST_AUTO_TEST_CASE(a_drained_plugin_sees_events_until_its_apply_fails) {
  a.times = {1};
  start();
  BOOST_TEST(calls_at(1) == "a1 a. ");
  a.apply_result = -pte_eos;
  BOOST_TEST(calls_at(2) == "a. ");
  BOOST_TEST(calls_at(3) == "");
}

BOOST_AUTO_TEST_CASE(a_failing_fetch_removes_only_its_plugin) {
  a.times = b.times = {1};
  a.last_fetch = -pte_bad_file;
  start();
  BOOST_TEST(calls_at(1) == "a1 b1 b. ");
}

BOOST_AUTO_TEST_CASE(a_failing_print_or_apply_removes_its_plugin) {
  a.times = b.times = {1, 2};
  a.print_result = b.apply_result = -pte_internal;
  start();
  BOOST_TEST(calls_at(2, stdout) == "ap1/3 bp1/3 b1 ");
  BOOST_TEST(calls_at(3, stdout) == "");
}

BOOST_AUTO_TEST_CASE(a_plugin_that_fails_while_waiting_loses_its_record) {
  a.times = {5};
  b.times = {6};
  a.apply_result = -pte_internal;
  start();
  BOOST_TEST(calls_at(0) == "a. b. ");
  BOOST_TEST(calls_at(9) == "b6 b. ");
}

BOOST_AUTO_TEST_CASE(only_plugins_added_since_the_last_init_fetch) {
  a.times = b.times = {1, 2};
  const auto first = a.config();
  const auto second = b.config();
  pt_sb_alloc_decoder(rig.session, &first);
  pt_sb_init_decoders(rig.session);
  pt_sb_alloc_decoder(rig.session, &second);
  BOOST_TEST(calls_at(0) == "a. ");
  pt_sb_init_decoders(rig.session);
  BOOST_TEST(a.fetched == 1);
  BOOST_TEST(b.fetched == 1);
}

BOOST_AUTO_TEST_CASE(every_dtor_runs_once) {
  Scripted waiting{'w', {9}, &log};
  Scripted never_started{'n', {9}, &log};
  a.times = {1};  // and b has none
  a.apply_result = -pte_internal;
  const auto third = waiting.config();
  pt_sb_alloc_decoder(rig.session, &third);
  start();
  const auto fourth = never_started.config();
  pt_sb_alloc_decoder(rig.session, &fourth);
  calls_at(1);
  pt_sb_free(std::exchange(rig.session, nullptr));
  for (const Scripted* plugin : {&a, &b, &waiting, &never_started}) BOOST_TEST(plugin->freed == 1);
}

BOOST_AUTO_TEST_CASE(dump_prints_in_time_order_and_applies_nothing) {
  a.times = {1, 3, 4};
  b.times = {2};
  start();
  BOOST_TEST(pt_sb_dump(rig.session, stdout, 1, 3) == 0);
  BOOST_TEST(log == "ap1/1 bp2/1 ap3/1 ");
  BOOST_TEST(calls_at(4).starts_with("a4 "));
}

BOOST_AUTO_TEST_CASE(an_event_of_an_older_libipt_is_not_read_past_its_size) {
  a.times = {7};
  start();
  const pt_event event = event_at(ptev_enabled, 7, 0);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&event);
  const std::vector<std::uint8_t> cut(bytes, bytes + offsetof(pt_event, reserved));
  const auto* older = reinterpret_cast<const pt_event*>(cut.data());
  BOOST_TEST(pt_sb_event(rig.session, nullptr, older, cut.size(), nullptr, 0) == 0);
  BOOST_TEST(log == "a7 a. ");
}

BOOST_AUTO_TEST_CASE(a_plugin_config_is_read_up_to_its_size) {
  constexpr std::size_t with_priv = offsetof(pt_sb_decoder_config, priv) + sizeof(void*);
  static int fetches = 0;
  static int frees = 0;
  static int applies = 0;
  static bool got_priv = false;
  static bool got_image = false;
  pt_sb_decoder_config whole{.dtor = [](void*) { ++frees; }, .priv = this, .primary = 1};
  whole.fetch = [](pt_sb_session*, std::uint64_t* tsc, void* priv) {
    *tsc = 9;
    got_priv = priv != nullptr;
    return ++fetches;
  };
  whole.apply = [](pt_sb_session*, pt_image** image, const pt_event*, void*) {
    got_image = image != nullptr;
    return ++applies;
  };
  for (std::size_t size = 0; size <= sizeof whole + 16; ++size) {
    BOOST_TEST_INFO_SCOPE("size " << size);
    fetches = frees = applies = 0;
    got_priv = got_image = false;
    {
      Rig own;
      const auto block = cut_to(whole, size);
      const auto* cut = size == 0 ? &whole : reinterpret_cast<pt_sb_decoder_config*>(block.get());
      BOOST_TEST(pt_sb_alloc_decoder(own.session, cut) == 0);
      pt_sb_init_decoders(own.session);
      own.offer(event_at(ptev_tick, 0, 0));
    }
    const std::size_t known = size == 0 ? sizeof whole : size;
    BOOST_TEST(fetches == (known >= offsetof(pt_sb_decoder_config, apply)));
    BOOST_TEST(applies == (known >= offsetof(pt_sb_decoder_config, print)));
    BOOST_TEST(frees == (known >= offsetof(pt_sb_decoder_config, priv)));
    BOOST_TEST(got_priv == (known >= with_priv));
    BOOST_TEST(got_image == (known >= with_priv + sizeof(std::uint32_t)));
  }
}

BOOST_AUTO_TEST_CASE(a_perf_config_is_read_up_to_its_size) {
  namespace bit = pevent::sample_bit;
  // One entry: identifier 0 has a time as well, which the plain sample type lacks.
  std::uint64_t table[] = {1, 0, bit::time | bit::identifier};
  for (std::size_t size = 0; size <= sizeof(pt_sb_pevent_config) + 16; ++size) {
    BOOST_TEST_INFO_SCOPE("size " << size);
    Rig own;
    own.stage(Records(table[2]).at(5).starts(1));
    own.config.sample_type = bit::identifier;
    own.config.sample_config = reinterpret_cast<pev_sample_config*>(table);
    const auto block = cut_to(own.config, size);
    const int status = pt_sb_alloc_pevent_decoder(
        own.session, reinterpret_cast<pt_sb_pevent_config*>(block.get()));
    const bool too_old = size < offsetof(pt_sb_pevent_config, sample_config);
    BOOST_TEST(status == (too_old ? -pte_invalid : 0));
    pt_sb_init_decoders(own.session);
    own.enable_at(5);
    BOOST_TEST(own.switches == (size >= sizeof own.config ? "pid-1 " : ""));
    BOOST_TEST(own.notices.size() == (!too_old && size < sizeof own.config));
  }
}

BOOST_AUTO_TEST_CASE(a_struct_that_we_fill_is_written_up_to_its_size) {
  rig.add(Records().names(1, 1, "sh").starts(1));
  rig.enable_at(1);
  for (std::size_t size = sizeof size; size <= sizeof(ptsb_task) + 8; ++size) {
    const auto block = cut_to(ptsb_task{}, size);
    BOOST_TEST(ptsb_session_task(rig.session, reinterpret_cast<ptsb_task*>(block.get())) == 0);
    ptsb_task seen{};
    std::memcpy(&seen, block.get(), std::min(size, sizeof seen));
    BOOST_TEST(seen.size == size);
    BOOST_TEST(seen.tid == (size >= offsetof(ptsb_task, comm)));
    BOOST_TEST((seen.comm != nullptr) == (size >= offsetof(ptsb_task, doubt)));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
