// The rules by which calls and costs are added up. A block is 4 instructions and 100 ns.
#include <fmt/core.h>

#include <boost/test/unit_test.hpp>
#include <random>

#include "profile/profiler.hpp"
#include "report/profile/clock_text.hpp"
#include "scene.hpp"

namespace ptsb::test {
namespace {

Profile profile_of(const Scene& scene, const ProfileOptions& options = {}) {
  const TraceClock clock{TraceClock::Source::mtc, 100, 0, true};
  profiles::Profiler profiler(scene.symbols(), options, clock);
  for (const Item& item : scene.items()) profiler.add(item);
  profiles::CallProfiler calls(scene.symbols(), options, clock);
  Profile made = profiler.finish(calls);
  for (const Item& item : scene.items()) calls.add(item);
  calls.finish();
  return made;
}

ProfileOptions focus_on(const std::string& name, std::size_t slowest = 0) {
  return {.focus = [name](const Function& function) { return function.name == name; },
          .slowest = slowest};
}

// "NAME calls[+unsure] self/total", in blocks and by name.
std::string blocks_in(const std::vector<ProfileRow>& rows) {
  std::map<std::string, std::string> sorted;
  for (const ProfileRow& row : rows) {
    sorted[row.function] =
        fmt::format("{} {}{} {}/{}", row.function, row.calls,
                    row.unsure_calls != 0 ? fmt::format("+{}", row.unsure_calls) : "",
                    row.self.instructions / 4, row.total.instructions / 4);
  }
  std::string text;
  for (const auto& entry : sorted) text += (text.empty() ? "" : ", ") + entry.second;
  return text;
}

ProfileRow row_named(const Profile& profile, std::string_view name) {
  const auto row = std::ranges::find(profile.rows, name, &ProfileRow::function);
  BOOST_TEST_REQUIRE((row != profile.rows.end()), name << " has no row");
  return *row;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(profiling)

BOOST_AUTO_TEST_CASE(recursion_counts_once) {
  Scene scene;
  scene.runs("main:call f:call g:call f:ret g+1:ret f+1:ret main+1");
  BOOST_TEST(blocks_in(profile_of(scene).rows) == "f 2 3/5, g 1 2/3, main 0 2/7");
  BOOST_TEST(row_named(profile_of(scene), "f").total.time == 500U);
}

BOOST_AUTO_TEST_CASE(the_same_function_in_another_thread_is_no_recursion) {
  Scene scene;
  scene.runs("main:call f").as_thread(8, "other").runs("worker:call f:ret worker+1");
  scene.as_thread(7, "scene").runs("f+1:ret main+1");
  BOOST_TEST(blocks_in(profile_of(scene).rows) == "f 2 3/3, main 0 2/4, worker 0 2/3");
}

BOOST_AUTO_TEST_CASE(a_call_lasts_through_its_tail_calls) {
  Scene scene;
  scene.runs("main:call f:jmp g g+1:jmp h:ret main+1");
  const Profile made = profile_of(scene);
  BOOST_TEST(blocks_in(made.rows) == "f 1 1/1, g 1 2/2, h 1 1/1, main 0 2/6");
  BOOST_TEST(row_named(made, "f").durations.percentile(100).value() == 400U);
  BOOST_TEST(row_named(made, "g").durations.percentile(100).value() == 300U);
}

BOOST_AUTO_TEST_CASE(endless_tail_calls_are_all_counted) {
  Scene scene;
  scene.runs("main:call");
  for (int round = 0; round < 100; ++round) scene.runs("f:jmp g:jmp");
  scene.runs("h:ret main+1");
  BOOST_TEST(blocks_in(profile_of(scene).rows) ==
             "f 100 100/100, g 100 100/100, h 1 1/1, main 0 2/203");
}

BOOST_AUTO_TEST_CASE(a_caller_that_a_return_reveals_has_all_before_it_once) {
  Scene scene;
  scene.runs("f+1:ret g+1:ret f+1").as_thread(8, "other").runs("worker:call f:ret worker+1");
  scene.as_thread(7, "scene").runs("f+2:ret main+1");
  BOOST_TEST(blocks_in(profile_of(scene).rows) == "f 1 4/5, g 0 1/2, main 0 1/5, worker 0 2/3");
}

BOOST_AUTO_TEST_CASE(a_call_with_a_gap_or_doubt_is_counted_apart_and_has_no_duration) {
  Scene scene;
  scene.runs("main:call f:ret main+1:call f").gap().sleeps(9000).runs("f+2:ret main+2:call f");
  scene.doubting(Doubt::code).runs("f+1").doubting(Doubt::none).runs("f+2:ret main+3");
  const Profile made = profile_of(scene);
  const ProfileRow f = row_named(made, "f");
  BOOST_TEST(blocks_in({f}) == "f 1+2 6/6");
  BOOST_TEST(f.self.uncertain == 4U);
  BOOST_TEST(f.durations.count() == 1U);
  BOOST_TEST(f.total.duration() == 500U);
  BOOST_TEST(made.time_in_gaps == 9100U);
}

BOOST_AUTO_TEST_CASE(frames_from_before_a_gap_get_nothing_until_flow_returns_to_them) {
  Scene scene;
  scene.runs("main:call f").gap().runs("g+3 g+4:call h:ret g+5");
  BOOST_TEST(blocks_in(profile_of(scene).rows) == "f 0+1 1/1, g 0 3/4, h 1 1/1, main 0 1/2");
}

BOOST_AUTO_TEST_CASE(a_caller_that_is_revealed_after_a_gap_has_what_ran_before_it) {
  Scene scene;
  scene.runs("f+1:call h").gap().runs("g+3:ret f+2:ret main+1");
  BOOST_TEST(blocks_in(profile_of(scene).rows) == "f 0 2/3, g 0 1/1, h 0+1 1/1, main 0 1/4");
  Scene recursive;
  recursive.runs("f+1:call h").gap().runs("g+3:ret f+2:ret f+2");
  BOOST_TEST(blocks_in({row_named(profile_of(recursive), "f")}) == "f 0 3/4");
}

BOOST_AUTO_TEST_CASE(a_call_that_never_ends_is_counted_but_has_no_duration) {
  Scene scene;
  scene.runs("main:call f f+1 f+2");
  const Profile made = profile_of(scene, focus_on("f", 1));
  BOOST_TEST(row_named(made, "f").calls == 1U);
  BOOST_TEST(row_named(made, "f").durations.count() == 0U);
  BOOST_TEST(!made.functions.at(0).slowest.at(0).has_ended);
}

BOOST_AUTO_TEST_CASE(time_in_the_kernel_and_off_the_cpu_is_kept_apart) {
  Scene scene;
  scene.runs("main:call read read+1:syscall").leaves_traced_code().waits(700).sleeps(5000);
  scene.runs("read+2:ret main+1");
  const ProfileRow read = row_named(profile_of(scene), "read");
  BOOST_TEST(read.self.time == 300U);
  BOOST_TEST(read.self.kernel_time == 700U);
  BOOST_TEST(read.self.off_cpu_time == 5000U);
  BOOST_TEST(read.durations.percentile(50).value() == 6000U);
}

BOOST_AUTO_TEST_CASE(callers_and_callees_share_out_a_function) {
  Scene scene;
  scene.runs("main:call f:call g:ret f+1:ret main+1:call h:jmp f:jmp k k+1:ret main+2");
  const FunctionProfile f = profile_of(scene, focus_on("f")).functions.at(0);
  BOOST_TEST(blocks_in(f.callers) == "h 1 0/1, main 1 0/3");
  BOOST_TEST(blocks_in(f.callees) == "g 1 0/1, k 1 0/2");
}

BOOST_AUTO_TEST_CASE(the_slowest_calls_and_the_median_have_profiles_of_their_own) {
  Scene scene;
  const auto usual = [&] { scene.runs("main:call f:call g:ret f+1:ret main+1:jmp"); };
  usual();
  scene.runs("main:call f:call h h+1 h+2:ret f+1:jmp k:ret main+1:jmp");
  usual();
  scene.runs("main:call f:call g:ret f+1:call g:ret f+2:ret main+1:jmp");
  usual();
  const FunctionProfile f = profile_of(scene, focus_on("f", 2)).functions.at(0);
  BOOST_TEST_REQUIRE(f.slowest.size() == 2U);
  BOOST_TEST(raw(f.slowest[0].begin) == 1'000'000'600U);
  BOOST_TEST(raw(f.slowest[0].end) == 1'000'001'200U);
  BOOST_TEST(blocks_in(f.slowest[0].functions) == "f 1 2/5, h 1 3/3, k 1 1/1");
  BOOST_TEST(blocks_in(f.slowest[1].functions) == "f 1 3/5, g 2 2/2");
  BOOST_TEST(blocks_in(f.median.value().functions) == "f 1 2/3, g 1 1/1");
}

BOOST_AUTO_TEST_CASE(overloads_are_one_row_unless_names_are_full) {
  Scene scene;
  scene.runs("main:call f:call g:ret f+1:ret main+1");
  scene.rename("f", "ns::put(int)").rename("g", "ns::put(char)");
  BOOST_TEST(blocks_in(profile_of(scene).rows) == "main 0 2/5, ns::put 2 3/3");
  BOOST_TEST(blocks_in(profile_of(scene, {.full_names = true}).rows) ==
             "main 0 2/5, ns::put(char) 1 1/1, ns::put(int) 1 2/3");
}

BOOST_AUTO_TEST_CASE(a_percentile_is_within_one_percent_of_the_exact_one) {
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> all;
  Durations durations;
  while (all.size() < 1000) durations.add(all.emplace_back(random() >> (34 + random() % 30)));
  std::ranges::sort(all);
  for (std::size_t percent = 1; percent <= 100; ++percent) {
    const std::uint64_t exact = all[10 * percent - 1];
    const std::uint64_t given = durations.percentile(static_cast<double>(percent)).value();
    BOOST_TEST((given >= exact && given <= exact + exact / 100), given << " for " << exact);
  }
  BOOST_TEST(durations.percentile(100).value() == all.back());
}

BOOST_AUTO_TEST_CASE(no_duration_is_shown_finer_than_the_clock) {
  const report::ClockText mtc({TraceClock::Source::mtc, 333}), cyc({TraceClock::Source::cyc, 4});
  BOOST_TEST(mtc.of(667) == "<1us");
  BOOST_TEST(mtc.of(2667) == "3us");
  BOOST_TEST(mtc.of(999'700) == "1.00ms");
  BOOST_TEST(mtc.of(50'123'456) == "50.1ms");
  BOOST_TEST(cyc.of(667) == "670ns");
  BOOST_TEST(cyc.of(2667) == "2.67us");
  BOOST_TEST(mtc.change(1000, 1333).empty());
  BOOST_TEST(report::ClockText({}).of(5000).empty());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
