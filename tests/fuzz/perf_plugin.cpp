// libFuzzer entry point for the perf plugin. The first byte holds options; the rest are records.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "pevent/record.hpp"
#include "ptsb-session.h"

namespace {

// Holds the files /a and /b, and keeps every other name from reaching this machine's.
struct Sysroot {
  Sysroot() {
    if (mkdtemp(path.data()) == nullptr) std::abort();
    std::ofstream(path + "/a") << "\177ELF\2" << std::string(0x3000, '\x90');
    std::ofstream(path + "/b") << std::string(0x100, '\xc3');
  }
  ~Sysroot() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  std::string path = std::filesystem::temp_directory_path() / "perf-plugin-XXXXXX";
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace bit = pevent::sample_bit;
  static const Sysroot sysroot;
  static FILE* const sink = std::fopen("/dev/null", "w");
  if (size == 0) return 0;
  const unsigned options = data[0];
  constexpr std::uint64_t sample_types[] = {0, bit::time, bit::tid | bit::time, bit::trailer};
  const std::string vdso = sysroot.path + "/b";
  const pt_sb_pevent_config config{.size = sizeof config,
                                   .sysroot = sysroot.path.c_str(),
                                   .vdso_x64 = vdso.c_str(),
                                   .sample_type = sample_types[options & 3U],
                                   .kernel_start = 1ULL << 63,
                                   .time_mult = 1,
                                   .primary = (options & 4U) == 0};
  pt_image_section_cache* cache = (options & 8U) != 0 ? pt_iscache_alloc(nullptr) : nullptr;
  pt_sb_session* session = pt_sb_alloc(cache);
  ptsb_feed* feed = nullptr;
  if (ptsb_feed_alloc(&feed, session, &config) != 0) std::abort();
  if ((options & 16U) != 0)
    ptsb_feed_maps(feed, 1, reinterpret_cast<const char*>(data + 1), size - 1);

  constexpr std::size_t piece = 61;
  pt_image* image = nullptr;
  pt_event event{};
  for (std::size_t at = 1; at < size + piece; at += piece) {
    const bool last = at >= size;
    last ? ptsb_feed_end(feed) : ptsb_feed_records(feed, data + at, std::min(piece, size - at));
    event.type = event.type == ptev_enabled ? ptev_cbr : ptev_enabled;
    event.tsc = last ? UINT64_MAX : at;
    if (pt_sb_event(session, &image, &event, sizeof event, sink, options >> 5U) != 0) std::abort();
    ptsb_task task{sizeof task};
    ptsb_mapping mapping{sizeof mapping};
    if (ptsb_session_task(session, &task) == 0) std::fputs(task.comm, sink);
    if (ptsb_session_mapping(session, 0x1000, &mapping) == 0) std::fputs(mapping.name, sink);
  }
  pt_sb_free(session);
  pt_iscache_free(cache);
  return 0;
}
