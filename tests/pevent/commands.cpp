// info, dump and convert, as a user runs them.
#include "builders.hpp"
#include "pevent/other_records.hpp"
#include "support/scratch.hpp"

namespace pevent::test {
namespace {

struct WithRecording {
  WithRecording() {
    scratch.write(
        "perf.data", as_text(recording([](Writer& writer) {
          Event event = event_with(tid_and_time | sample_bit::cpu, {1}, "intel_pt//u");
          event.attr.type = 8;
          writer.add_event(event);
          writer.set_features({.build_ids = {{no_pid, as_bytes("id"), "/bin/a b"}},
                               .hostname = "box\x1b",
                               .version = "ptsb-synth",
                               .sample_time = {{Time{1010}, Time{1030}}}});
          writer.write(TimeConv{1, 1, 1000});
          writer.write(IntelPtInfo{8, 1, 1, 1000, 1});
          writer.write(Mmap{.pid = Pid{7}, .filename = "/bin/a b"},
                       {Pid{}, Tid{}, Time{}, 0, 0, Cpu{}});
          writer.write(Mmap{.pid = Pid{8}, .filename = "//anon"},
                       {Pid{8}, Tid{8}, Time{1030}, 0, 0, Cpu{1}});
          writer.write(Lost{1, 5}, {Pid{7}, Tid{7}, Time{1010}, 0, 0, Cpu{2}});
          writer.write(Auxtrace{.idx = 2, .cpu = Cpu{2}, .payload = as_bytes("01234567")});
        })));
  }

  [[nodiscard]] ptsb::test::Outcome run(const std::string& command) const {
    return ptsb::test::shell("cd " + scratch.path().string() + " && " + command);
  }
  [[nodiscard]] std::string types(const std::string& arguments) const {
    return run("ptsb dump " + arguments + " | cut -d' ' -f2 | xargs echo -n").out;
  }

