// Builds sideband, drives a session through its C interface, and reads its images.
#pragma once

#include <boost/test/unit_test.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pevent/sideband_records.hpp"
#include "ptsb-session.h"
#include "support/scratch.hpp"

namespace ptsb::test {

inline constexpr std::uint64_t kernel_start = 0xffff800000000000, user_address = 0x1000,
                               page = 0x1000;
inline constexpr int nothing = -pte_nomap;

// Bare perf records. Unless told otherwise they sample the task and the time.
class Records {
 public:
  explicit Records(std::uint64_t sample_type = pevent::sample_bit::tid | pevent::sample_bit::time)
      : sample_type_(sample_type) {}

  Records& at(std::uint64_t time);
  Records& sampled(const pevent::SampleId& id);
  Records& maps(std::uint32_t pid, std::uint64_t address, const std::string& name,
                std::uint64_t size = page, std::uint64_t offset = 0);
  Records& starts(std::uint32_t pid);
  Records& forks(std::uint32_t parent, std::uint32_t child);
  Records& spawns(std::uint32_t pid, std::uint32_t tid);
  Records& names(std::uint32_t pid, std::uint32_t tid, const std::string& comm);
  Records& execs(std::uint32_t pid, const std::string& comm = "program");
  Records& exits(std::uint32_t pid, std::uint32_t tid = 0);
  Records& switches_in(std::uint32_t pid, std::uint32_t tid = 0);

  template <class Body>
  Records& add(const Body& body) {
    pevent::append(bytes, body, id_, {.sample_type = sample_type_}).value();
    return *this;
  }

  [[nodiscard]] std::uint64_t sample_type() const { return sample_type_; }
  std::vector<std::uint8_t> bytes;

 private:
  std::uint64_t sample_type_;
  pevent::SampleId id_;
};

// An event of a type whose first member is its address.
pt_event event_at(pt_event_type type, std::uint64_t tsc, std::uint64_t address);
pt_event event_without_address(pt_event_type type, std::uint64_t tsc);

// The tag of the code at an address (see Rig::code), or libipt's error.
int tag_at(pt_image* image, std::uint64_t address, int* section_id = nullptr);
std::string printed(const std::function<void(FILE*)>& print);

struct Notice {
  int code = 0;
  std::string file;
  std::uint64_t offset = 0;
};

using Cache = std::unique_ptr<pt_image_section_cache, void (*)(pt_image_section_cache*)>;
inline Cache make_cache() { return {pt_iscache_alloc(nullptr), pt_iscache_free}; }

class Rig {
 public:
  explicit Rig(pt_image_section_cache* cache = nullptr);
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { pt_sb_free(session); }

  // A file whose pages are full of `mov al, TAG`, the tag counting up from `tag`.
  std::string code(const std::string& name, int tag, int pages = 1) const;
  // Writes the records to a file that `config` then names.
  void stage(const Records& records, bool primary = true);
  void add(const Records& records, bool primary = true);

  void offer(const pt_event& event);
  void enable_at(std::uint64_t tsc);  // from the kernel to user mode
  pt_sb_context* context(std::uint32_t pid) const;
  [[nodiscard]] int tag_in(std::uint32_t pid, std::uint64_t address) const;
  [[nodiscard]] std::vector<int> codes() const;
  [[nodiscard]] std::string dump(std::uint32_t flags, std::uint64_t tsc = UINT64_MAX) const;

  Scratch scratch;
  pt_sb_session* session;
  pt_sb_pevent_config config{};
  std::string channel;  // the file staged last
  pt_image* image = nullptr;
  std::vector<Notice> notices;
  std::string switches;  // the images' names, each followed by a space
  int error_verdict = 0, switch_verdict = 0;

 private:
  int channels_ = 0;
};

}  // namespace ptsb::test
