#include "builders.hpp"
#include "pevent.h"

namespace pevent::test {
namespace {

constexpr std::uint64_t whole_trailer = sample_bit::trailer;

pev_config config_of(std::uint64_t sample_type) {
  pev_config config;
  pev_config_init(&config);
  config.sample_type = sample_type;
  config.time_shift = 4;
  config.time_mult = 3;
  config.time_zero = 100;
  return config;
}

int read_from(const Buffer& bytes, pev_event& event, const pev_config& config) {
  return pev_read(&event, bytes.data(), bytes.data() + bytes.size(), &config);
}

int read_status(std::string_view spelling, const pev_config& config = config_of(0)) {
  pev_event event;
  return read_from(spelled(spelling), event, config);
}

// The bytes written, or the error. A failure must leave the buffer as it was.
std::string written(const pev_event& event, const pev_config& config, std::size_t room = 70'000) {
  const Buffer before(room + 1, 0xcc);
  Buffer bytes = before;
  const int size = pev_write(&event, bytes.data(), bytes.data() + room, &config);
  const auto used = static_cast<std::size_t>(std::max(size, 0));
  BOOST_TEST(std::equal(bytes.data() + used, bytes.data() + bytes.size(), before.data()));
  return size < 0 ? std::to_string(size) : hex(Bytes(bytes).first(used));
}

std::string failure(pt_error_code code) { return std::to_string(-code); }

// Reads the record, lets `look` see it, and writes it back.
void through_c(const Buffer& bytes, const std::function<bool(const pev_event&)>& look,
               const pev_config& config = config_of(0)) {
  pev_event event;
  std::memset(&event, 0xcc, sizeof event);
  BOOST_TEST_REQUIRE(read_from(bytes, event, config) == static_cast<int>(bytes.size()));
  BOOST_TEST(look(event), hex(bytes));
  BOOST_TEST(written(event, config, bytes.size()) == hex(bytes));
  BOOST_TEST(written(event, config, bytes.size() - 1) == failure(pte_eos));
}

struct SampleTypes {
  SampleTypes(std::initializer_list<pev_sample_type> types) : words{types.size()} {
    for (const pev_sample_type& type : types)
      words.insert(words.end(), {type.identifier, type.sample_type});
  }
  pev_sample_config* get() { return reinterpret_cast<pev_sample_config*>(words.data()); }
  std::vector<std::uint64_t> words;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(c_interface)

BOOST_AUTO_TEST_CASE(init_zeroes_and_the_gate_covers_whole_members) {
  pev_config config;
  std::memset(&config, 0xcc, sizeof config);
  pev_config_init(&config);
  BOOST_TEST(
      (config.size == sizeof config && config.sample_type == 0 && config.sample_config == nullptr));
  config.size = offsetof(pev_config, time_mult) + 3;
  BOOST_TEST((pev_config_has(&config, time_shift) && !pev_config_has(&config, time_mult)));
  pev_event event;
  std::memset(&event, 0xcc, sizeof event);
  pev_event_init(&event);
  BOOST_TEST(
      (event.type == 0 && event.record.mmap == nullptr && event.sample.identifier == nullptr));
}

BOOST_AUTO_TEST_CASE(each_record_is_read_into_its_struct_and_written_back) {
  using E = const pev_event&;
  through_c(encoded(Mmap{Pid{1}, Tid{2}, Address{3}, 4, 5, "12345678", 6}), [](E e) {
    const auto& r = *e.record.mmap;
    return e.type == PERF_RECORD_MMAP && e.misc == 6 && r.pid == 1 && r.tid == 2 && r.addr == 3 &&
           r.len == 4 && r.pgoff == 5 && std::string(r.filename) == "12345678";
  });
  through_c(encoded(Mmap2{Pid{1}, Tid{2}, Address{3}, 4, 5, 6, 7, 8, 9, {}, 10, 11, "a"}), [](E e) {
    const auto& r = *e.record.mmap2;
    return r.pid == 1 && r.tid == 2 && r.addr == 3 && r.len == 4 && r.pgoff == 5 && r.maj == 6 &&
           r.min == 7 && r.ino == 8 && r.ino_generation == 9 && r.prot == 10 && r.flags == 11 &&
           std::string(r.filename) == "a";
  });
  through_c(
      encoded(Mmap2{.build_id = as_bytes("id"), .filename = "b", .misc = misc_bit::mmap_build_id}),
      [](E e) { return std::string(e.record.mmap2->filename) == "b"; });
  through_c(encoded(Lost{1, 2}),
            [](E e) { return e.record.lost->id == 1 && e.record.lost->lost == 2; });
  through_c(encoded(Comm{Pid{1}, Tid{2}, ""}), [](E e) {
    return e.record.comm->pid == 1 && e.record.comm->tid == 2 && *e.record.comm->comm == 0;
  });
  const auto is_task = [](const auto* r) {
    return r->pid == 1 && r->ppid == 2 && r->tid == 3 && r->ptid == 4 && r->time == 5;
  };
  through_c(encoded(Exit{Pid{1}, Pid{2}, Tid{3}, Tid{4}, Time{5}}),
            [&](E e) { return is_task(e.record.exit); });
  through_c(encoded(Fork{Pid{1}, Pid{2}, Tid{3}, Tid{4}, Time{5}}),
            [&](E e) { return is_task(e.record.fork); });
  const auto is_throttle = [](E e) {
    return e.record.throttle->time == 1 && e.record.throttle->id == 2 &&
           e.record.throttle->stream_id == 3;
  };
  through_c(encoded(Throttle{Time{1}, 2, 3}), is_throttle);
  through_c(encoded(Unthrottle{Time{1}, 2, 3}), is_throttle);
  through_c(encoded(Aux{1, 2, 3}), [](E e) {
    return e.record.aux->aux_offset == 1 && e.record.aux->aux_size == 2 && e.record.aux->flags == 3;
  });
  through_c(encoded(ItraceStart{Pid{1}, Tid{2}}),
            [](E e) { return e.record.itrace_start->pid == 1 && e.record.itrace_start->tid == 2; });
  through_c(encoded(LostSamples{1}), [](E e) { return e.record.lost_samples->lost == 1; });
  through_c(encoded(Switch{}),
            [](E e) { return e.type == PERF_RECORD_SWITCH && e.record.mmap == nullptr; });
  through_c(encoded(SwitchCpuWide{Pid{1}, Tid{2}}), [](E e) {
    return e.record.switch_cpu_wide->next_prev_pid == 1 &&
           e.record.switch_cpu_wide->next_prev_tid == 2;
  });
}

BOOST_AUTO_TEST_CASE(every_choice_of_sampled_fields) {
  for (std::uint64_t type = whole_trailer;; type = (type - 1) & whole_trailer) {
    const auto is = [type](std::uint64_t bit, const auto* field, std::uint64_t value) {
      return (type & bit) != 0 ? field != nullptr && *field == value : field == nullptr;
    };
    through_c(
        encoded(LostSamples{}, {Pid{1}, Tid{2}, Time{107}, 4, 5, Cpu{6}, 7}, {type}),
        [&](const pev_event& e) {
          const auto& s = e.sample;
          return is(PERF_SAMPLE_TID, s.pid, 1) && is(PERF_SAMPLE_TID, s.tid, 2) &&
                 is(PERF_SAMPLE_TIME, s.time, 107) && is(PERF_SAMPLE_ID, s.id, 4) &&
                 is(PERF_SAMPLE_STREAM_ID, s.stream_id, 5) && is(PERF_SAMPLE_CPU, s.cpu, 6) &&
                 is(PERF_SAMPLE_IDENTIFIER, s.identifier, 7) &&
                 s.tsc == (s.time != nullptr ? 37U : 0U);
        },
        config_of(type | ~whole_trailer));
    if (type == 0) break;
  }
}

BOOST_AUTO_TEST_CASE(time_converts_both_ways) {
  pev_config config = config_of(0);
  std::uint64_t value = 1;
  BOOST_TEST((pev_time_to_tsc(&value, 107, &config) == 0 && value == 37));
  BOOST_TEST((pev_time_from_tsc(&value, 38, &config) == 0 && value == 107));
  BOOST_TEST((pev_time_to_tsc(&value, 0, &config) == 0 && value == 0));
  for (const auto convert : {pev_time_to_tsc, pev_time_from_tsc}) {
    config = config_of(0);
    BOOST_TEST(convert(nullptr, 1, &config) == -pte_internal);
    BOOST_TEST(convert(&value, 1, nullptr) == -pte_internal);
    config.time_shift = 64;
    BOOST_TEST(convert(&value, 1, &config) == -pte_bad_config);
    config.time_shift = 63;
    BOOST_TEST(convert(&value, 1, &config) == 0);
    config.time_mult = 0;
    BOOST_TEST(convert(&value, 0, &config) == -pte_bad_config);
  }
}

BOOST_AUTO_TEST_CASE(null_arguments_and_reversed_buffers) {
  const pev_config config = config_of(0);
  pev_event event{PERF_RECORD_SWITCH};
  std::uint8_t bytes[8] = {};
  BOOST_TEST(pev_read(nullptr, bytes, bytes + 8, &config) == -pte_internal);
  BOOST_TEST(pev_read(&event, nullptr, bytes, &config) == -pte_internal);
  BOOST_TEST(pev_read(&event, bytes, nullptr, &config) == -pte_internal);
  BOOST_TEST(pev_read(&event, bytes + 1, bytes, &config) == -pte_internal);
  BOOST_TEST(pev_read(&event, bytes, bytes + 8, nullptr) == -pte_internal);
  BOOST_TEST(pev_write(nullptr, bytes, bytes + 8, &config) == -pte_internal);
  BOOST_TEST(pev_write(&event, nullptr, bytes, &config) == -pte_internal);
  BOOST_TEST(pev_write(&event, bytes + 1, bytes, &config) == -pte_internal);
  BOOST_TEST(pev_write(&event, bytes, bytes + 8, nullptr) == -pte_internal);
  BOOST_TEST(written({PERF_RECORD_COMM}, config) == failure(pte_internal));
}

BOOST_AUTO_TEST_CASE(reading_checks_in_the_documented_order) {
  pev_config unusable = config_of(PERF_SAMPLE_TIME);
  unusable.time_mult = 0;
  BOOST_TEST(read_status("00000000 0000 04", unusable) == -pte_eos);
  BOOST_TEST(read_status("00000000 0000 0700", unusable) == -pte_nosync);
  BOOST_TEST(read_status("00000000 0000 0800", unusable) == -pte_eos);
  BOOST_TEST(read_status("03000000 0000 1900 _8 'unending'", unusable) == -pte_eos);
  BOOST_TEST(read_status("03000000 0000 1800 _8 'unending' _8", unusable) == -pte_bad_packet);
  BOOST_TEST(read_status("03000000 0000 0800", unusable) == -pte_bad_packet);
  BOOST_TEST(read_status("03000000 0000 1800 _16", unusable) == -pte_bad_config);
  BOOST_TEST(read_status("03000000 0000 1800 _16", config_of(PERF_SAMPLE_TIME)) == -pte_nosync);
  BOOST_TEST(read_status("03000000 0000 2000 _24") == -pte_nosync);
  BOOST_TEST(read_status("03000000 0000 1100 _9") == -pte_nosync);
  BOOST_TEST(read_status("02000000 0000 1000 _8") == -pte_nosync);
  unusable.sample_type = 0;
  BOOST_TEST(read_status("03000000 0000 1800 _16", unusable) == 24);
}

BOOST_AUTO_TEST_CASE(an_unknown_type_is_skipped_and_cannot_be_written) {
  pev_config config = config_of(whole_trailer);
  config.size = sizeof config.size;
  pev_event event;
  std::memset(&event, 0xcc, sizeof event);
  BOOST_TEST(read_from(spelled("09000000 0500 0b00 _9"), event, config) == 11);
  BOOST_TEST((event.type == 9 && event.misc == 5 && event.record.mmap == nullptr &&
              event.sample.time == nullptr));
  BOOST_TEST(written(event, config) == failure(pte_bad_opc));
}

BOOST_AUTO_TEST_CASE(writing_wants_exactly_the_sampled_fields_and_pads_with_zeros) {
  const std::uint32_t number = 6;
  pev_event event{PERF_RECORD_SWITCH};
  BOOST_TEST(written(event, config_of(PERF_SAMPLE_CPU)) == failure(pte_bad_packet));
  event.sample.cpu = &number;
  event.sample.tsc = 99;
  BOOST_TEST(written(event, config_of(PERF_SAMPLE_CPU)) == hex(spelled("0e000000 0000 1000 06_7")));
  BOOST_TEST(written(event, config_of(0)) == failure(pte_bad_packet));
  event.sample.pid = &number;
  BOOST_TEST(written(event, config_of(PERF_SAMPLE_CPU | PERF_SAMPLE_TID)) ==
             failure(pte_bad_packet));

  Buffer comm = spelled("_8 'sh' 00 'junk.'");
  event = {PERF_RECORD_COMM};
  event.record.comm = reinterpret_cast<const pev_record_comm*>(comm.data());
  BOOST_TEST(written(event, config_of(0)) == hex(spelled("03000000 0000 1800 _8 'sh' _6")));
  for (const std::size_t length : {65'511U, 65'512U}) {
    comm = Buffer(8) + Buffer(length, 'x') + Buffer(1);
    event.record.comm = reinterpret_cast<const pev_record_comm*>(comm.data());
    BOOST_TEST((written(event, config_of(0)) == failure(pte_bad_packet)) == (length == 65'512));
  }
}

BOOST_AUTO_TEST_CASE(a_record_can_be_written_over_itself_with_another_trailer) {
  Buffer bytes = spelled("0d000000 0000 2000 01_7 02_3 03_3 04_7");
  pev_event event;
  BOOST_TEST_REQUIRE(read_from(bytes, event, config_of(PERF_SAMPLE_TID | PERF_SAMPLE_CPU)) == 32);
  event.sample.pid = event.sample.tid = nullptr;
  const pev_config config = config_of(PERF_SAMPLE_CPU);
  BOOST_TEST(pev_write(&event, bytes.data(), bytes.data() + 32, &config) == 24);
  BOOST_TEST(hex(bytes).starts_with(hex(spelled("0d000000 0000 1800 01_7 04_7"))));
}

BOOST_AUTO_TEST_CASE(the_identifier_selects_the_sample_type) {
  SampleTypes types{{1, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU}, {2, PERF_SAMPLE_CPU}};
  pev_config config = config_of(PERF_SAMPLE_IDENTIFIER);
  config.sample_config = types.get();
  through_c(
      spelled("0e000000 0000 1800 06_7 01_7"),
      [](const pev_event& e) { return *e.sample.cpu == 6; }, config);
  through_c(
      spelled("0e000000 0000 1000 03_7"),
      [](const pev_event& e) { return e.sample.cpu == nullptr && *e.sample.identifier == 3; },
      config);
  BOOST_TEST(read_status("0e000000 0000 1000 02_7", config) == -pte_bad_config);
  const std::uint64_t identifier = 2;
  pev_event event{PERF_RECORD_SWITCH};
  event.sample.identifier = &identifier;
  BOOST_TEST(written(event, config) == failure(pte_bad_config));
}

BOOST_AUTO_TEST_CASE(a_record_with_no_trailer_has_no_identifier) {
  constexpr std::uint64_t switch_header = 0x0008'0000'0000'000e;
  SampleTypes types{{1, PERF_SAMPLE_IDENTIFIER}, {2, PERF_SAMPLE_CPU}, {switch_header, 0}};
  pev_config config = config_of(0);
  config.sample_config = types.get();
  BOOST_TEST(read_status("0d000000 0000 1000 01_7", config) == 16);     // one lost sample
  BOOST_TEST(read_status("0d000000 0000 1000 02_7", config) == 16);     // two
  BOOST_TEST(read_status("03000000 0000 1800 _8 01_7", config) == 24);  // a name of one byte
  BOOST_TEST(read_status("0e000000 0000 0800", config) == 8);
}

// Under AddressSanitizer, a look past `size` is a look past the block.
BOOST_AUTO_TEST_CASE(a_config_of_every_size_at_the_end_of_a_heap_block) {
  SampleTypes types{{1, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_CPU}};
  const Buffer timed = spelled("0e000000 0000 1800 6b_7 01_7");
  pev_event timed_event;
  BOOST_TEST_REQUIRE(
      read_from(timed, timed_event, config_of(PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER)) == 24);
  for (std::size_t size = 0; size <= sizeof(pev_config) + 16; ++size) {
    pev_config full = config_of(PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER);
    full.size = size;
    full.sample_config = types.get();
    Buffer block(std::max(size, sizeof full.size), 0xcc);
    std::memcpy(block.data(), &full, std::min(block.size(), sizeof full));
    const auto* config = reinterpret_cast<const pev_config*>(block.data());
    const bool has_type = size >= offsetof(pev_config, time_shift),
               has_time = size >= offsetof(pev_config, sample_config),
               has_table = size >= sizeof(pev_config);
    BOOST_TEST_CONTEXT(size) {
      std::uint64_t value = 0;
      BOOST_TEST(pev_time_to_tsc(&value, 1, config) == (has_time ? 0 : -pte_bad_config));
      BOOST_TEST(pev_time_from_tsc(&value, 1, config) == (has_time ? 0 : -pte_bad_config));
      pev_event event{};
      BOOST_TEST(pev_read(&event, timed.data(), timed.data() + 24, config) ==
                 (has_time ? 24 : -pte_bad_config));
      BOOST_TEST((event.sample.cpu != nullptr) == has_table);
      std::uint8_t out[24];
      BOOST_TEST(pev_write(&timed_event, out, out + 24, config) == (!has_type   ? -pte_bad_config
                                                                    : has_table ? -pte_bad_packet
                                                                                : 24));
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace pevent::test
