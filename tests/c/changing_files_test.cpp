// Another program changes a file that is open.
#include <chrono>
#include <filesystem>
#include <fstream>

#include "pevent/reader.hpp"
#include "pevent/sideband_records.hpp"
#include "pevent/writer.hpp"
#include "sideband/bare_records.hpp"
#include "sideband/flow.hpp"
#include "stories.hpp"

namespace ptsb::test {
namespace {

namespace fs = std::filesystem;

void cut(const std::string& path) { fs::resize_file(path, 0); }

// The time is set, since a file's clock may not have moved since the last write.
void overwrite_with(const std::string& path, std::size_t size) {
  const auto before = fs::last_write_time(path);
  std::ofstream(path) << std::string(size, '\xcc');
  fs::last_write_time(path, before + std::chrono::seconds(1));
}
void overwrite(const std::string& path) { overwrite_with(path, fs::file_size(path)); }
void overwrite_with_more(const std::string& path) { overwrite_with(path, fs::file_size(path) + 1); }
void move_and_cut(const std::string& path) {
  fs::rename(path, path + ".old");
  cut(path + ".old");
}

void append(const std::string& path) { std::ofstream(path, std::ios::app) << "more"; }
void replace(const std::string& path) {
  fs::remove(path);
  std::ofstream(path) << "another file";
}

constexpr std::uint64_t far_offset = 1 << 20;

// Thread 1 runs the start of /bin/app, and thread 2 a part that is far from it.
synth::Output two_parts_story() {
  synth::Code code(2 * far_offset);
  for (const std::uint64_t offset : {std::uint64_t{0}, far_offset}) {
    std::ranges::copy(synth::hex("90 75fd 0f05 ebf9"), &code[offset]);
  }
  synth::Story story;
  story.launches(1, "near")
      .maps({.address = 0x1000, .name = "/bin/app", .code = code})
      .runs("TN")
      .exits();
  story.launches(2, "far")
      .on(1)
      .maps({.address = 0x1000, .name = "/bin/app", .offset = far_offset})
      .runs("TTN")
      .exits();
  return story.finish();
}

std::uint64_t instructions_of(const Recording& recording, std::uint32_t tid,
                              Walker walker = Walker::graph) {
  Flow flow(recording, {.tids = {Tid{tid}}, .walker = walker});
  std::uint64_t count = 0;
  while (const Item* item = flow.next()) {
    if (const auto* batch = std::get_if<Batch>(item)) count += batch->instructions;
  }
  return count;
}

auto names(std::string_view file) {
  return [file](const pevent::Exception& failure) { return failure.error().file.ends_with(file); };
}

struct OpenRecording : Scratch {
  OpenRecording() : recording((output.save(path()), Recording::open(path()).value())) {}

