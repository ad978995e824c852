// Ready sessions where libipt has no event for a change of thread or code.
#include "../code/file_builders.hpp"
#include "followed.hpp"
#include "support/random/stories.hpp"

namespace ptsb::test {
namespace {

constexpr std::uint64_t text = 0xffff'ffff'8100'0000, schedule = text + 0x10;
// Each makes a system call in every round. At the same address, neither fits the other's trace.
const synth::Code first_code = synth::hex("90 75fd 0f05 ebf9"),
                  second_code = synth::hex("6690 90 74fb 7400 0f05 ebf5");

// One CPU whose trace has the kernel, and no PSB after the first.
struct Machine : Scratch {
  explicit Machine(synth::Mode mode = synth::Mode::per_cpu)
      : story({.mode = mode, .cpus = 1, .kernel = true, .return_compression = false}) {
    story.kernel({.address = text,
                  .code = synth::hex("6690 7400 90 480f07 cccccccccccccccc"
                                     "e804000000 eb03 cc cc c3 90 48cf"),
                  .symbols = {{"__perf_event_task_sched_out", 0x19}, {"__switch_to", 0x1a}}});
  }

  void open() {
    const synth::Output output = story.finish();
    recording = open_saved(output, *this);
    truth = steps_in(output, *recording, 0);
  }

