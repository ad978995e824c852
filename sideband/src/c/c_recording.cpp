// The functions of ptsb.h that open a recording and hand out its buffers.
#include <cstdio>

#include "c/c_search.hpp"
#include "c/handles.hpp"
#include "c/ready_session.hpp"
#include "recording/access.hpp"
#include "sideband/raw_trace.hpp"

namespace ptsb::c {
namespace {

// Of a fixed size, so that it can also say that memory ran out.
thread_local char last_error[1024];

RawRecording raw_of(const ptsb_raw& raw) {
  if (raw.time_shift >= 64) throw pevent::Exception({.cause = "time_shift is 64 or more"});
  RawRecording ours{.records = bytes_of(raw.records, raw.records_size),
                    .sample_type = raw.sample_type,
                    .time_shift = static_cast<std::uint16_t>(raw.time_shift),
                    .time_mult = raw.time_mult,
                    .time_zero = raw.time_zero,
                    .config = raw.config};
  const auto* next = reinterpret_cast<const char*>(raw.buffers);
  for (std::size_t left = raw.buffer_count; left > 0; --left) {
    const auto buffer = plugin::read_gated(reinterpret_cast<const ptsb_raw_buffer*>(next));
    if (buffer.size < offsetof(ptsb_raw_buffer, tid) + sizeof buffer.tid) {
      throw pevent::Exception({.cause = "a buffer is null, or its size is not set"});
    }
    ours.buffers.push_back({bytes_of(buffer.trace, buffer.trace_size), Cpu{buffer.cpu},
                            Tid{buffer.tid}, bytes_of(buffer.records, buffer.records_size)});
    next += buffer.size;
  }
  return ours;
}

}  // namespace

ptsb_recording* handle_for(Recording recording) {
  auto made = std::make_unique<ptsb_recording>(std::move(recording));
  for (const pevent::Error& error : made->recording.damage())
    made->damage.push_back(error.message());
  made->traces.resize(made->recording.buffers().size());
  return made.release();
}

Bytes bytes_of(const void* data, std::size_t size) {
  if (data == nullptr && size != 0) throw pevent::Exception({.cause = "bytes are null"});
  return {static_cast<const std::uint8_t*>(data), size};
}

int fail(int code, const char* message) noexcept {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return code;
}

int fail(const pevent::Error& error) {
  int code = -pte_bad_file;
  if (error.code == pevent::ErrorCode::invalid) code = -pte_invalid;
  if (error.code == pevent::ErrorCode::unsupported) code = -pte_not_supported;
  return fail(code, error.message().c_str());
}

}  // namespace ptsb::c

using ptsb::c::bad_argument;
using ptsb::c::worded;

uint32_t ptsb_version() { return PTSB_VERSION; }

const char* ptsb_last_error() { return ptsb::c::last_error; }

int ptsb_recording_open(ptsb_recording** recording, const char* path, const ptsb_search* search) {
  if (recording == nullptr || path == nullptr) return bad_argument();
  return worded([&] {
    *recording =
        ptsb::c::handle_for(ptsb::Recording::open(path, ptsb::c::search_of(search)).value());
    return 0;
  });
}

int ptsb_recording_from_raw(ptsb_recording** recording, const ptsb_raw* raw,
                            const ptsb_search* search) {
  if (recording == nullptr || raw == nullptr) return bad_argument();
  return worded([&] {
    const ptsb::RawRecording ours = ptsb::c::raw_of(ptsb::plugin::read_gated(raw));
    *recording =
        ptsb::c::handle_for(ptsb::Recording::from_raw(ours, ptsb::c::search_of(search)).value());
    return 0;
  });
}

void ptsb_recording_free(ptsb_recording* recording) { delete recording; }

const char* ptsb_recording_damage(const ptsb_recording* recording, size_t index) {
  if (recording == nullptr || index >= recording->damage.size()) return nullptr;
  return recording->damage[index].c_str();
}

size_t ptsb_recording_buffer_count(const ptsb_recording* recording) {
  return recording != nullptr ? recording->recording.buffers().size() : 0;
}

int ptsb_recording_buffer(const ptsb_recording* recording, size_t index, ptsb_buffer* buffer) {
  if (index >= ptsb_recording_buffer_count(recording) || buffer == nullptr) return bad_argument();
  const ptsb::TraceBuffer& ours = recording->recording.buffers()[index];
  const int status = ptsb::plugin::write_gated(
      buffer, {.cpu = ptsb::raw(ours.cpu), .tid = ptsb::raw(ours.tid), .trace_size = ours.size});
  return status < 0 ? bad_argument() : 0;
}

int ptsb_recording_config(const ptsb_recording* recording, size_t index, pt_config* config) {
  if (index >= ptsb_recording_buffer_count(recording) || config == nullptr) return bad_argument();
  return worded([&] {
    const std::lock_guard lock(recording->mutex);
    std::vector<std::uint8_t>& trace = recording->traces[index];
    if (trace.capacity() == 0) {
      trace = ptsb::trace_bytes(recording->recording, static_cast<std::uint32_t>(index));
      trace.reserve(1);  // libipt refuses a null `begin`
    }
    pt_config ours = ptsb::decoder_config(recording->recording);
    ours.begin = trace.data();
    ours.end = trace.data() + trace.size();
    return ptsb::plugin::write_gated(config, ours) < 0 ? bad_argument() : 0;
  });
}

int ptsb_recording_stretch(const ptsb_recording* recording, size_t index, size_t stretch,
                           uint64_t* begin, uint64_t* end) {
  if (index >= ptsb_recording_buffer_count(recording) || begin == nullptr || end == nullptr) {
    return bad_argument();
  }
  const auto& stretches = ptsb::flow::traces_of(recording->recording)[index].stretches();
  if (stretch >= stretches.size()) return -pte_eos;
  *begin = stretches[stretch].begin;
  *end = stretches[stretch].end;
  return 0;
}

int ptsb_recording_session(const ptsb_recording* recording, size_t index,
                           pt_image_section_cache* iscache, pt_sb_session** session) {
  if (index >= ptsb_recording_buffer_count(recording) || session == nullptr) return bad_argument();
  if (ptsb::flow::code_of(recording->recording).has_providers()) {
    return ptsb::c::fail(-pte_not_supported, "libipt cannot read the code of a code provider");
  }
  return worded([&]() -> int {
    std::unique_lock lock(recording->mutex);
    if (!recording->records) {
      recording->records = std::make_shared<const ptsb::BareRecords>(recording->recording);
    }
    lock.unlock();
    std::unique_ptr<pt_sb_session, void (*)(pt_sb_session*)> made(pt_sb_alloc(iscache), pt_sb_free);
    if (!made) return -pte_nomem;
    const int status = ptsb::c::make_ready(*made, recording->recording,
                                           static_cast<std::uint32_t>(index), recording->records);
    if (status == 0) *session = made.release();
    return status;
  });
}