  // Does `meanwhile` when `ptsb dump long` has begun, and a full pipe keeps it from ending.
  [[nodiscard]] ptsb::test::Outcome while_dumping(const std::string& meanwhile) const {
    scratch.write("long", as_text(recording_of(std::vector<std::string>(30'000, "name"))));
    return run("touch -d 2020-01-01 long; { ptsb dump long; echo $? >&2; } | { read line; " +
               meanwhile + "; wc -l; }");
  }

  ptsb::test::Scratch scratch;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(commands, WithRecording)

BOOST_AUTO_TEST_CASE(info_says_what_there_is) {
  const auto text = run("ptsb info");
  BOOST_TEST(text.status == 0);
  for (const char* part : {"box\\x1b\n", "Intel PT\n", "synthetic     yes", "5 lost records",
                           "intel_pt//u  type 8", "2  MMAP (1)", "2: CPU 2, 8 bytes in 1 chunk",
                           "  /bin/a b\n", "0.000001010 to 0.000001030"}) {
    BOOST_TEST(contains(text.out, part), part);
  }
  BOOST_TEST(!contains(text.out, "anon"));
  const std::string json = run("ptsb info --json -i perf.data").out;
  BOOST_TEST(contains(json, R"("synthetic":true)"));
  BOOST_TEST(contains(json, R"("files":[{"name":"/bin/a b","kernel":false,"build_id":"6964"}])"));
}

BOOST_AUTO_TEST_CASE(dump_filters_and_sorts) {
  BOOST_TEST(types("") == "TIME_CONV AUXTRACE_INFO MMAP MMAP LOST AUXTRACE");
  BOOST_TEST(types("--sorted") == "TIME_CONV AUXTRACE_INFO MMAP AUXTRACE LOST MMAP");
  BOOST_TEST(types("--type lost,71 --type PERF_RECORD_TIME_CONV") == "TIME_CONV LOST AUXTRACE");
  BOOST_TEST(types("--pid 7") == "MMAP LOST");
  BOOST_TEST(types("--cpu 2") == "LOST AUXTRACE");
  BOOST_TEST(types("--time ,0.00000102") == "LOST");
  BOOST_TEST(types("--time 0.00000102,") == "MMAP");
  BOOST_TEST(run("ptsb dump --type nothing").status == 2);
}

BOOST_AUTO_TEST_CASE(a_time_of_all_ones_is_in_no_range) {
  scratch.write("bare", as_text(encoded(Switch{}, {.time = Time{~0ULL}}, {sample_bit::time})));
  BOOST_TEST(types("bare --sample-type time") == "SWITCH");
  BOOST_TEST(types("bare --sample-type time --time 1,") == "");
}

BOOST_AUTO_TEST_CASE(dump_places_a_damaged_tracepoint_format_in_the_file) {
  const Buffer bytes =
      recording([](Writer& writer) { writer.set_section(Feature::tracing_data, as_bytes("bad")); });
  scratch.write("bad", as_text(bytes));
  BOOST_TEST(run("ptsb dump bad").err ==
             "ptsb: bad: offset 0x78: tracing data: magic runs past the end\n");
}

BOOST_AUTO_TEST_CASE(a_recording_that_is_truncated_while_it_is_read_fails_cleanly) {
  const std::string said = while_dumping(": > long").err;
  BOOST_TEST(said.starts_with("ptsb: long: offset 0x"));
  BOOST_TEST(said.ends_with(": was cut short while it was open\n1\n"));
}

BOOST_AUTO_TEST_CASE(a_recording_that_is_overwritten_while_it_is_read_fails_cleanly) {
  BOOST_TEST(
      while_dumping("printf P 1<> long").err.ends_with(": was changed while it was open\n1\n"));
}

// That is what `perf record` does to an older file.
BOOST_AUTO_TEST_CASE(a_recording_that_is_replaced_while_it_is_read_is_still_whole) {
  const auto outcome = while_dumping("mv long long.old; echo new > long");
  BOOST_TEST(outcome.err == "0\n");
  BOOST_TEST(outcome.out == "29999\n");
}

BOOST_AUTO_TEST_CASE(dump_takes_bare_records_and_pipes) {
  scratch.write("bare", as_text(encoded(Switch{}, {.cpu = Cpu{3}}, {sample_bit::cpu})));
  BOOST_TEST(run("ptsb dump bare --sample-type 0x80").out == "0x0 SWITCH sample_id={cpu=3}\n");
  BOOST_TEST(run("cat bare | ptsb dump - --sample-type ip,cpu").out ==
             "0x0 SWITCH sample_id={cpu=3}\n");
  for (const std::string wrong : {"what", "cpu,", "''"})
    BOOST_TEST(run("ptsb dump bare --sample-type " + wrong).status == 2, wrong);
  BOOST_TEST(contains(run("ptsb dump --sample-type 6").err, "needs no sample type"));
  BOOST_TEST(run("cat perf.data | ptsb dump -").out == run("ptsb dump").out);
}

BOOST_AUTO_TEST_CASE(a_cut_file_is_status_3_and_no_file_status_1) {
  BOOST_TEST_REQUIRE(run("head -c 600 perf.data > cut").status == 0);
  for (const std::string command : {"ptsb info ", "ptsb dump ", "ptsb convert -o out "}) {
    const auto cut = run(command + "cut");
    BOOST_TEST(cut.status == 3);
    BOOST_TEST(cut.err.starts_with("ptsb: cut: offset 0x258: cut short"));
    BOOST_TEST(run(command + "none").status == 1);
  }
  BOOST_TEST(types("out") == "TIME_CONV AUXTRACE_INFO MMAP AUXTRACE_ERROR");
}

BOOST_AUTO_TEST_CASE(convert_there_and_back_gives_the_same_bytes) {
  BOOST_TEST(run("ptsb convert -o same && cmp perf.data same").status == 0);
  BOOST_TEST(run("ptsb convert -o - | cmp perf.data -").status == 0);
  BOOST_TEST(
      run("ptsb convert -z -o z && ptsb convert z --decompress -o z && cmp perf.data z").status ==
      0);
  BOOST_TEST(run("ptsb convert --form pipe -z -o p && ptsb convert p -o q && cmp p q").status == 0);
  BOOST_TEST(contains(run("ptsb info q").out,
                      "form          pipe\nbyte order    little\ncompression   zstd"));
  BOOST_TEST(run("ptsb convert q --form file --decompress -o - | ptsb info -").out ==
             run("ptsb info - < perf.data").out);
}

BOOST_AUTO_TEST_CASE(convert_drops_the_empty_sections_that_stop_perf_and_keeps_markers) {
  scratch.write("old", as_text(recording([](Writer& writer) {
                  writer.set_section(Feature::cpu_description, {});
                  writer.set_section(Feature::branch_stack, {});
                })));
  BOOST_TEST(run("ptsb convert old --form pipe -o - | ptsb dump -").out ==
             "0x10 FEATURE feat_id=15 data=\n");
}

BOOST_AUTO_TEST_CASE(convert_to_tsc_keeps_the_trace_in_step) {
  BOOST_TEST_REQUIRE(run("ptsb convert --tsc --tsc-offset -5 -o tsc").status == 0);
  const Reader reader = Reader::open(scratch / "tsc").value();
  BOOST_TEST(contains(run("ptsb dump tsc --type lost").out, "time=0.000000015"));
  BOOST_TEST(raw(reader.features().sample_time.value().last) == 55);
  BOOST_TEST(raw(reader.time_conv().value().to_time(Tsc{20})) == 15);
  BOOST_TEST(raw(reader.intel_pt().value().time_conv().to_time(Tsc{20})) == 15);
}

BOOST_AUTO_TEST_CASE(a_conversion_that_fails_leaves_no_output) {
  scratch.write("plain", as_text(recording_of(std::vector<std::string>(100, "name"))));
  BOOST_TEST(contains(run("ptsb convert plain --tsc -o out").err,
                      "has no conversion between time and TSC"));
  BOOST_TEST(run("ptsb convert --tsc --tsc-offset -99 -o out").status == 1);
  BOOST_TEST(run("ptsb convert --tsc-offset 1 -o out").status == 2);
  BOOST_TEST(contains(run("ulimit -f 1; ptsb convert plain -o out").err,
                      "out: cannot write: File too large"));
  BOOST_TEST(run("ls -A").out == "perf.data\nplain\n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test
