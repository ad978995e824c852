// Sessions and contexts, without any sideband.
#include <thread>

#include "rig.hpp"

namespace ptsb::test {
BOOST_FIXTURE_TEST_SUITE(sessions, Rig)

BOOST_AUTO_TEST_CASE(warnings_have_fixed_texts) {
  BOOST_TEST(pt_sb_errstr(ptse_ok) == "OK");
  BOOST_TEST(pt_sb_errstr(ptse_lost) == "sideband lost");
  BOOST_TEST(pt_sb_errstr(ptse_trace_lost) == "trace lost");
  BOOST_TEST(pt_sb_errstr(ptse_section_lost) == "image section lost");
}

BOOST_AUTO_TEST_CASE(null_arguments_are_refused) {
  pt_sb_context* found = nullptr;
  const pt_sb_decoder_config plugin{};
  const pt_event event{};
  stage(Records());
  for (const int status :
       {pt_sb_alloc_decoder(nullptr, &plugin), pt_sb_alloc_decoder(session, nullptr),
        pt_sb_alloc_pevent_decoder(nullptr, &config), pt_sb_alloc_pevent_decoder(session, nullptr),
        pt_sb_init_decoders(nullptr), pt_sb_event(nullptr, &image, &event, sizeof event, stdout, 0),
        pt_sb_event(session, &image, nullptr, sizeof event, stdout, 0),
        pt_sb_event(session, &image, &event, 4, stdout, 0), pt_sb_dump(nullptr, stdout, 0, 0),
        pt_sb_dump(session, nullptr, 0, 0), pt_sb_get_context_by_pid(&found, nullptr, 1),
        pt_sb_get_context_by_pid(nullptr, session, 1),
        pt_sb_find_context_by_pid(&found, nullptr, 1),
        pt_sb_find_context_by_pid(nullptr, session, 1), pt_sb_remove_context(session, nullptr),
        pt_sb_ctx_get(nullptr), pt_sb_ctx_put(nullptr)}) {
    BOOST_TEST(status == -pte_invalid);
  }
  pt_sb_get_context_by_pid(&found, session, 1);
  BOOST_TEST(pt_sb_remove_context(nullptr, found) == -pte_invalid);
  BOOST_TEST(pt_sb_ctx_switch_to(&image, nullptr, found) == -pte_internal);
  BOOST_TEST(pt_sb_ctx_switch_to(nullptr, session, found) == -pte_internal);
  BOOST_TEST(pt_sb_ctx_switch_to(&image, session, nullptr) == -pte_internal);
  BOOST_TEST(!pt_sb_iscache(nullptr));
  BOOST_TEST(!pt_sb_kernel_image(nullptr));
  BOOST_TEST(!pt_sb_ctx_image(nullptr));
  BOOST_TEST(!pt_sb_notify_error(nullptr, nullptr, nullptr));
  BOOST_TEST(!pt_sb_notify_switch(nullptr, nullptr, nullptr));
  pt_sb_free(nullptr);
}

BOOST_AUTO_TEST_CASE(setting_a_notifier_gives_the_one_before) {
  auto* const on_error = pt_sb_notify_error(session, nullptr, nullptr);
  auto* const on_switch = pt_sb_notify_switch(session, nullptr, nullptr);
  BOOST_TEST((on_error != nullptr && on_switch != nullptr));
  BOOST_TEST(!pt_sb_notify_error(session, on_error, this));
  BOOST_TEST(!pt_sb_notify_switch(session, on_switch, this));
  BOOST_TEST((pt_sb_notify_error(session, nullptr, nullptr) == on_error));
}

BOOST_AUTO_TEST_CASE(a_context_is_found_until_it_is_removed) {
  BOOST_TEST(!context(0xabc));
  pt_sb_context* made = nullptr;
  BOOST_TEST(pt_sb_get_context_by_pid(&made, session, 0xabc) == 0);
  BOOST_TEST(context(0xabc) == made);
  BOOST_TEST(pt_image_name(pt_sb_ctx_image(made)) == "pid-abc");

  BOOST_TEST(pt_sb_ctx_get(made) == 0);
  BOOST_TEST(pt_sb_remove_context(session, made) == 0);
  BOOST_TEST(!context(0xabc));
  BOOST_TEST(pt_sb_remove_context(session, made) == -pte_nosync);
  BOOST_TEST(pt_sb_ctx_put(made) == 0);
}

BOOST_AUTO_TEST_CASE(a_held_context_outlives_its_session_and_cache) {
  pt_sb_context* held = nullptr;
  {
    const Cache cache = make_cache();
    const Rig other(cache.get());
    pt_sb_get_context_by_pid(&held, other.session, 1);
    pt_sb_ctx_mmap(other.session, held, code("a", 1).c_str(), 0, page, 0x1000);
    pt_sb_ctx_get(held);
  }
  BOOST_TEST(pt_sb_ctx_mmap(nullptr, held, code("b", 2).c_str(), 0, page, 0x2000) == 0);
  BOOST_TEST(tag_at(pt_sb_ctx_image(held), 0x1000) == 1);
  BOOST_TEST(tag_at(pt_sb_ctx_image(held), 0x2000) == 2);
  BOOST_TEST(pt_sb_ctx_put(held) == 0);
}

BOOST_AUTO_TEST_CASE(a_new_context_starts_with_the_kernel) {
  pt_image* kernel = pt_sb_kernel_image(session);
  BOOST_TEST(pt_image_name(kernel) == "kernel");
  pt_sb_context* early = nullptr;
  pt_sb_get_context_by_pid(&early, session, 1);
  pt_image_add_file(kernel, code("kernel", 9).c_str(), 0, page, nullptr, kernel_start);
  add(Records().forks(1, 2).execs(3));
  enable_at(1);
  BOOST_TEST(tag_in(1, kernel_start) == nothing);
  BOOST_TEST(tag_in(2, kernel_start) == 9);
  BOOST_TEST(tag_in(3, kernel_start) == 9);
}

BOOST_AUTO_TEST_CASE(an_image_stays_the_same_and_keeps_what_the_caller_adds) {
  pt_sb_context* made = nullptr;
  pt_sb_get_context_by_pid(&made, session, 1);
  pt_image* first = pt_sb_ctx_image(made);
  pt_image_add_file(first, code("jit", 7).c_str(), 0, page, nullptr, 0x9000);
  add(Records().maps(1, 0x1000, code("a", 1)).maps(1, 0x9000, "//anon").starts(1));
  enable_at(1);
  BOOST_TEST(image == first);
  BOOST_TEST(tag_at(first, 0x1000) == 1);
  BOOST_TEST(tag_at(first, 0x9000) == 7);
}

BOOST_AUTO_TEST_CASE(mapping_goes_through_the_callers_cache) {
  const Cache cache = make_cache();
  const Rig cached(cache.get());
  BOOST_TEST(pt_sb_iscache(cached.session) == cache.get());
  BOOST_TEST(!pt_sb_iscache(session));
  pt_sb_context* made = nullptr;
  pt_sb_get_context_by_pid(&made, cached.session, 1);
  const std::string file = code("a", 1, 3);
  BOOST_TEST(pt_sb_ctx_mmap(cached.session, made, file.c_str(), page, UINT64_MAX, 0x5000) == 0);

  std::uint8_t bytes[2] = {};
  BOOST_TEST(pt_iscache_read(cache.get(), bytes, 2, 1, 0x6000) == 2);
  BOOST_TEST(bytes[1] == 3);
  int id = 0;
  BOOST_TEST(tag_at(pt_sb_ctx_image(made), 0x5000, &id) == 2);
  BOOST_TEST(id == 1);
  BOOST_TEST(pt_sb_ctx_mmap(cached.session, made, file.c_str(), 3 * page, 1, 0) == -pte_invalid);
  BOOST_TEST(pt_sb_ctx_mmap(cached.session, made, "/no/such", 0, page, 0x5000) == -pte_bad_file);
  BOOST_TEST(cached.tag_in(1, 0x5000) == nothing);
}

BOOST_AUTO_TEST_CASE(a_file_can_be_mapped_in_the_last_page) {
  pt_sb_context* made = nullptr;
  pt_sb_get_context_by_pid(&made, session, 1);
  BOOST_TEST(pt_sb_ctx_mmap(session, made, code("a", 1).c_str(), 0, page, 0 - page) == 0);
  BOOST_TEST(tag_in(1, 0 - page) == 1);
}

BOOST_AUTO_TEST_CASE(null_arguments_to_the_additions_are_refused) {
  ptsb_task task{sizeof task};
  ptsb_mapping mapping{sizeof mapping};
  const pt_event event{};
  ptsb_feed* feed = nullptr;
  pt_sb_context* made = nullptr;
  std::uint64_t offset = 0;
  BOOST_REQUIRE_EQUAL(ptsb_feed_alloc(&feed, session, &config), 0);
  BOOST_REQUIRE_EQUAL(pt_sb_get_context_by_pid(&made, session, 1), 0);
  for (const int status : {ptsb_session_task(nullptr, &task),
                           ptsb_session_task(session, nullptr),
                           ptsb_session_mapping(nullptr, 0, &mapping),
                           ptsb_session_mapping(session, 0, nullptr),
                           ptsb_session_event(nullptr, &image, &event, sizeof event, 0, nullptr, 0),
                           ptsb_feed_alloc(nullptr, session, &config),
                           ptsb_feed_alloc(&feed, nullptr, &config),
                           ptsb_feed_alloc(&feed, session, nullptr),
                           ptsb_feed_records(nullptr, "", 0),
                           ptsb_feed_records(feed, nullptr, 1),
                           ptsb_feed_end(nullptr),
                           ptsb_feed_maps(nullptr, 1, "", 0),
                           ptsb_feed_maps(feed, 1, nullptr, 1),
                           ptsb_session_trace_offset(nullptr, &offset),
                           ptsb_session_trace_offset(session, nullptr),
                           ptsb_session_set_task(nullptr, &task),
                           ptsb_session_set_task(session, nullptr),
                           ptsb_session_report(nullptr, 0, "", 0),
                           ptsb_context_map(nullptr, &mapping),
                           ptsb_context_map(made, nullptr),
                           ptsb_print_record(stdout, 1, nullptr, "", 0)}) {
    BOOST_TEST(status == -pte_invalid);
  }
}

BOOST_AUTO_TEST_CASE(a_failing_notifier_prevents_the_switch) {
  pt_sb_context* made = nullptr;
  pt_sb_get_context_by_pid(&made, session, 1);
  switch_verdict = -pte_bad_image;
  BOOST_TEST(pt_sb_ctx_switch_to(&image, session, made) == -pte_bad_image);
  BOOST_TEST(!image);
  switch_verdict = 0;
  BOOST_TEST(pt_sb_ctx_switch_to(&image, session, made) == 0);
  BOOST_TEST(image == pt_sb_ctx_image(made));
  BOOST_TEST(switches == "pid-1 pid-1 ");
}

BOOST_AUTO_TEST_CASE(the_image_handed_out_survives_its_contexts_removal) {
  add(Records().maps(1, 0x1000, code("a", 1)).starts(1));
  enable_at(1);
  pt_sb_remove_context(session, context(1));
  BOOST_TEST(tag_at(image, 0x1000) == 1);
}

BOOST_AUTO_TEST_CASE(sessions_on_separate_threads_share_a_cache) {
  constexpr std::uint32_t processes = 60;
  const std::string file = code("a", 1, processes);
  Records records;
  for (std::uint32_t pid = 1; pid <= processes; ++pid) {
    records.at(pid).maps(pid, 0x1000, file, page, (pid - 1) * page).starts(pid).exits(pid);
  }
  stage(records);
  const Cache cache = make_cache();
  std::vector<std::uint32_t> right(4);
  std::vector<std::thread> threads;
  threads.reserve(right.size());
  for (std::uint32_t& count : right) {
    threads.emplace_back([&] {
      pt_sb_session* own = pt_sb_alloc(cache.get());
      pt_sb_alloc_pevent_decoder(own, &config);
      pt_sb_init_decoders(own);
      pt_image* shown = nullptr;
      for (std::uint32_t pid = 1; pid <= processes; ++pid) {
        const pt_event event = event_at(ptev_enabled, pid, 0x1000);
        pt_sb_event(own, &shown, &event, sizeof event, nullptr, 0);
        if (tag_at(shown, 0x1000) == static_cast<int>(pid)) ++count;
      }
      pt_sb_free(own);
    });
  }
  for (std::thread& thread : threads) thread.join();
  BOOST_TEST(right == std::vector<std::uint32_t>(4, processes));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
