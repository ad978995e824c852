#include "rig.hpp"

#include <cstring>

namespace ptsb::test {

using pevent::Pid;
using pevent::Tid;

Records& Records::at(std::uint64_t time) {
  id_.time = pevent::Time{time};
  return *this;
}

Records& Records::sampled(const pevent::SampleId& id) {
  id_ = id;
  return *this;
}

Records& Records::maps(std::uint32_t pid, std::uint64_t address, const std::string& name,
                       std::uint64_t size, std::uint64_t offset) {
  return add(pevent::Mmap{Pid{pid}, Tid{pid}, pevent::Address{address}, size, offset, name});
}

Records& Records::starts(std::uint32_t pid) { return add(pevent::ItraceStart{Pid{pid}, Tid{pid}}); }

Records& Records::forks(std::uint32_t parent, std::uint32_t child) {
  return add(pevent::Fork{Pid{child}, Pid{parent}, Tid{child}, Tid{parent}});
}

Records& Records::spawns(std::uint32_t pid, std::uint32_t tid) {
  return add(pevent::Fork{Pid{pid}, Pid{pid}, Tid{tid}, Tid{pid}});
}

Records& Records::names(std::uint32_t pid, std::uint32_t tid, const std::string& comm) {
  return add(pevent::Comm{Pid{pid}, Tid{tid}, comm});
}

Records& Records::execs(std::uint32_t pid, const std::string& comm) {
  return add(pevent::Comm{Pid{pid}, Tid{pid}, comm, pevent::misc_bit::comm_exec});
}

Records& Records::exits(std::uint32_t pid, std::uint32_t tid) {
  return add(pevent::Exit{.pid = Pid{pid}, .tid = Tid{tid != 0 ? tid : pid}});
}

Records& Records::switches_in(std::uint32_t pid, std::uint32_t tid) {
  id_.pid = Pid{pid};
  id_.tid = Tid{tid != 0 ? tid : pid};
  return add(pevent::Switch{});
}

pt_event event_at(pt_event_type type, std::uint64_t tsc, std::uint64_t address) {
  pt_event event{};
  event.type = type;
  event.tsc = tsc;
  event.variant.enabled.ip = address;
  return event;
}

pt_event event_without_address(pt_event_type type, std::uint64_t tsc) {
  pt_event event = event_at(type, tsc, 0);
  event.ip_suppressed = 1;
  return event;
}

int tag_at(pt_image* image, std::uint64_t address, int* section_id) {
  std::vector<std::uint8_t> trace;
  for (int half = 0; half < 8; ++half) trace.insert(trace.end(), {0x02, 0x82});  // PSB
  trace.insert(trace.end(), {0x99, 0x01, 0xdd});  // 64-bit mode; FUP with a whole address
  for (int shift = 0; shift < 64; shift += 8)
    trace.push_back(static_cast<std::uint8_t>(address >> shift));
  trace.insert(trace.end(), {0x02, 0x23, 0x06});  // PSBEND; TNT
  pt_config config;
  pt_config_init(&config);
  config.begin = trace.data();
  config.end = trace.data() + trace.size();
  pt_insn_decoder* decoder = pt_insn_alloc_decoder(&config);
  pt_insn_set_image(decoder, image);
  int status = pt_insn_sync_forward(decoder);
  for (pt_event event; status >= 0 && (status & pts_event_pending) != 0;) {
    status = pt_insn_event(decoder, &event, sizeof event);
  }
  pt_insn instruction{};
  if (status >= 0) status = pt_insn_next(decoder, &instruction, sizeof instruction);
  pt_insn_free_decoder(decoder);
  if (section_id != nullptr) *section_id = instruction.isid;
  return status < 0 ? status : instruction.raw[1];
}

std::string printed(const std::function<void(FILE*)>& print) {
  char* text = nullptr;
  std::size_t size = 0;
  FILE* stream = open_memstream(&text, &size);
  print(stream);
  std::fclose(stream);
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return {text, size};
}

Rig::Rig(pt_image_section_cache* cache) : session(pt_sb_alloc(cache)) {
  config.size = sizeof config;
  config.kernel_start = kernel_start;
  config.time_mult = 1;
  const auto on_error = [](int code, const char* file, std::uint64_t offset, void* self) {
    static_cast<Rig*>(self)->notices.push_back({code, file, offset});
    return static_cast<Rig*>(self)->error_verdict;
  };
  const auto on_switch = [](const pt_sb_context* context, void* self) {
    static_cast<Rig*>(self)->switches += pt_image_name(pt_sb_ctx_image(context)) + std::string(" ");
    return static_cast<Rig*>(self)->switch_verdict;
  };
  pt_sb_notify_error(session, on_error, this);
  pt_sb_notify_switch(session, on_switch, this);
}

std::string Rig::code(const std::string& name, int tag, int pages) const {
  std::string bytes;
  while (bytes.size() < page * static_cast<unsigned>(pages)) {
    bytes += {'\xb0', static_cast<char>(tag + static_cast<int>(bytes.size() / page))};
  }
  return scratch.write(name, bytes);
}

void Rig::stage(const Records& records, bool primary) {
  channel = scratch.write("channel" + std::to_string(++channels_),
                          std::string(records.bytes.begin(), records.bytes.end()));
  config.filename = channel.c_str();
  config.sample_type = records.sample_type();
  config.primary = primary;
}

void Rig::add(const Records& records, bool primary) {
  stage(records, primary);
  BOOST_REQUIRE_EQUAL(pt_sb_alloc_pevent_decoder(session, &config), 0);
  BOOST_REQUIRE_EQUAL(pt_sb_init_decoders(session), 0);
}

void Rig::offer(const pt_event& event) {
  BOOST_REQUIRE_EQUAL(pt_sb_event(session, &image, &event, sizeof event, nullptr, 0), 0);
}

void Rig::enable_at(std::uint64_t tsc) {
  offer(event_at(ptev_disabled, 0, kernel_start));
  offer(event_at(ptev_enabled, tsc, user_address));
}

pt_sb_context* Rig::context(std::uint32_t pid) const {
  pt_sb_context* found = nullptr;
  BOOST_REQUIRE_EQUAL(pt_sb_find_context_by_pid(&found, session, pid), 0);
  return found;
}

int Rig::tag_in(std::uint32_t pid, std::uint64_t address) const {
  BOOST_REQUIRE(context(pid) != nullptr);
  return tag_at(pt_sb_ctx_image(context(pid)), address);
}

std::vector<int> Rig::codes() const {
  std::vector<int> all(notices.size());
  for (std::size_t at = 0; at < all.size(); ++at) all[at] = notices[at].code;
  return all;
}

std::string Rig::dump(std::uint32_t flags, std::uint64_t tsc) const {
  return printed([&](FILE* stream) { BOOST_TEST(pt_sb_dump(session, stream, flags, tsc) == 0); });
}

}  // namespace ptsb::test