  synth::Story story;
  Opened recording{nullptr, ptsb_recording_free};
  Steps truth;
};

void check_counted(const ptsb_recording& recording, std::size_t index, Steps truth) {
  for (const bool offsets : {true, false}) {
    const Followed followed(recording, index, {.offsets = offsets, .counts = true});
    BOOST_TEST((followed.steps == truth), "offsets " << offsets);
  }
  BOOST_TEST((Followed(recording, index, {.ticks = true, .counts = true}).steps == truth));
  for (auto& step : truth) step.second = 0;
  BOOST_TEST((Followed(recording, index, {.counts = true, .blocks = true}).steps == truth));
}

// Whether each wrong step has a doubt. A wrong address is the fault of the step before it.
bool is_right_or_doubted(const Followed& followed, const Steps& truth) {
  for (std::size_t i = 0; i < followed.steps.size(); ++i) {
    if (i == truth.size() || followed.steps[i].second != truth[i].second) {
      return i != 0 && followed.doubts[i - 1];
    }
    if (followed.steps[i] != truth[i] && !followed.doubts[i]) return false;
  }
  return true;
}

bool has_addresses_of(const Steps& steps, const Steps& truth) {
  return std::ranges::equal(steps, truth, {}, &Steps::value_type::second,
                            &Steps::value_type::second);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(ready_sessions_in_the_kernel)

BOOST_FIXTURE_TEST_CASE(relatives_change_places_at_switch_to, Machine) {
  synth::Thread one = story.launches(100, "sh").maps(0x1000, "/bin/sh", first_code);
  synth::Thread two = one.steps(2, "T").spawns(101);
  for (int round = 0; round < 3; ++round) {
    for (auto [from, to] : {std::pair{&one, &two}, {&two, &one}}) {
      from->interrupted(schedule).steps(2).hands_cpu_to(*to);
      to->wanders(30);
    }
  }
  open();
  const Followed uncounted(*recording, 0, {});
  BOOST_TEST(has_addresses_of(uncounted.steps, truth));
  BOOST_TEST(is_right_or_doubted(uncounted, truth));
  check_counted(*recording, 0, truth);
  BOOST_TEST(!Followed(*recording, 0, {.counts = true}).doubted());
}

BOOST_FIXTURE_TEST_CASE(code_that_a_system_call_adds_is_there_with_no_event, Machine) {
  synth::Thread sh = story.launches(100, "sh").maps(0x1000, "/bin/sh", synth::hex("0f05 ffe0"));
  sh.runs_to(0x1000, "T").runs_to(text + 2);
  story.waits(200'000);
  sh.maps(0x5000, "/lib/new", second_code);
  story.waits(200'000);
  sh.runs_to(0x5003, "T", {0x5000}).wanders(20);
  open();
  const Followed uncounted(*recording, 0, {});
  BOOST_TEST((uncounted.steps == truth));
  BOOST_TEST(!uncounted.doubted());
  check_counted(*recording, 0, truth);
}

BOOST_AUTO_TEST_CASE(code_that_is_replaced_changes_at_the_right_instruction) {
  using Change = void (*)(synth::Thread&);
  const Change maps = [](auto& sh) { sh.maps(0x1000, "/bin/ls", second_code).starts_at(0x1000); };
  const Change execs = [](auto& sh) { sh.execs("ls").maps(0x1000, "/bin/ls", second_code); };
  const Change pokes = [](auto& sh) { sh.pokes(text, synth::hex("eb02")); };
  for (const synth::Mode mode : {synth::Mode::per_cpu, synth::Mode::cpu_wide}) {
    for (const auto& [name, change] : {std::pair{"mmap", maps}, {"exec", execs}, {"poke", pokes}}) {
      BOOST_TEST_INFO_SCOPE(name << ", mode " << int{pevent::raw(mode)});
      Machine machine(mode);
      synth::Thread sh = machine.story.launches(100, "sh").maps(0x1000, "/bin/sh", first_code);
      sh.runs_to(0x1003, "TTN").runs_to(text + 4, "T");
      machine.story.waits(200'000);
      change(sh);
      machine.story.waits(200'000);
      sh.wanders(60);
      machine.open();
      check_counted(*machine.recording, 0, machine.truth);
      BOOST_TEST(is_right_or_doubted(Followed(*machine.recording, 0, {}), machine.truth));
    }
  }
}

BOOST_FIXTURE_TEST_CASE(generated_code_is_replaced_with_no_system_call, Machine) {
  constexpr std::uint64_t heap = 0x50000;
  JitdumpBuilder dump({.pid = 7});
  synth::Thread vm = story.launches(7, "vm").maps(0x1000, "/bin/vm", synth::hex("ffd0 7400 ebfa"));
  vm.maps({.address = 0x9000, .name = "/jit-7.dump"}).maps({.address = heap, .size = 0x1000});
  vm.runs_to(0x1000, "T");
  for (const char* digits : {"90 90 90 c3", "6690 90 c3", "0f1f00 c3"}) {
    const synth::Code code = synth::hex(digits);
    const pevent::Tsc now = synth::Options{}.clock.to_tsc(story.waits(200'000).now());
    dump.load(raw(now), heap, "f", {code.begin(), code.end()});
    story.waits(200'000);
    vm.writes_code(heap, code).runs_to(0x1000, "TT", {heap, heap});
  }
  vm.exits();
  write("sysroot/jit-7.dump", dump.bytes());
  open();
  BOOST_TEST(is_right_or_doubted(Followed(*recording, 0, {}), truth));
  check_counted(*recording, 0, truth);
}

BOOST_FIXTURE_TEST_CASE(a_decoder_that_goes_elsewhere_has_a_doubt, Machine) {
  story.launches(100, "sh").maps(0x1000, "/bin/sh", first_code).wanders(40);
  open();
  pt_sb_session* session = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_recording_session(recording.get(), 0, nullptr, &session), 0);
  pt_image* image = nullptr;
  pt_event event{.type = ptev_enabled};
  event.variant.enabled.ip = truth[0].second;
  ptsb_task task{sizeof task};
  BOOST_TEST(ptsb_session_advance(session, nullptr, 0, 0) == -pte_invalid);
  BOOST_TEST(ptsb_session_advance(session, &image, 0, 0) == 0);
  pt_sb_event(session, &image, &event, sizeof event, nullptr, 0);
  BOOST_TEST((ptsb_session_task(session, &task) == 0 && task.doubt == nullptr));
  BOOST_TEST(ptsb_session_advance(session, &image, 0x9999, 1) == 1);
  ptsb_session_task(session, &task);
  BOOST_TEST(std::string(task.doubt != nullptr ? task.doubt : "") == "mismatch");
  pt_sb_free(session);
}

BOOST_AUTO_TEST_CASE(random_stories_are_exact_if_counted_and_else_have_doubts) {
  constexpr synth::Mode modes[] = {synth::Mode::cpu_wide, synth::Mode::per_cpu,
                                   synth::Mode::per_thread};
  int compared = 0;
  for (std::uint64_t seed = 1; seed <= 18; ++seed) {
    const Scratch scratch;
    const synth::Options options{.mode = modes[seed % 3],
                                 .cpus = 2,
                                 .kernel = true,
                                 .psb_period = seed % 2 == 0 ? 128U : 2048U,
                                 .return_compression = false,
                                 .seed = seed};
    const synth::Output output = random_story(seed, options);
    const Opened recording = open_saved(output, scratch);
    for (std::size_t index = 0; index < ptsb_recording_buffer_count(recording.get()); ++index) {
      BOOST_TEST_INFO_SCOPE("seed " << seed << ", buffer " << index);
      const Steps wanted = reconstructed(*recording, index);
      if (wanted.empty()) continue;
      ++compared;
      check_counted(*recording, index, wanted);
      // A tid can be used again, so it does not tell whose buffer a step is in.
      const Steps truth =
          options.mode == synth::Mode::per_thread ? wanted : steps_in(output, *recording, index);
      for (const Habits habits :
           {Habits{}, {.ticks = true}, {.offsets = false}, {.counts = true}}) {
        BOOST_TEST(is_right_or_doubted(Followed(*recording, index, habits), truth),
                   "offsets, ticks, counts " << habits.offsets << habits.ticks << habits.counts);
      }
      BOOST_TEST(has_addresses_of(Followed(*recording, index, {.ticks = true}).steps, wanted));
    }
  }
  BOOST_TEST(compared > 20);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