  synth::Output output = two_parts_story();
  Recording recording;
  std::string data = *this / "perf.data", program = *this / "sysroot/bin/app";
};

std::string name_number(std::uint32_t number) {
  return std::to_string(number) + std::string(200, 'x');
}

// Large enough for most of it to be held in a temporary file.
constexpr std::uint32_t name_count = 40'000;
std::string write_names(const Scratch& scratch) {
  auto writer = pevent::Writer::create(scratch / "names", {.form = pevent::Form::file}).value();
  writer.add_event({});
  for (std::uint32_t i = 0; i < name_count; ++i) writer.write(pevent::Comm{.comm = name_number(i)});
  writer.finish().value();
  return scratch / "names";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(changing_files)

BOOST_AUTO_TEST_CASE(records_that_were_read_outlive_their_file) {
  const Scratch scratch;
  const std::string path = write_names(scratch);
  const auto reader = pevent::Reader::open(path).value();
  std::vector<pevent::Record> records;
  for (const pevent::Record& record : reader.records()) records.push_back(record);
  cut(path);
  std::uint32_t intact = 0;
  for (const pevent::Record& record : records) {
    if (pevent::parse<pevent::Comm>(record).value().comm == name_number(intact)) ++intact;
  }
  BOOST_TEST(intact == name_count);
}

BOOST_AUTO_TEST_CASE(a_stream_fails_where_its_file_has_changed) {
  for (const auto change : {cut, overwrite, overwrite_with_more, move_and_cut}) {
    const Scratch scratch;
    const std::string path = write_names(scratch);
    const auto reader = pevent::Reader::open(path).value();
    auto records = reader.records();
    change(path);
    const auto read_all = [&] {
      while (records.next() != nullptr) {
      }
    };
    BOOST_CHECK_EXCEPTION(read_all(), pevent::Exception, names("/names"));
  }
}

BOOST_AUTO_TEST_CASE(a_flow_fails_if_its_trace_has_changed) {
  for (const auto change : {cut, overwrite, overwrite_with_more, move_and_cut}) {
    const OpenRecording open;
    change(open.data);
    BOOST_CHECK_EXCEPTION(instructions_of(open.recording, 1), pevent::Exception,
                          names("/perf.data"));
  }
}

BOOST_AUTO_TEST_CASE(records_are_read_again_when_they_are_asked_for) {
  for (const auto change : {cut, overwrite, overwrite_with_more, move_and_cut}) {
    const OpenRecording open;
    BOOST_TEST(!BareRecords(open.recording).entries().empty());
    change(open.data);
    BOOST_CHECK_EXCEPTION(BareRecords{open.recording}, pevent::Exception, names("/perf.data"));
  }
}

BOOST_AUTO_TEST_CASE(code_that_was_read_stays_and_other_code_is_an_error) {
  for (const Walker walker : {Walker::graph, Walker::libipt}) {
    for (const auto change : {cut, overwrite, overwrite_with_more, move_and_cut}) {
      const OpenRecording open;
      const std::size_t near = open.output.flow(1).size();
      BOOST_TEST(instructions_of(open.recording, 1, walker) == near);
      change(open.program);
      BOOST_TEST(instructions_of(open.recording, 1, walker) == near);
      BOOST_CHECK_EXCEPTION(instructions_of(open.recording, 2, walker), pevent::Exception,
                            names("/bin/app"));
    }
  }
}

BOOST_AUTO_TEST_CASE(appending_to_a_file_or_replacing_it_does_no_harm) {
  for (const Walker walker : {Walker::graph, Walker::libipt}) {
    for (const auto change : {append, replace}) {
      const OpenRecording open;
      instructions_of(open.recording, 1, walker);
      change(open.data);
      change(open.program);
      BOOST_TEST(instructions_of(open.recording, 2, walker) == open.output.flow(2).size());
    }
  }
}

BOOST_FIXTURE_TEST_CASE(the_c_interface_names_the_file, Scratch) {
  const Opened recording = open_saved(shell_story(), *this);
  const ptsb_flow_options options{.size = sizeof options, .jobs = 1};
  ptsb_flow* flow = nullptr;
  BOOST_REQUIRE_EQUAL(ptsb_flow_alloc(&flow, recording.get(), &options), 0);
  cut(*this / "perf.data");
  int status = 0;
  for (ptsb_item item{sizeof item}; status == 0;) status = ptsb_flow_next(flow, &item);
  BOOST_TEST(status == -pte_bad_file);
  BOOST_TEST(std::string(ptsb_last_error()).starts_with(*this / "perf.data: offset "));
  ptsb_flow_free(flow);
  pt_config config{.size = sizeof config};
  BOOST_TEST(ptsb_recording_config(recording.get(), 0, &config) == -pte_bad_file);
}

BOOST_FIXTURE_TEST_CASE(a_flow_whose_callback_has_thrown_does_not_go_on, OpenRecording) {
  struct Refusal {};
  const auto make_format = [] { return [](const Item&, std::string& text) { text += '.'; }; };
  const auto ignore = [](auto&&) {};
  const auto refuse = [](auto&&) { throw Refusal(); };
  for (const bool in_write : {false, true}) {
    Flow flow(recording, {});
    BOOST_CHECK_THROW(
        in_write ? flow.render(make_format, refuse) : flow.render(make_format, ignore, refuse),
        Refusal);
    BOOST_CHECK_THROW(flow.render(make_format, ignore), Refusal);
    BOOST_CHECK_THROW(flow.next(), Refusal);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::test
